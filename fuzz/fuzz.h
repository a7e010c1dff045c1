/* What the fuzz targets share: libFuzzer's entry point, and the form in which an input holds messages. */
#pragma once

#include "schemas/codec/codec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Decodes a topic's name, a space and a body. NULL if there is no such topic, or the body is refused. */
static inline void *fuzz_message(berth_arena *arena, const uint8_t *data, size_t size, berth_topic *topic) {
    const uint8_t *space = memchr(data, ' ', size);
    *topic = space ? codec_find_topic((const char *)data, (size_t)(space - data)) : BERTH_NO_TOPIC;
    if (!*topic) return NULL;
    berth_error err;
    return codec_decode(arena, codec_topics[*topic].type, space + 1, size - (size_t)(space + 1 - data), &err);
}
