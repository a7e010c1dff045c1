/* Reads and edits a Job's JSON. What it asks for comes from the same reader as in `berth plan`. */
#include "job_object.h"

#include "job_placement.h"

#include <glib.h>

bool job_is_batch(const berth_job_kind *kind) { return g_str_equal(kind->api_version, "batch/v1"); }

bool job_is_labelled(const json_t *object) {
    const json_t *labels = JSON_AT(object, "metadata", "labels");
    return json_object_get(labels, QUEUE_LABEL) || json_object_get(labels, KUEUE_LABEL);
}

bool job_is_suspended(const berth_job_kind *kind, const json_t *object) {
    return json_is_true(berth_manifest_at(object, kind->suspend));
}

const json_t *job_condition(const json_t *object, const char *type) {
    const json_t *conditions = JSON_AT(object, "status", "conditions");
    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const json_t *each = json_array_get(conditions, i);
        if (!g_strcmp0(JSON_TEXT(each, "type"), type) && !g_strcmp0(JSON_TEXT(each, "status"), "True")) return each;
    }
    return NULL;
}

bool job_has_finished(const berth_job_kind *kind, const json_t *object) {
    return berth_manifest_test(object, kind->succeeded) || berth_manifest_test(object, kind->failed);
}

bool job_is_decided(const berth_job_kind *kind, const json_t *object) {
    return job_has_finished(kind, object) || berth_manifest_test(object, kind->ending) ||
           !g_strcmp0(job_mark(object, STOPPED_MARK), STOPPED_FOR_GOOD);
}

static int64_t count(const json_t *object, const char *key) {
    return json_integer_value(JSON_AT(object, "status", key));
}

bool job_is_at_rest(const berth_job_kind *kind, const json_t *object) {
    return job_is_suspended(kind, object) && berth_manifest_test(object, kind->suspended) && !count(object, "active") &&
           !count(object, "terminating") && !json_object_size(JSON_AT(object, "status", "uncountedTerminatedPods"));
}

static void add_template(json_t *templates, const berth_pod_source *source, const json_t *role) {
    json_t *template = berth_manifest_at(role, source->template_);
    if (template) json_array_append(templates, template);
}

json_t *job_templates(const berth_job_kind *kind, const json_t *object) {
    json_t *templates = json_array();
    if (kind->patches) {
        const json_t *patches = job_mark(object, ORIGINAL_MARK) ? berth_manifest_at(object, kind->patches) : NULL;
        object = json_array_get(patches, json_array_size(patches) - 1);
    }
    for (const berth_pod_source *source = kind->pods; source < kind->pods + kind->pod_count; source++) {
        json_t *roles = berth_manifest_at(object, source->each), *role = NULL;
        const char *key = NULL;
        if (!source->each) add_template(templates, source, object);
        for (size_t i = 0; i < json_array_size(roles); i++) add_template(templates, source, json_array_get(roles, i));
        json_object_foreach(roles, key, role) { add_template(templates, source, role); }
    }
    return templates;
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

berth_time job_time(const char *text) {
    berth_time time = 0;
    berth_error ignored;
    return text && berth_time_parse(text, &time, &ignored) == 0 ? time / 1000 * 1000 : 0;
}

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

void job_put_at(json_t *object, const char *path, json_t *value) {
    g_auto(GStrv) keys = path ? g_strsplit(path, ".", -1) : NULL;
    keys ? job_put(object, (const char *const *)keys, value) : json_decref(value);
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

berth_submission *job_read(const berth_job_kind *kind, const json_t *object, berth_arena *arena, berth_error *err) {
    json_auto_t *own = json_deep_copy(object);
    placement_undo(kind, own);
    json_auto_t *templates = job_templates(kind, own);
    for (size_t i = 0; i < json_array_size(templates); i++)
        if (JSON_TEXT(json_array_get(templates, i), "spec", "nodeName")) {
            berth_fail(err, "its pods set nodeName, which bypasses placement; use a nodeSelector instead");
            return NULL;
        }
    return berth_manifest_job_of(kind, own, arena, err);
}
