/* A command that cannot reach the controller may still exit with 0, and say so only in the document. */
#include "command_json.h"

json_t *command_json(const command_result *result, const char *key, berth_error *err) {
    if (result->failure) {
        berth_fail(err, "%s", result->failure);
        return NULL;
    }
    json_error_t problem;
    json_auto_t *document = json_loads(result->output, 0, &problem);
    const json_t *first_error = json_array_get(json_object_get(document, "errors"), 0);
    if (!document)
        berth_fail(err, "Slurm's list of %s is not JSON: %s", key, problem.text);
    else if (first_error)
        berth_fail(err, "Slurm cannot list its %s: %s %s", key, member_text(first_error, "description"),
                   member_text(first_error, "error"));
    else if (!json_is_array(json_object_get(document, key)))
        berth_fail(err, "Slurm's answer has no list of %s", key);
    else
        return json_incref(document);
    return NULL;
}

const char *member_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

int64_t member_number(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}
