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
/* These two write "-" for nothing, so that a row has a word in each column. */
void table_value(table *self, const char *text);
void table_values(table *self, const berth_strings *texts, const char *separator);
void table_format(table *self, const char *format, ...) BERTH_PRINTF(2, 3);
void table_number(table *self, int64_t number);

void table_print(const table *self);
