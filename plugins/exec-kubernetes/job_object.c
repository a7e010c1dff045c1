/* Reads and edits a Job's JSON. What it asks for comes from the same reader as in `berth plan`. */
#include "job_object.h"

#include "job_placement.h"

#include <berth/manifests.h>
#include <glib.h>

bool job_is_labelled(const json_t *object) {
    const json_t *labels = JSON_AT(object, "metadata", "labels");
    return json_object_get(labels, QUEUE_LABEL) || json_object_get(labels, KUEUE_LABEL);
}

bool job_is_suspended(const json_t *object) { return json_is_true(JSON_AT(object, "spec", "suspend")); }

const json_t *job_condition(const json_t *object, const char *type) {
    const json_t *conditions = JSON_AT(object, "status", "conditions");
    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const json_t *each = json_array_get(conditions, i);
        if (!g_strcmp0(JSON_TEXT(each, "type"), type) && !g_strcmp0(JSON_TEXT(each, "status"), "True")) return each;
    }
    return NULL;
}

bool job_has_finished(const json_t *object) {
    return job_condition(object, "Complete") || job_condition(object, "Failed");
}

bool job_is_decided(const json_t *object) {
    return job_has_finished(object) || job_condition(object, "SuccessCriteriaMet") ||
           job_condition(object, "FailureTarget");
}

static int64_t count(const json_t *object, const char *key) {
    return json_integer_value(JSON_AT(object, "status", key));
}

bool job_is_at_rest(const json_t *object) {
    return job_is_suspended(object) && job_condition(object, "Suspended") && !count(object, "active") &&
           !count(object, "terminating") && !json_object_size(JSON_AT(object, "status", "uncountedTerminatedPods"));
}

bool job_has_started(const json_t *object, int64_t pods) {
    return count(object, "ready") + count(object, "succeeded") >= pods;
}

/* Versions of one resource are decimal numbers that only grow. */
static uint64_t version_of(const json_t *object) {
    const char *text = JSON_TEXT(object, "metadata", "resourceVersion");
    return text ? g_ascii_strtoull(text, NULL, 10) : 0;
}

bool job_is_older(const json_t *object, const json_t *other) { return version_of(object) < version_of(other); }

const char *job_mark(const json_t *object, const char *key) {
    return JSON_TEXT(object, "metadata", "annotations", key);
}

void job_set_mark(json_t *object, const char *key, const char *text) {
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    JOB_PUT(object, json_string(valid), "metadata", "annotations", key);
}

void job_put(json_t *object, const char *const *keys, json_t *value) {
    for (; keys[1]; keys++) {
        if (value && !json_is_object(json_object_get(object, *keys))) json_object_set_new(object, *keys, json_object());
        object = json_object_get(object, *keys);
    }
    if (value)
        json_object_set_new(object, *keys, value);
    else
        json_object_del(object, *keys);
}

json_t *job_patch(const json_t *from, const json_t *to) {
    json_t *patch = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)from, key, value) {
        if (!json_object_get(to, key)) json_object_set_new(patch, key, json_null());
    }
    json_object_foreach((json_t *)to, key, value) {
        const json_t *before = json_object_get(from, key);
        if (json_equal(before, value)) continue;
        const bool nested = json_is_object(before) && json_is_object(value);
        json_object_set_new(patch, key, nested ? job_patch(before, value) : json_incref(value));
    }
    return patch;
}

berth_submission *job_read(const json_t *object, berth_arena *arena, berth_error *err) {
    json_auto_t *own = json_deep_copy(object);
    placement_undo(own);
    if (JSON_TEXT(own, "spec", "template", "spec", "nodeName")) {
        berth_fail(err, "its pods set nodeName, which bypasses placement; use a nodeSelector instead");
        return NULL;
    }
    return berth_manifest_job(own, arena, err);
}
