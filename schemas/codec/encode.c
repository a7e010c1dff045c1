/* Structs to MessagePack. Whatever is written here decodes: text that is not UTF-8 is repaired on the way.
 *
 * Every message of a round passes through here, so bytes go straight into the string's buffer. Each function takes the
 * place to write at and returns the next. Those named `pack_` rely on their caller for room. */
#include "schemas/codec/codec.h"
#include "schemas/codec/msgpack_tags.h"

/* Enough for a field's name and then a number, an id or the head of any other value. */
enum { SMALL_ITEM = 64 };

typedef struct {
    GString *out;
    codec_style style;
} encoder;

typedef BERTH_LIST(char) any_list;

__attribute__((cold, noinline)) static char *grow(const encoder *self, const char *at, size_t size) {
    const size_t length = (size_t)(at - self->out->str);
    return g_string_set_size(self->out, length + size)->str + length;
}

static inline char *room(const encoder *self, char *at, size_t size) {
    return G_LIKELY((size_t)(at - self->out->str) + size < self->out->allocated_len) ? at : grow(self, at, size);
}

static inline char *pack_byte(char *at, unsigned byte) {
    *at = (char)byte;
    return at + 1;
}

static inline char *pack_number(char *at, unsigned tag, uint64_t value, size_t width) {
    const uint64_t bytes = GUINT64_TO_BE(value << (64 - 8 * width));
    memcpy(pack_byte(at, tag), &bytes, sizeof bytes);
    return at + 1 + width;
}

/* `tag` is that of the form with 16 bits, which the one with 32 follows. */
static inline char *pack_long_size(char *at, unsigned tag, size_t size) {
    return size <= UINT16_MAX ? pack_number(at, tag, size, 2) : pack_number(at, tag + 1, size, 4);
}

static inline char *pack_map(char *at, unsigned count) {
    return count < TAG_FIXED_ITEMS ? pack_byte(at, TAG_FIXMAP | count) : pack_long_size(at, TAG_MAP16, count);
}

static inline char *pack_array(char *at, unsigned count) {
    return count < TAG_FIXED_ITEMS ? pack_byte(at, TAG_FIXARRAY | count) : pack_long_size(at, TAG_ARRAY16, count);
}

static inline char *pack_integer(char *at, int64_t value) {
    const uint64_t bits = (uint64_t)value;
    if (value >= -32 && value <= INT8_MAX) return pack_byte(at, (uint8_t)bits);
    if (value > UINT32_MAX) return pack_number(at, TAG_UINT64, bits, 8);
    if (value > UINT16_MAX) return pack_number(at, TAG_UINT32, bits, 4);
    if (value > UINT8_MAX) return pack_number(at, TAG_UINT16, bits, 2);
    if (value > 0) return pack_number(at, TAG_UINT8, bits, 1);
    if (value >= INT8_MIN) return pack_number(at, TAG_INT8, bits, 1);
    if (value >= INT16_MIN) return pack_number(at, TAG_INT16, bits, 2);
    return value >= INT32_MIN ? pack_number(at, TAG_INT32, bits, 4) : pack_number(at, TAG_INT64, bits, 8);
}

static inline char *pack_double(char *at, const void *value) {
    uint64_t bits = 0;
    memcpy(&bits, value, sizeof bits);
    return pack_number(at, TAG_FLOAT64, bits, 8);
}

static char *pack_id(char *at, berth_job_id id) {
    enum { MOST_DIGITS = 20 };
    uint64_t rest = (uint64_t)id;
    unsigned length = 1;
    for (uint64_t bound = 10; length < MOST_DIGITS && rest >= bound; bound *= 10) length++;
    at = pack_byte(at, TAG_FIXSTR | length);
    for (unsigned i = length; i-- > 0; rest /= 10) at[i] = (char)('0' + rest % 10);
    return at + length;
}

/* `tag` is that of the form with 8 bits. */
static char *put_bytes(const encoder *self, char *at, unsigned tag, const char *bytes, size_t size) {
    at = room(self, at, size + SMALL_ITEM);
    if (tag == TAG_STR8 && size < TAG_FIXED_BYTES)
        at = pack_byte(at, TAG_FIXSTR | (unsigned)size);
    else
        at = size <= UINT8_MAX ? pack_number(at, tag, size, 1) : pack_long_size(at, tag + 1, size);
    return (char *)memcpy(at, bytes, size) + size;
}

static char *put_any_text(const encoder *self, char *at, const char *text) {
    g_autofree char *repaired = g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    if (repaired) text = repaired;
    return put_bytes(self, at, TAG_STR8, text, strlen(text));
}

/* Nearly all text is short and ASCII, and is measured, checked and copied in one pass. */
static inline char *put_text(const encoder *self, char *at, const char *text) {
    unsigned length = 0;
    at = room(self, at, SMALL_ITEM);
    for (; text && length < TAG_FIXED_BYTES - 1 && (signed char)text[length] > 0; length++)
        at[1 + length] = text[length];
    return text && text[length] ? put_any_text(self, at, text) : pack_byte(at, TAG_FIXSTR | length) + length;
}

static char *put_amounts(const encoder *self, char *at, const berth_amounts *amounts) {
    at = pack_map(at, amounts->count);
    for (uint32_t i = 0; i < amounts->count; i++)
        at = pack_integer(put_text(self, at, amounts->items[i].name), amounts->items[i].value);
    return at;
}

static char *put_labels(const encoder *self, char *at, const berth_labels *labels) {
    at = pack_map(at, labels->count);
    for (uint32_t i = 0; i < labels->count; i++)
        at = put_text(self, put_text(self, at, labels->items[i].name), labels->items[i].value);
    return at;
}

static char *put_struct(const encoder *self, char *at, const codec_type *type, const char *value);

static char *put_event(const encoder *self, char *at, const berth_event *event) {
    const codec_topic *topic = &codec_topics[event->topic];
    at = put_bytes(self, pack_array(at, 2), TAG_STR8, topic->name, topic->length);
    return put_struct(self, at, topic->type, event->body);
}

/* There is room for a number, an id or a head. */
__attribute__((always_inline)) static inline char *put_value(const encoder *self, char *at, const codec_field *field,
                                                             const void *value) {
    const char *const *text = value;
    const berth_optional *optional = value;
    switch (field->kind) {
    case CODEC_TEXT: return put_text(self, at, *text);
    case CODEC_BYTES: return put_bytes(self, at, TAG_BIN8, *text, strlen(*text));
    case CODEC_INTEGER:
    case CODEC_NATURAL: return pack_integer(at, *(const int64_t *)value);
    case CODEC_OPTIONAL: return optional->set ? pack_integer(at, optional->value) : pack_byte(at, TAG_NIL);
    case CODEC_ID: return pack_id(at, *(const berth_job_id *)value);
    case CODEC_BOOLEAN: return pack_byte(at, *(const bool *)value ? TAG_TRUE : TAG_FALSE);
    case CODEC_NUMBER: return pack_double(at, value);
    case CODEC_ENUM: return put_text(self, at, field->words[*(const int *)value]);
    case CODEC_AMOUNTS: return put_amounts(self, at, value);
    case CODEC_LABELS: return put_labels(self, at, value);
    case CODEC_STRUCT: return put_struct(self, at, field->type, *text);
    default: return put_event(self, at, value);
    }
}

static char *put_list(const encoder *self, char *at, const codec_field *field, const any_list *list) {
    const size_t size = codec_item_size(field);
    at = pack_array(at, list->count);
    for (uint32_t i = 0; i < list->count; i++)
        at = put_value(self, room(self, at, SMALL_ITEM), field, list->items + i * size);
    return at;
}

static unsigned count_bits(uint64_t bits) {
    unsigned count = 0;
    for (; bits; bits &= bits - 1) count++;
    return count;
}

static char *put_struct(const encoder *self, char *at, const codec_type *type, const char *value) {
    const uint64_t even_empty = self->style == CODEC_FULL ? UINT64_MAX : type->required;
    uint64_t written = type->filled(value) | (even_empty & type->has_empty_value);
    at = pack_map(room(self, at, SMALL_ITEM), count_bits(written));
    for (; written; written &= written - 1) {
        const codec_field *field = &type->fields[__builtin_ctzll(written)];
        at = pack_byte(room(self, at, SMALL_ITEM), TAG_FIXSTR | field->length);
        at = (char *)memcpy(at, field->name, sizeof field->name) + field->length;
        at = field->is_list ? put_list(self, at, field, (const any_list *)(value + field->offset))
                            : put_value(self, at, field, value + field->offset);
    }
    return at;
}

static char *begin(const encoder *self) { return room(self, self->out->str + self->out->len, SMALL_ITEM); }

static void end(const encoder *self, char *at) {
    *at = '\0';
    self->out->len = (size_t)(at - self->out->str);
}

void codec_encode(GString *out, const codec_type *type, const void *value, codec_style style) {
    const encoder self = {out, style};
    end(&self, put_struct(&self, begin(&self), type, value));
}

void codec_encode_event(GString *events, const berth_event *event) {
    const encoder self = {events, CODEC_SPARSE};
    end(&self, put_event(&self, begin(&self), event));
}

void codec_encode_batch(GString *out, const codec_type *type, const void *head, uint32_t count, const GString *items) {
    const encoder self = {out, CODEC_SPARSE};
    /* The list is the last field, and being empty is written here as one byte. */
    char *list = put_struct(&self, begin(&self), type, head) - 1;
    end(&self, pack_array(room(&self, list, SMALL_ITEM), count));
    g_string_append_len(out, items->str, (gssize)items->len);
}

bool codec_same(const codec_type *type, const void *a, const void *b) {
    g_autoptr(GString) first = g_string_new(NULL), second = g_string_new(NULL);
    if (!a || !b) return false;
    codec_encode(first, type, a, CODEC_SPARSE);
    codec_encode(second, type, b, CODEC_SPARSE);
    return g_string_equal(first, second);
}
