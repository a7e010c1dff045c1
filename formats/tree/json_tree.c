/* Converts trees from and to JSON. */
#include "formats/tree/tree.h"

#include <math.h>
#include <string.h>

enum { MAX_OBJECT_BYTES = 1 << 20 };

static const char *scalar_text(berth_arena *arena, const json_t *value) {
    if (json_is_string(value)) return json_string_value(value);
    if (json_is_boolean(value)) return json_is_true(value) ? "true" : "false";
    if (json_is_integer(value)) return berth_format(arena, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return g_ascii_dtostr(berth_alloc(arena, G_ASCII_DTOSTR_BUF_SIZE), G_ASCII_DTOSTR_BUF_SIZE, json_real_value(value));
}

static const datum *from_json(berth_arena *arena, const json_t *value, const char *key) {
    datum *made = berth_alloc(arena, sizeof *made);
    *made = (datum){.line = 1, .key = key};
    const char *name = NULL;
    json_t *child = NULL;
    if (json_is_object(value)) {
        made->kind = DATUM_MAP;
        json_object_foreach((json_t *)value, name, child) {
            BERTH_PUSH(arena, made->children, from_json(arena, child, name));
        }
    } else if (json_is_array(value)) {
        made->kind = DATUM_LIST;
        for (size_t i = 0; i < json_array_size(value); i++)
            BERTH_PUSH(arena, made->children, from_json(arena, json_array_get(value, i), key));
    } else if (value && !json_is_null(value)) {
        made->kind = DATUM_SCALAR;
        made->text = scalar_text(arena, value);
        made->plain = !json_is_string(value);
    }
    return made;
}

const datum *datum_from_json(berth_arena *arena, const json_t *value) { return from_json(arena, value, NULL); }

/* By YAML 1.1, in which 0644 is octal. */
static json_t *plain_to_json(const char *text) {
    const berth_optional truth = datum_truth(text);
    if (truth.set) return json_boolean(truth.value);
    char *end = NULL;
    const int64_t whole = g_ascii_strtoll(text, &end, 0);
    if (!*end) return json_integer(whole);
    const double real = g_ascii_strtod(text, &end);
    return !*end && isfinite(real) ? json_real(real) : json_string(text);
}

static json_t *to_json(reader *r, const datum *value, size_t *size) {
    *size += 1 + (value->text ? strlen(value->text) : 0);
    if (*size > MAX_OBJECT_BYTES)
        datum_fail(r, value, "it is larger than the %d MiB that a Kubernetes object may be", MAX_OBJECT_BYTES >> 20);
    if (value->kind == DATUM_NULL) return json_null();
    if (value->kind == DATUM_SCALAR) return value->plain ? plain_to_json(value->text) : json_string(value->text);
    json_t *made = value->kind == DATUM_MAP ? json_object() : json_array();
    DATUM_EACH(r, child, value->children) {
        if (value->kind == DATUM_MAP) {
            *size += strlen(child->key);
            json_object_set_new(made, child->key, to_json(r, child, size));
        } else {
            json_array_append_new(made, to_json(r, child, size));
        }
    }
    return made;
}

const char *datum_json_text(reader *r, const datum *value) {
    json_auto_t *json = to_json(r, value, &(size_t){0});
    g_autofree char *text = json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    return berth_format(r->arena, "%s", text);
}
