/* The two forms of a list of views. */
#include "cli/common/common.h"
#include "cli/common/output.h"
#include "schemas/codec/codec.h"

void cli_print_list(const cli *self, const codec_type *type, const void *list, const char *headings,
                    cli_row_writer *add_row) {
    if (self->json) {
        output_list(type, list);
        return;
    }
    const record_list *views = list;
    g_autoptr(table) rows = table_new(headings);
    for (uint32_t i = 0; i < views->count; i++) add_row(rows, views->items[i], self->arena);
    table_print(rows);
}
