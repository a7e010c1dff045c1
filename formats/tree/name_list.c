/* Lists the first few of some names. */
#include "formats/tree/tree.h"

#include <glib.h>

enum { MAX_SHOWN = 20 };

const char *name_list(berth_arena *arena, const berth_strings *names) {
    g_autoptr(GString) text = g_string_new(names->count ? "" : "none");
    for (uint32_t i = 0; i < MIN(names->count, MAX_SHOWN); i++)
        g_string_append_printf(text, "%s%.253s", i ? ", " : "", names->items[i]);
    if (names->count > MAX_SHOWN) g_string_append_printf(text, " and %u more", names->count - MAX_SHOWN);
    return berth_format(arena, "%s", text->str);
}
