/* A command that cannot reach the controller may still exit with 0, and say so only in the document. */
#include "command_json.h"

#include <string.h>

enum { OLDEST_RELEASE = 2205, NEWEST_RELEASE = 2511, OLDEST_SCHEMA = 38, NEWEST_SCHEMA = 44 };
#define KNOWN "Berth reads those of Slurm 22.05 to 25.11 (v0.0.38 to v0.0.44)"

/* It prints such as "slurm 24.11.5", and needs no controller. */
int release_read(const settings *config, berth_error *err) {
    g_autofree char *output = command_output(config, ARGV("scontrol", "--version"), err);
    if (!output) return -1;
    const char *version = g_strchomp(output) + strcspn(output, "0123456789");
    char *rest = NULL;
    const int64_t year = g_ascii_strtoll(version, &rest, 10), month = g_ascii_strtoll(rest + !!*rest, NULL, 10);
    const int64_t release = berth_add(berth_multiply(year, 100), month);
    if (release >= OLDEST_RELEASE && release <= NEWEST_RELEASE) return (int)release;
    return berth_fail(err, "the JSON schema of \"%s\" is unknown; " KNOWN, output);
}

/* Such as "data_parser/v0.0.42". Its place has moved twice. */
static const char *schema_of(const json_t *document) {
    const json_t *meta = json_object_get(document, "meta"), *plugin = json_object_get(meta, "plugin");
    const char *name = member_text(plugin, "data_parser");
    if (!*name) name = member_text(json_object_get(meta, "plugins"), "data_parser");
    return *name ? name : member_text(plugin, "type");
}

static bool is_unknown(const char *schema) {
    const char *version = strstr(schema, "v0.0.");
    const int64_t number = version ? g_ascii_strtoll(version + strlen("v0.0."), NULL, 10) : 0;
    return *schema && (number < OLDEST_SCHEMA || number > NEWEST_SCHEMA);
}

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
    else if (is_unknown(schema_of(document)))
        berth_fail(err, "the JSON schema \"%s\" is unknown; " KNOWN, schema_of(document));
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
    const json_t *value = json_object_get(object, key);
    const char *text = json_string_value(json_is_array(value) ? json_array_get(value, 0) : value);
    return text ? text : "";
}

bool member_has(const json_t *object, const char *key, const char *word) {
    const json_t *value = json_object_get(object, key);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!g_strcmp0(json_string_value(json_array_get(value, i)), word)) return true;
    return !g_strcmp0(json_string_value(value), word);
}

/* From 23.02 on, a number that may be missing is {set, infinite, number}. */
berth_optional member_optional(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    if (json_is_true(json_object_get(value, "set")) && !json_is_true(json_object_get(value, "infinite")))
        value = json_object_get(value, "number");
    return (berth_optional){json_is_integer(value), json_integer_value(value)};
}

int64_t member_number(const json_t *object, const char *key) { return member_optional(object, key).value; }
