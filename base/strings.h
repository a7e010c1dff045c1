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

/* The words between any of the separators. None is empty. */
static inline berth_strings strings_split(berth_arena *arena, const char *text, const char *separators) {
    berth_strings words = {0};
    g_auto(GStrv) parts = g_strsplit_set(text, separators, -1);
    for (char **part = parts; *part; part++)
        if (**part) BERTH_PUSH(arena, words, berth_format(arena, "%s", *part));
    return words;
}
