/* Structs to MessagePack. Whatever is written here decodes: text that is not UTF-8 is repaired on the way. */
#include "model/codec.h"

#include <msgpack.h>

typedef struct {
    GString *out;
    codec_style style;
} encoder;

typedef BERTH_LIST(char) any_list;

static inline int append(void *target, const char *data, size_t size) {
    GString *out = target;
    if (G_UNLIKELY(out->len + size >= out->allocated_len)) {
        g_string_append_len(out, data, (gssize)size);
    } else {
        memcpy(out->str + out->len, data, size);
        out->len += size;
    }
    return 0;
}

/* Made afresh for each use, so that the compiler sees the callback and inlines it. */
#define PACKER(self) (&(msgpack_packer){(self)->out, append})

static void put_text(const encoder *self, const char *text) {
    size_t length = 0;
    unsigned char bits = 0;
    for (; text && text[length]; length++) bits |= (unsigned char)text[length];
    g_autofree char *repaired = bits < 0x80 ? NULL : g_utf8_make_valid(text, (gssize)length);
    msgpack_pack_str_with_body(PACKER(self), repaired ? repaired : text, repaired ? strlen(repaired) : length);
}

static void put_id(const encoder *self, berth_job_id id) {
    char digits[20], *start = digits + sizeof digits;
    uint64_t rest = (uint64_t)id;
    do {
        *--start = (char)('0' + rest % 10);
    } while (rest /= 10);
    msgpack_pack_str_with_body(PACKER(self), start, (size_t)(digits + sizeof digits - start));
}

static void put_amounts(const encoder *self, const berth_amounts *amounts) {
    msgpack_pack_map(PACKER(self), amounts->count);
    for (uint32_t i = 0; i < amounts->count; i++) {
        put_text(self, amounts->items[i].name);
        msgpack_pack_int64(PACKER(self), amounts->items[i].value);
    }
}

static void put_labels(const encoder *self, const berth_labels *labels) {
    msgpack_pack_map(PACKER(self), labels->count);
    for (uint32_t i = 0; i < labels->count; i++) {
        put_text(self, labels->items[i].name);
        put_text(self, labels->items[i].value);
    }
}

static void put_struct(const encoder *self, const codec_type *type, const char *value);

static void put_event(const encoder *self, const berth_event *event) {
    const codec_topic *topic = &codec_topics[event->topic];
    msgpack_pack_array(PACKER(self), 2);
    msgpack_pack_str_with_body(PACKER(self), topic->name, topic->length);
    put_struct(self, topic->type, event->body);
}

__attribute__((always_inline)) static inline void put_value(const encoder *self, const codec_field *field,
                                                            const void *at) {
    const char *const *text = at;
    const berth_optional *optional = at;
    switch (field->kind) {
    case CODEC_TEXT: put_text(self, *text); break;
    case CODEC_BYTES: msgpack_pack_bin_with_body(PACKER(self), *text, strlen(*text)); break;
    case CODEC_INTEGER:
    case CODEC_NATURAL: msgpack_pack_int64(PACKER(self), *(const int64_t *)at); break;
    case CODEC_OPTIONAL:
        optional->set ? msgpack_pack_int64(PACKER(self), optional->value) : msgpack_pack_nil(PACKER(self));
        break;
    case CODEC_ID: put_id(self, *(const berth_job_id *)at); break;
    case CODEC_BOOLEAN: *(const bool *)at ? msgpack_pack_true(PACKER(self)) : msgpack_pack_false(PACKER(self)); break;
    case CODEC_NUMBER: msgpack_pack_double(PACKER(self), *(const double *)at); break;
    case CODEC_ENUM: put_text(self, field->words[*(const int *)at]); break;
    case CODEC_AMOUNTS: put_amounts(self, at); break;
    case CODEC_LABELS: put_labels(self, at); break;
    case CODEC_STRUCT: put_struct(self, field->type, *text); break;
    case CODEC_EVENT: put_event(self, at); break;
    }
}

static void put_list(const encoder *self, const codec_field *field, const any_list *list) {
    msgpack_pack_array(PACKER(self), list->count);
    for (uint32_t i = 0; i < list->count; i++) put_value(self, field, list->items + i * codec_item_size(field));
}

/* `even_empty` asks for zeros and empty lists too. What has no value at all is never written. */
static inline bool is_written(const codec_field *field, const void *at, bool even_empty) {
    if (field->is_list) return even_empty || ((const any_list *)at)->count;
    switch (field->kind) {
    case CODEC_TEXT:
    case CODEC_BYTES:
    case CODEC_STRUCT: return *(const void *const *)at;
    case CODEC_ID: return *(const berth_job_id *)at;
    case CODEC_OPTIONAL: return even_empty || ((const berth_optional *)at)->set;
    case CODEC_BOOLEAN: return even_empty || *(const bool *)at;
    case CODEC_ENUM: return even_empty || *(const int *)at;
    case CODEC_AMOUNTS:
    case CODEC_LABELS: return even_empty || ((const any_list *)at)->count;
    default: return even_empty || *(const int64_t *)at;
    }
}

static void put_struct(const encoder *self, const codec_type *type, const char *value) {
    uint64_t even_empty = self->style == CODEC_FULL ? UINT64_MAX : type->required, written = 0;
    size_t count = 0;
    for (uint32_t i = 0; i < type->count; i++) {
        if (!is_written(&type->fields[i], value + type->fields[i].offset, even_empty >> i & 1)) continue;
        written |= UINT64_C(1) << i;
        count++;
    }
    msgpack_pack_map(PACKER(self), count);
    for (; written; written &= written - 1) {
        const codec_field *field = &type->fields[__builtin_ctzll(written)];
        const void *at = value + field->offset;
        msgpack_pack_str_with_body(PACKER(self), field->name, field->length);
        field->is_list ? put_list(self, field, at) : put_value(self, field, at);
    }
}

void codec_encode(GString *out, const codec_type *type, const void *value, codec_style style) {
    put_struct(&(encoder){out, style}, type, value);
    out->str[out->len] = '\0';
}

void codec_encode_event(GString *events, const berth_event *event) {
    put_event(&(encoder){events, CODEC_SPARSE}, event);
}

void codec_encode_batch(GString *out, const berth_state_batch *head, uint32_t count, const GString *events) {
    const encoder self = {out, CODEC_SPARSE};
    put_struct(&self, &codec_state_batch, (const char *)head);
    out->len--; /* `events` is the last field, and was written as the one byte of an empty list */
    msgpack_pack_array(PACKER(&self), count);
    g_string_append_len(out, events->str, (gssize)events->len);
}

bool codec_same(const codec_type *type, const void *a, const void *b) {
    g_autoptr(GString) first = g_string_new(NULL), second = g_string_new(NULL);
    if (!a || !b) return false;
    codec_encode(first, type, a, CODEC_SPARSE);
    codec_encode(second, type, b, CODEC_SPARSE);
    return g_string_equal(first, second);
}
