/* A request as the text that another request carries. */
#include "schemas/codec/codec.h"

#include <berth/query.h>

const char *berth_topic_name(berth_topic topic) { return codec_topics[topic].name; }

const char *berth_relayed_body(berth_arena *arena, berth_topic topic, const void *request) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    codec_encode(bytes, codec_topics[topic].type, request, CODEC_SPARSE);
    g_autofree char *text = g_base64_encode((const guchar *)bytes->str, bytes->len);
    return berth_format(arena, "%s", text);
}
