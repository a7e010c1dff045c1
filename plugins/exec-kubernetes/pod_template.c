/* Fills in the pod template of a job from `berth submit`. The image needs no shell for any of it but a warning. */
#include "pod_template.h"

#include "job_placement.h"
#include "job_pods.h"

#include <berth/script.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>

#define SCRIPT_MARK "berth/script"
#define SCRIPT_FOLDER "/berth"

/* All of a pod's annotations may have 256 KiB. */
enum { LONGEST_SCRIPT_KIB = 240 };

static json_t *pod_of(const json_t *object) { return JSON_AT(object, "spec", "template", "spec"); }

static json_t *first_container(const json_t *object) {
    return json_array_get(JSON_AT(pod_of(object), "containers"), 0);
}

/* The kubelet expands $(NAME), and reads $$ as $. NULL unless the text is UTF-8. */
static json_t *literal(const char *text) {
    g_autoptr(GString) escaped = g_string_new(text);
    g_string_replace(escaped, "$", "$$", 0);
    return json_string(escaped->str);
}

json_t *template_text(const char *text) { return json_pack("{s:o}", "value", literal(text)); }

json_t *template_field(const char *path) {
    return json_pack("{s:{s:{s:s}}}", "valueFrom", "fieldRef", "fieldPath", path);
}

static bool has_named(const json_t *list, const char *name) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!g_strcmp0(JSON_TEXT(json_array_get(list, i), "name"), name)) return true;
    return false;
}

static void prepend(json_t *map, const char *key, json_t *value) {
    if (!json_is_array(json_object_get(map, key))) json_object_set_new(map, key, json_array());
    json_array_insert(json_object_get(map, key), 0, value);
}

/* It comes first, so that a manifest's own variables can refer to it. */
bool template_add_variable(json_t *object, const char *name, json_t *entry) {
    const json_t *containers = JSON_AT(pod_of(object), "containers");
    bool is_added = false;
    json_object_set_new(entry, "name", json_string(name));
    for (size_t i = 0; entry && i < json_array_size(containers); i++) {
        json_t *each = json_array_get(containers, i);
        if (has_named(JSON_AT(each, "env"), name)) continue;
        prepend(each, "env", entry);
        is_added = true;
    }
    json_decref(entry);
    return is_added;
}

/* The kubelet makes a file of an annotation, so no other object has to be created and removed. */
static int add_script(json_t *object, const char *script, berth_error *err) {
    if (strlen(script) > (size_t)LONGEST_SCRIPT_KIB << 10 || !g_utf8_validate(script, -1, NULL))
        return berth_fail(err, "with --image, a script must be UTF-8 text of at most %d KiB; put it into the image",
                          LONGEST_SCRIPT_KIB);
    job_set_mark(JSON_AT(object, "spec", "template"), SCRIPT_MARK, script);
    JOB_PUT(pod_of(object),
            json_pack("[{s:s, s:{s:i, s:[{s:s, s:{s:s}}]}}]", "name", "script", "downwardAPI", "defaultMode", 0555,
                      "items", "path", "script", "fieldRef", "fieldPath", "metadata.annotations['" SCRIPT_MARK "']"),
            "volumes");
    JOB_PUT(first_container(object), json_pack("[{s:s, s:s}]", "name", "script", "mountPath", SCRIPT_FOLDER),
            "volumeMounts");
    return 0;
}

static berth_strings words_of(const berth_command *command, berth_arena *arena) {
    if (!command->script) return command->argv;
    berth_strings words = berth_script_interpreter(command->script, arena);
    BERTH_PUSH(arena, words, SCRIPT_FOLDER "/script");
    for (uint32_t i = 1; i < command->argv.count; i++) BERTH_PUSH(arena, words, command->argv.items[i]);
    return words;
}

int template_set_command(json_t *object, const berth_command *command, berth_arena *arena, berth_error *err) {
    if (command->script && add_script(object, command->script, err)) return -1;
    json_t *container = first_container(object);
    json_auto_t *argv = json_array(), *environment = json_array();
    const berth_strings words = words_of(command, arena);
    int failed = json_object_set_new(container, "image", json_string(command->image));
    for (uint32_t i = 0; i < words.count; i++) failed |= json_array_append_new(argv, literal(words.items[i]));
    if (failed) return berth_fail(err, "Kubernetes takes only UTF-8 text as an image or a command");
    for (uint32_t i = 0; i < command->environment.count; i++) {
        g_auto(GStrv) parts = g_strsplit(command->environment.items[i], "=", 2);
        failed |= json_array_append_new(
            environment, json_pack("{s:s, s:o}", "name", parts[0], "value", literal(parts[0] ? parts[1] : NULL)));
    }
    if (failed) return berth_fail(err, "--env: Kubernetes takes only UTF-8 text");
    if (command->directory && json_object_set_new(container, "workingDir", json_string(command->directory)))
        return berth_fail(err, "--chdir: Kubernetes takes only UTF-8 text");
    json_object_set(container, "command", argv);
    json_object_set(container, "env", environment);
    return 0;
}

/* A template's variables cannot change, so those of an attempt come from what Berth writes on each pod. */
void template_introduce(json_t *object, const berth_job *job, berth_arena *arena) {
    berth_labels own = berth_job_variables(job, arena);
    BERTH_PUSH(arena, own, (berth_label){"BERTH_JOB_ID", berth_format(arena, "%" PRId64, berth_job_number(job))});
    BERTH_PUSH(arena, own, (berth_label){"BERTH_JOB_NAME", berth_job_name(job)});
    for (uint32_t i = 0; i < own.count; i++)
        template_add_variable(object, own.items[i].name, template_text(own.items[i].value));
    template_add_variable(object, "BERTH_ATTEMPT", template_field("metadata.labels['" ATTEMPT_LABEL "']"));
    template_add_variable(object, "BERTH_RANK", template_field("metadata.annotations['" RANK_MARK "']"));
}

/* With the first container's resources it adds nothing to the pod's, and meets the same LimitRanges. */
int template_allow_warning(json_t *object, berth_error *err) {
    if (json_is_true(JSON_AT(pod_of(object), "hostPID")))
        return berth_fail(err, "--signal: with hostPID it would reach the processes of the Node");
    json_auto_t *check = pod_helper(first_container(object), SHELL_CHECK, ":");
    JOB_PUT(check, json_deep_copy(JSON_AT(first_container(object), "resources")), "resources");
    prepend(pod_of(object), "initContainers", check);
    return 0;
}
