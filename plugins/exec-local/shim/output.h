/* A pod's log. docs/users/jobs.md describes its files. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct output output;

/* Takes the path. A limit of 0 is none. */
output *output_new(char *path, gint64 limit);
void output_free(output *self);
const char *output_path(const output *self);
/* Creates the empty log. Sets errno if it fails. */
bool output_begin(output *self);
/* Keeps what the limit and the disk allow. */
void output_write(output *self, const char *bytes, gint64 size);
/* Leaves a trace of the last bytes if they were not kept. */
void output_end(output *self);
