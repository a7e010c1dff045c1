/* Arenas, and the lists that grow in them. */
#include "base/arena.h"

#include <glib.h>
#include <stdio.h>

static berth_arena *arena_new(size_t chunk) {
    berth_arena *arena = g_new(berth_arena, 1);
    if (!msgpack_zone_init(&arena->zone, chunk)) g_error("out of memory");
    return arena;
}

berth_arena *berth_arena_new(void) { return arena_new(120 << 10); }

berth_arena *arena_new_small(void) { return arena_new(512); }

void berth_arena_clear(berth_arena *arena) { msgpack_zone_clear(&arena->zone); }

void berth_arena_free(berth_arena *arena) {
    if (arena) msgpack_zone_destroy(&arena->zone);
    g_free(arena);
}

void *berth_alloc(berth_arena *arena, size_t size) {
    void *memory = msgpack_zone_malloc(&arena->zone, size);
    if (!memory) g_error("out of memory");
    return memset(memory, 0, size);
}

const char *berth_format(berth_arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    size_t size = strlen(text) + 1;
    return memcpy(berth_alloc(arena, size), text, size);
}

void *berth_grow(berth_arena *arena, const void *items, uint32_t count, uint32_t *capacity, size_t size) {
    if (count > UINT32_MAX / 2) g_error("a list has grown too long");
    *capacity = MAX(2, 2 * count);
    void *larger = berth_alloc(arena, *capacity * size);
    return count ? memcpy(larger, items, count * size) : larger;
}

const berth_amount *berth_amount_of(const berth_amounts *amounts, const char *name) {
    for (uint32_t i = 0; i < amounts->count; i++)
        if (g_str_equal(amounts->items[i].name, name)) return &amounts->items[i].value;
    return NULL;
}

const char *berth_label_of(const berth_labels *labels, const char *name) {
    for (uint32_t i = 0; i < labels->count; i++)
        if (g_str_equal(labels->items[i].name, name)) return labels->items[i].value;
    return NULL;
}

static int ascending(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

void integers_sort(int64_t *items, size_t count) {
    enum { FEW = 16 }; /* such as a node's GPUs, for which insertion is several times faster */
    if (count > FEW) qsort(items, count, sizeof *items, ascending);
    for (size_t i = 1; count <= FEW && i < count; i++) {
        int64_t item = items[i];
        size_t at = i;
        for (; at && items[at - 1] > item; at--) items[at] = items[at - 1];
        items[at] = item;
    }
}
