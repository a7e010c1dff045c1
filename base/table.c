/* The one table printer. Columns are as wide as their text is on a terminal, and no line ends in a space. */
#include "base/table.h"

#include "base/terminal.h"

#include <inttypes.h>
#include <stdio.h>

enum { GAP = 2 };

struct table {
    guint columns;
    int *widths;
    GStringChunk *texts;
    GPtrArray *cells; /* row by row */
};

table *table_new(const char *headings) {
    g_auto(GStrv) words = g_strsplit(headings, " ", 0);
    table *self = g_new(table, 1);
    *self = (table){.columns = g_strv_length(words), .texts = g_string_chunk_new(BUFSIZ), .cells = g_ptr_array_new()};
    self->widths = g_new0(int, self->columns);
    for (char **word = words; *word; word++) table_text(self, *word);
    return self;
}

void table_free(table *self) {
    g_ptr_array_unref(self->cells);
    g_string_chunk_free(self->texts);
    g_free(self->widths);
    g_free(self);
}

static int width_of(const char *text) {
    int width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        const gunichar letter = g_utf8_get_char(text);
        if (!g_unichar_iszerowidth(letter)) width += g_unichar_iswide(letter) ? 2 : 1;
    }
    return width;
}

void table_text(table *self, const char *text) {
    g_autofree char *safe = terminal_text(text ? text : "");
    const int width = width_of(safe);
    int *widest = &self->widths[self->cells->len % self->columns];
    *widest = MAX(*widest, width);
    g_ptr_array_add(self->cells, g_string_chunk_insert(self->texts, safe));
}

void table_value(table *self, const char *text) { table_text(self, text && *text ? text : "-"); }

void table_values(table *self, const berth_strings *texts, const char *separator) {
    g_autoptr(GString) all = g_string_new(NULL);
    for (uint32_t i = 0; i < texts->count; i++)
        g_string_append_printf(all, "%s%s", i ? separator : "", texts->items[i]);
    table_value(self, all->str);
}

void table_format(table *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    table_text(self, text);
}

void table_number(table *self, int64_t number) { table_format(self, "%" PRId64, number); }

void table_print(const table *self) {
    int padding = 0;
    for (guint i = 0; i < self->cells->len; i++) {
        const char *cell = self->cells->pdata[i];
        if (*cell) {
            printf("%*s%s", padding, "", cell);
            padding = 0;
        }
        padding += self->widths[i % self->columns] - width_of(cell) + GAP;
        if ((i + 1) % self->columns == 0) {
            putchar('\n');
            padding = 0;
        }
    }
}
