/* MessagePack to structs. Nothing here trusts its input: every value is checked against the schema's tables. */
#include "model/arena.h"
#include "model/codec.h"

#include <math.h>

typedef struct {
    berth_arena *arena;
    berth_error *err;
    GString *path;     /* of the field at fault, built on the way out */
    size_t structs;    /* how many more it may make */
    berth_topic topic; /* of the previous event, which the next one is likely to share */
} decoder;

typedef BERTH_LIST(char) any_list;

__attribute__((cold)) static bool wrong(decoder *self, const char *cause) {
    berth_fail(self->err, "%s", cause);
    self->path = g_string_new(NULL);
    return false;
}

__attribute__((cold)) static bool within(decoder *self, const char *step) {
    if (self->path->len && self->path->str[0] != '[') g_string_prepend_c(self->path, '.');
    g_string_prepend(self->path, step);
    return false;
}

/* Most keys have 4 to 8 bytes, which two overlapping words cover without a call. */
static inline bool spells(const char *name, size_t length, const char *text, size_t size) {
    if (length != size) return false;
    if (size >= 4 && size <= 8) return !memcmp(name, text, 4) && !memcmp(name + size - 4, text + size - 4, 4);
    return size == 3 ? !memcmp(name, text, 3) : !memcmp(name, text, size);
}

static bool get_text(decoder *self, const msgpack_object *from, bool any_bytes, const char **to) {
    if (from->type != MSGPACK_OBJECT_STR && !(any_bytes && from->type == MSGPACK_OBJECT_BIN))
        return wrong(self, "must be text");
    const char *bytes = from->via.str.ptr;
    uint32_t size = from->via.str.size;
    char *text = msgpack_zone_malloc(&self->arena->zone, (size_t)size + 1);
    if (!text) return wrong(self, "is too large");
    unsigned char bits = 0;
    for (uint32_t i = 0; i < size; i++) {
        if (!bytes[i]) return wrong(self, "must not contain a NUL byte");
        text[i] = bytes[i];
        bits |= (unsigned char)bytes[i];
    }
    text[size] = '\0';
    *to = text;
    return any_bytes || bits < 0x80 || g_utf8_validate_len(text, size, NULL) || wrong(self, "must be UTF-8");
}

static bool get_integer(decoder *self, const msgpack_object *from, bool may_be_negative, int64_t *to) {
    if (from->type == MSGPACK_OBJECT_POSITIVE_INTEGER) {
        if (from->via.u64 > INT64_MAX) return wrong(self, "is too large: it overflows a signed 64-bit integer");
    } else if (from->type != MSGPACK_OBJECT_NEGATIVE_INTEGER) {
        return wrong(self, "must be an integer");
    } else if (!may_be_negative) {
        return wrong(self, "must not be negative");
    }
    *to = from->via.i64;
    return true;
}

static bool get_id(decoder *self, const msgpack_object *from, berth_job_id *to) {
    bool valid = from->type == MSGPACK_OBJECT_STR && from->via.str.size <= 18;
    for (uint32_t i = 0; valid && i < from->via.str.size; i++) {
        int digit = from->via.str.ptr[i] - '0';
        valid = digit >= 0 && digit <= 9;
        *to = *to * 10 + digit;
    }
    return (valid && *to > 0) || wrong(self, "must be a job id: decimal digits, as text");
}

static bool get_number(decoder *self, const msgpack_object *from, double *to) {
    switch (from->type) {
    case MSGPACK_OBJECT_POSITIVE_INTEGER: *to = (double)from->via.u64; return true;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER: *to = (double)from->via.i64; return true;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64: *to = from->via.f64; return isfinite(*to) || wrong(self, "must be finite");
    default: return wrong(self, "must be a number");
    }
}

static bool get_word(decoder *self, const msgpack_object *from, const char *const *words, int *to) {
    for (*to = 0; from->type == MSGPACK_OBJECT_STR && words[*to]; ++*to)
        if (spells(words[*to], strlen(words[*to]), from->via.str.ptr, from->via.str.size)) return true;
    g_autofree char *known = g_strjoinv(", ", (char **)words);
    return wrong(self, berth_format(self->arena, "must be one of %s", known));
}

static bool get_amounts(decoder *self, const msgpack_object *from, berth_amounts *to) {
    if (from->type != MSGPACK_OBJECT_MAP) return wrong(self, "must be a map");
    to->count = from->via.map.size;
    to->items = berth_alloc(self->arena, to->count * sizeof *to->items);
    for (uint32_t i = 0; i < to->count; i++) {
        const msgpack_object_kv *pair = &from->via.map.ptr[i];
        if (!get_text(self, &pair->key, false, &to->items[i].name)) return within(self, "(key)");
        if (!get_integer(self, &pair->val, false, &to->items[i].value)) return within(self, to->items[i].name);
    }
    return true;
}

static bool get_labels(decoder *self, const msgpack_object *from, berth_labels *to) {
    if (from->type != MSGPACK_OBJECT_MAP) return wrong(self, "must be a map");
    to->count = from->via.map.size;
    to->items = berth_alloc(self->arena, to->count * sizeof *to->items);
    for (uint32_t i = 0; i < to->count; i++) {
        const msgpack_object_kv *pair = &from->via.map.ptr[i];
        if (!get_text(self, &pair->key, false, &to->items[i].name)) return within(self, "(key)");
        if (!get_text(self, &pair->val, false, &to->items[i].value)) return within(self, to->items[i].name);
    }
    return true;
}

static bool get_struct(decoder *self, const msgpack_object *from, const codec_type *type, void **to);

static bool get_event(decoder *self, const msgpack_object *from, berth_event *to) {
    const msgpack_object *pair = from->via.array.ptr;
    if (from->type != MSGPACK_OBJECT_ARRAY || from->via.array.size != 2 || pair[0].type != MSGPACK_OBJECT_STR)
        return wrong(self, "must be a topic and a body");
    const msgpack_object_str *name = &pair[0].via.str;
    if (!self->topic ||
        !spells(codec_topics[self->topic].name, codec_topics[self->topic].length, name->ptr, name->size)) {
        self->topic = codec_find_topic(name->ptr, name->size);
        if (!codec_is_event(self->topic)) return wrong(self, "is not a known event");
    }
    to->topic = self->topic;
    return get_struct(self, &pair[1], codec_topics[to->topic].type, &to->body);
}

__attribute__((always_inline)) static inline bool get_value(decoder *self, const msgpack_object *from,
                                                            const codec_field *field, void *to) {
    switch (field->kind) {
    case CODEC_TEXT: return get_text(self, from, false, to);
    case CODEC_BYTES: return get_text(self, from, true, to);
    case CODEC_INTEGER: return get_integer(self, from, true, to);
    case CODEC_NATURAL: return get_integer(self, from, false, to);
    case CODEC_OPTIONAL:
        ((berth_optional *)to)->set = true;
        return get_integer(self, from, true, &((berth_optional *)to)->value);
    case CODEC_ID: return get_id(self, from, to);
    case CODEC_BOOLEAN:
        if (from->type != MSGPACK_OBJECT_BOOLEAN) return wrong(self, "must be true or false");
        *(bool *)to = from->via.boolean;
        return true;
    case CODEC_NUMBER: return get_number(self, from, to);
    case CODEC_ENUM: return get_word(self, from, field->words, to);
    case CODEC_AMOUNTS: return get_amounts(self, from, to);
    case CODEC_LABELS: return get_labels(self, from, to);
    case CODEC_STRUCT: return get_struct(self, from, field->type, to);
    default: return get_event(self, from, to);
    }
}

static bool get_list(decoder *self, const msgpack_object *from, const codec_field *field, any_list *to) {
    if (from->type != MSGPACK_OBJECT_ARRAY) return wrong(self, "must be a list");
    size_t size = codec_item_size(field);
    to->count = from->via.array.size;
    to->items = berth_alloc(self->arena, to->count * size);
    for (uint32_t i = 0; i < to->count; i++)
        if (!get_value(self, &from->via.array.ptr[i], field, to->items + i * size))
            return within(self, berth_format(self->arena, "[%u]", i));
    return true;
}

/* Fields usually come in the schema's order, so the search starts after the previous one. */
static int find_field(const codec_type *type, uint32_t start, const msgpack_object *key) {
    if (key->type != MSGPACK_OBJECT_STR) return -1;
    for (uint32_t tried = 0, i = start; tried < type->count; tried++, i++) {
        if (i == type->count) i = 0;
        if (spells(type->fields[i].name, type->fields[i].length, key->via.str.ptr, key->via.str.size)) return (int)i;
    }
    return -1;
}

static bool get_struct(decoder *self, const msgpack_object *from, const codec_type *type, void **to) {
    if (from->type != MSGPACK_OBJECT_MAP) return wrong(self, "must be a map");
    if (!self->structs--)
        return wrong(self, berth_format(self->arena, "is past the limit of %d maps in one request", CODEC_MAX_MAPS));
    char *value = *to = berth_alloc(self->arena, type->size);
    uint64_t seen = 0;
    for (uint32_t i = 0, next = 0; i < from->via.map.size; i++) {
        const msgpack_object_kv *pair = &from->via.map.ptr[i];
        int index = find_field(type, next, &pair->key);
        if (index < 0 || pair->val.type == MSGPACK_OBJECT_NIL) continue;
        const codec_field *field = &type->fields[index];
        void *at = value + field->offset;
        bool read = seen >> index & 1 ? wrong(self, "is given twice")
                    : field->is_list  ? get_list(self, &pair->val, field, at)
                                      : get_value(self, &pair->val, field, at);
        if (!read) return within(self, field->name);
        seen |= UINT64_C(1) << index;
        next = (uint32_t)index + 1;
    }
    uint64_t missing = type->required & ~seen;
    return !missing || wrong(self, "is required") || within(self, type->fields[__builtin_ctzll(missing)].name);
}

static void *decode(msgpack_zone *zone, decoder *self, const codec_type *type, const void *data, size_t size) {
    msgpack_object tree;
    size_t offset = 0;
    void *value = NULL;
    switch (msgpack_unpack(data, size, &offset, zone, &tree)) {
    case MSGPACK_UNPACK_SUCCESS:
        if (get_struct(self, &tree, type, &value)) return value;
        break;
    case MSGPACK_UNPACK_EXTRA_BYTES: wrong(self, "has bytes after its MessagePack value"); break;
    case MSGPACK_UNPACK_CONTINUE: wrong(self, "is not complete MessagePack"); break;
    case MSGPACK_UNPACK_NOMEM_ERROR: wrong(self, "is MessagePack that is nested too deep or too large"); break;
    default: wrong(self, "is not valid MessagePack");
    }
    berth_fail(self->err, "%s %s", self->path->len ? self->path->str : "the body", self->err->message);
    g_string_free(self->path, TRUE);
    return NULL;
}

void *codec_decode(berth_arena *arena, const codec_type *type, const void *data, size_t size, berth_error *err) {
    return decode(&arena->zone, &(decoder){.arena = arena, .err = err, .structs = SIZE_MAX}, type, data, size);
}

void *codec_decode_request(berth_arena *arena, const codec_type *type, const void *data, size_t size,
                           berth_error *err) {
    return decode(&arena->zone, &(decoder){.arena = arena, .err = err, .structs = CODEC_MAX_MAPS}, type, data, size);
}

void *codec_copy(berth_arena *arena, const codec_type *type, const void *value) {
    g_autoptr(GString) bytes = g_string_sized_new(512);
    berth_arena *passing = berth_arena_new();
    berth_error err;
    codec_encode(bytes, type, value, CODEC_SPARSE);
    void *copy = decode(&passing->zone, &(decoder){.arena = arena, .err = &err, .structs = SIZE_MAX}, type, bytes->str,
                        bytes->len);
    if (!copy) g_error("cannot copy a message that breaks its schema: %s", err.message);
    berth_arena_free(passing);
    return copy;
}

berth_topic codec_find_topic(const char *name, size_t length) {
    for (int topic = 1; topic < CODEC_TOPICS; topic++)
        if (spells(codec_topics[topic].name, codec_topics[topic].length, name, length)) return (berth_topic)topic;
    return BERTH_NO_TOPIC;
}

bool codec_is_event(berth_topic topic) { return topic && !strncmp(codec_topics[topic].name, "event.", 6); }

bool codec_is_round(berth_topic topic) { return topic && !strncmp(codec_topics[topic].name, "round.", 6); }

int codec_find_word(const char *const *words, const char *word) {
    for (int i = 0; words[i]; i++)
        if (g_str_equal(words[i], word)) return i;
    return -1;
}
