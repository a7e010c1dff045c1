/* Messages become JSON by way of their MessagePack, so the two forms cannot drift apart. */
#include "schemas/codec/codec.h"

#include <berth/query.h>
#include <float.h>
#include <msgpack.h>

json_t *codec_json_number(double number) { return json_real(CLAMP(number, -DBL_MAX, DBL_MAX)); }

static json_t *from_text(const char *bytes, uint32_t size) {
    g_autofree char *text = g_utf8_make_valid(size ? bytes : "", size);
    return json_string(text);
}

static json_t *from_msgpack(const msgpack_object *value) {
    const msgpack_object_union *as = &value->via;
    switch (value->type) {
    case MSGPACK_OBJECT_BOOLEAN: return json_boolean(as->boolean);
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
    case MSGPACK_OBJECT_NEGATIVE_INTEGER: return json_integer(as->i64);
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64: return codec_json_number(as->f64);
    case MSGPACK_OBJECT_STR: return from_text(as->str.ptr, as->str.size);
    case MSGPACK_OBJECT_BIN: return from_text(as->bin.ptr, as->bin.size);
    case MSGPACK_OBJECT_ARRAY: {
        json_t *array = json_array();
        for (uint32_t i = 0; i < as->array.size; i++) json_array_append_new(array, from_msgpack(&as->array.ptr[i]));
        return array;
    }
    case MSGPACK_OBJECT_MAP: {
        json_t *object = json_object();
        for (uint32_t i = 0; i < as->map.size; i++) {
            const msgpack_object_kv *entry = &as->map.ptr[i];
            json_object_setn_new(object, entry->key.via.str.ptr, entry->key.via.str.size, from_msgpack(&entry->val));
        }
        return object;
    }
    default: return json_null();
    }
}

json_t *codec_json(const codec_type *type, const void *value) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    codec_encode(bytes, type, value, CODEC_FULL);
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    if (msgpack_unpack_next(&unpacked, bytes->str, bytes->len, NULL) != MSGPACK_UNPACK_SUCCESS)
        g_error("cannot unpack what the codec wrote");
    json_t *json = from_msgpack(&unpacked.data);
    msgpack_unpacked_destroy(&unpacked);
    return json;
}

const char *berth_json(berth_arena *arena, berth_topic topic, const void *message) {
    json_t *json = codec_json(codec_topics[topic].type, message);
    char *text = json_dumps(json, JSON_ENSURE_ASCII | JSON_COMPACT);
    if (!text) g_error("out of memory");
    const char *copy = berth_format(arena, "%s", text);
    free(text);
    json_decref(json);
    return copy;
}
