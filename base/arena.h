/* The inside of an arena, which is a zone of the MessagePack library. */
#pragma once

#include <berth/values.h>
#include <msgpack.h>

struct berth_arena {
    msgpack_zone zone;
};

/* For one object that is kept long: it takes memory in small pieces. */
berth_arena *arena_new_small(void);

/* Ascending. */
void integers_sort(int64_t *items, size_t count);
