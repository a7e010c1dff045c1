/* A spreadsheet would run a cell that starts as a formula does, so that gets an apostrophe. */
#include "base/csv.h"

#include "base/terminal.h"

#include <glib.h>

void csv_text(FILE *file, const char *text) {
    g_autofree char *harmless = terminal_text(text ? text : "");
    g_autoptr(GString) cell = g_string_new(harmless);
    g_string_replace(cell, "\"", "\"\"", 0);
    fprintf(file, ",\"%s%s\"", *harmless && strchr("=+-@", *harmless) ? "'" : "", cell->str);
}
