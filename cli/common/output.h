/* JSON on standard output. It is ASCII, so users' text cannot drive a terminal. */
#pragma once

#include "schemas/codec/codec.h"

/* Prints a value on one line, and releases it. */
void output_line(json_t *value);

/* An array that is printed as it grows, an element on each line. Starts zeroed. */
typedef struct {
    bool begun;
} output_array;

void output_element(output_array *array, const codec_type *type, const void *value);
void output_end(const output_array *array);
/* Prints a whole list of structs of that type as such an array. */
void output_list(const codec_type *type, const void *list);
