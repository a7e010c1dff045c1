/* Copies the shape of a JSON value. jansson has limited its depth already. */
#include "json_tree.h"

/* NOLINTNEXTLINE(misc-no-recursion): the value is a tree */
static const node *build(berth_arena *arena, const char *key, json_t *value) {
    node *made = berth_alloc(arena, sizeof *made);
    *made = (node){.kind = NODE_SCALAR, .key = key};
    const char *name = NULL;
    size_t index = 0;
    json_t *child = NULL;
    switch (value ? json_typeof(value) : JSON_NULL) {
    case JSON_OBJECT:
        made->kind = NODE_MAP;
        json_object_foreach(value, name, child) { BERTH_PUSH(arena, made->children, build(arena, name, child)); }
        break;
    case JSON_ARRAY:
        made->kind = NODE_LIST;
        json_array_foreach(value, index, child) { BERTH_PUSH(arena, made->children, build(arena, key, child)); }
        break;
    case JSON_STRING: made->text = json_string_value(value); break;
    case JSON_INTEGER: made->text = berth_format(arena, "%" JSON_INTEGER_FORMAT, json_integer_value(value)); break;
    case JSON_REAL: made->text = berth_format(arena, "%.17g", json_real_value(value)); break;
    case JSON_TRUE: made->text = "true"; break;
    case JSON_FALSE: made->text = "false"; break;
    case JSON_NULL: made->kind = NODE_NULL; break;
    }
    return made;
}

const node *json_tree(berth_arena *arena, const json_t *value) { return build(arena, NULL, (json_t *)value); }
