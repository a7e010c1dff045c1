/* The report for a terminal. */
#include "base/table.h"
#include "simulator/report/report.h"
#include "simulator/report/sheet.h"

#include <stdio.h>

static void print_sheet(const sheet *shown) {
    g_autoptr(GString) headings = g_string_new(NULL);
    for (uint32_t i = 0; i < shown->headings.count; i++)
        g_string_append_printf(headings, "%s%s", i ? " " : "", shown->headings.items[i]);
    g_autoptr(table) rows = table_new(headings->str);
    for (uint32_t i = 0; i < shown->cells.count; i++) table_text(rows, shown->cells.items[i]);
    table_print(rows);
}

void report_print_table(const tally *first, const tally *other) {
    json_auto_t *report = report_json(first, other);
    berth_arena *arena = berth_arena_new();
    const sheets all = sheets_of(report, arena);
    for (uint32_t i = 0; i < all.count; i++) {
        if (i) printf("\n%s\n", all.items[i].title);
        print_sheet(&all.items[i]);
    }
    berth_arena_free(arena);
}
