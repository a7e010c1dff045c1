/* Aligned columns on standard output. */
#pragma once

#include <berth/values.h>
#include <glib.h>

typedef struct table table;

/* The headings are separated by spaces. */
table *table_new(const char *headings);
void table_free(table *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(table, table_free)

/* Each adds the next cell, going on to a new row after the last column. Text is made harmless, and may be NULL. */
void table_text(table *self, const char *text);
void table_format(table *self, const char *format, ...) BERTH_PRINTF(2, 3);
void table_number(table *self, int64_t number);

void table_print(const table *self);
