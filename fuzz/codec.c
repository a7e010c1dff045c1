/* Fuzzes the decoder with any topic. What it accepts must come back the same through either style of encoding. */
#include "fuzz/fuzz.h"

static void check_round_trip(berth_arena *arena, const codec_type *type, const void *value, codec_style style) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    codec_encode(bytes, type, value, style);
    berth_error err;
    const void *again = codec_decode(arena, type, bytes->str, bytes->len, &err);
    if (!again) g_error("the decoder refuses what the encoder wrote: %s", err.message);
    if (!codec_same(type, value, again)) g_error("a message changed in a round trip");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    berth_arena *arena = berth_arena_new();
    berth_topic topic;
    const void *value = fuzz_message(arena, data, size, &topic);
    if (value) {
        check_round_trip(arena, codec_topics[topic].type, value, CODEC_SPARSE);
        check_round_trip(arena, codec_topics[topic].type, value, CODEC_FULL);
    }
    berth_arena_free(arena);
    return 0;
}
