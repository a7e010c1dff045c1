/* The codec, on every topic. */
#include "tests/unit/sample.h"
#include "tests/unit/unit.h"

UNIT_TEST(every_message_reads_back_whole_and_no_part_of_one_is_read) {
    berth_error err;
    for (int topic = 0; topic < CODEC_TOPICS; topic++)
        for (codec_style style = CODEC_SPARSE; topic != BERTH_NO_TOPIC && style <= CODEC_FULL; style++) {
            const codec_type *type = codec_topics[topic].type;
            const void *message = sample_of(type);
            g_autoptr(GString) bytes = g_string_new(NULL);
            codec_encode(bytes, type, message, style);
            const void *read = codec_decode(unit_arena, type, bytes->str, bytes->len, &err);
            if (!read) fail_msg("%s: %s", codec_topics[topic].name, err.message);
            assert_same(type, read, message);
            for (size_t size = 1; size < bytes->len; size += 1 + size / 16)
                assert_null(codec_decode(unit_arena, type, bytes->str, size, &err));
        }
}
