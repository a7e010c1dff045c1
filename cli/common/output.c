/* Writes are not checked here: terminal_flush finds any that failed. */
#include "cli/common/output.h"

#include "schemas/codec/codec.h"

static void print(json_t *value) {
    json_dumpf(value, stdout, JSON_ENSURE_ASCII);
    json_decref(value);
}

void output_line(json_t *value) {
    print(value);
    putchar('\n');
}

void output_element(output_array *array, const codec_type *type, const void *value) {
    printf("%s", array->begun ? ",\n " : "[");
    array->begun = true;
    print(codec_json(type, value));
}

void output_end(const output_array *array) { puts(array->begun ? "]" : "[]"); }

void output_list(const codec_type *type, const void *list) {
    const record_list *values = list;
    output_array array = {0};
    for (uint32_t i = 0; i < values->count; i++) output_element(&array, type, values->items[i]);
    output_end(&array);
}
