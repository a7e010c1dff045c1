/* Lists of text. */
#pragma once

#include <berth/values.h>

#include <glib.h>

/* False for NULL. */
static inline bool strings_have(const berth_strings *list, const char *text) {
    for (uint32_t i = 0; i < list->count; i++)
        if (!g_strcmp0(list->items[i], text)) return true;
    return false;
}
