/* MessagePack to structs. Nothing here trusts its input: every value is checked against the schema's tables. */
#include "base/arena.h"
#include "schemas/codec/codec.h"
#include "schemas/codec/tokens.h"

#include <math.h>

typedef struct {
    tokens input;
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

static inline token next(decoder *self) { return tokens_read(&self->input); }

/* Each of the following takes a value's first token, which must be the last that was read. */

static inline bool is_text(const decoder *self, token from, const char *text, size_t length) {
    return from.kind == TOKEN_TEXT && spells(text, length, tokens_bytes(&self->input, from), from.value);
}

static bool get_text(decoder *self, token from, bool any_bytes, const char **to) {
    if (from.kind != TOKEN_TEXT && !(any_bytes && from.kind == TOKEN_BYTES)) return wrong(self, "must be text");
    const char *bytes = tokens_bytes(&self->input, from);
    char *text = msgpack_zone_malloc(&self->arena->zone, from.value + 1);
    if (!text) return wrong(self, "is too large");
    unsigned char bits = 0;
    for (size_t i = 0; i < from.value; i++) {
        if (!bytes[i]) return wrong(self, "must not contain a NUL byte");
        text[i] = bytes[i];
        bits |= (unsigned char)bytes[i];
    }
    text[from.value] = '\0';
    *to = text;
    return any_bytes || bits < 0x80 || g_utf8_validate_len(text, from.value, NULL) || wrong(self, "must be UTF-8");
}

static inline bool get_integer(decoder *self, token from, bool may_be_negative, int64_t *to) {
    if (from.kind == TOKEN_NATURAL) {
        if (from.value > INT64_MAX) return wrong(self, "is too large: it overflows a signed 64-bit integer");
    } else if (from.kind != TOKEN_NEGATIVE) {
        return wrong(self, "must be an integer");
    } else if (!may_be_negative) {
        return wrong(self, "must not be negative");
    }
    *to = (int64_t)from.value;
    return true;
}

static bool get_id(decoder *self, token from, berth_job_id *to) {
    bool valid = from.kind == TOKEN_TEXT && from.value <= 18;
    berth_job_id id = 0;
    for (size_t i = 0; valid && i < from.value; i++) {
        int digit = tokens_bytes(&self->input, from)[i] - '0';
        valid = digit >= 0 && digit <= 9;
        id = id * 10 + digit;
    }
    *to = id;
    return (valid && id > 0) || wrong(self, "must be a job id: decimal digits, as text");
}

static bool get_number(decoder *self, token from, double *to) {
    switch (from.kind) {
    case TOKEN_NATURAL: *to = (double)from.value; return true;
    case TOKEN_NEGATIVE: *to = (double)(int64_t)from.value; return true;
    case TOKEN_FLOAT: memcpy(to, &from.value, sizeof *to); return isfinite(*to) || wrong(self, "must be finite");
    default: return wrong(self, "must be a number");
    }
}

static bool get_word(decoder *self, token from, const char *const *words, int *to) {
    for (*to = 0; words[*to]; ++*to)
        if (is_text(self, from, words[*to], strlen(words[*to]))) return true;
    g_autofree char *known = g_strjoinv(", ", (char **)words);
    return wrong(self, berth_format(self->arena, "must be one of %s", known));
}

static bool get_amounts(decoder *self, token from, berth_amounts *to) {
    if (from.kind != TOKEN_MAP) return wrong(self, "must be a map");
    to->count = (uint32_t)from.value;
    to->items = berth_alloc(self->arena, to->count * sizeof *to->items);
    for (uint32_t i = 0; i < to->count; i++) {
        if (!get_text(self, next(self), false, &to->items[i].name)) return within(self, "(key)");
        if (!get_integer(self, next(self), false, &to->items[i].value)) return within(self, to->items[i].name);
    }
    return true;
}

static bool get_labels(decoder *self, token from, berth_labels *to) {
    if (from.kind != TOKEN_MAP) return wrong(self, "must be a map");
    to->count = (uint32_t)from.value;
    to->items = berth_alloc(self->arena, to->count * sizeof *to->items);
    for (uint32_t i = 0; i < to->count; i++) {
        if (!get_text(self, next(self), false, &to->items[i].name)) return within(self, "(key)");
        if (!get_text(self, next(self), false, &to->items[i].value)) return within(self, to->items[i].name);
    }
    return true;
}

static bool get_struct(decoder *self, token from, const codec_type *type, void **to);

static bool get_event(decoder *self, token from, berth_event *to) {
    const token name = from.kind == TOKEN_LIST && from.value == 2 ? next(self) : (token){0};
    if (name.kind != TOKEN_TEXT) return wrong(self, "must be a topic and a body");
    if (!self->topic || !is_text(self, name, codec_topics[self->topic].name, codec_topics[self->topic].length)) {
        self->topic = codec_find_topic(tokens_bytes(&self->input, name), name.value);
        if (!codec_is_event(self->topic)) return wrong(self, "is not a known event");
    }
    to->topic = self->topic;
    return get_struct(self, next(self), codec_topics[to->topic].type, &to->body);
}

__attribute__((always_inline)) static inline bool get_value(decoder *self, token from, const codec_field *field,
                                                            void *to) {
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
        if (from.kind != TOKEN_BOOLEAN) return wrong(self, "must be true or false");
        *(bool *)to = from.value;
        return true;
    case CODEC_NUMBER: return get_number(self, from, to);
    case CODEC_ENUM: return get_word(self, from, field->words, to);
    case CODEC_AMOUNTS: return get_amounts(self, from, to);
    case CODEC_LABELS: return get_labels(self, from, to);
    case CODEC_STRUCT: return get_struct(self, from, field->type, to);
    default: return get_event(self, from, to);
    }
}

static bool get_list(decoder *self, token from, const codec_field *field, any_list *to) {
    if (from.kind != TOKEN_LIST) return wrong(self, "must be a list");
    size_t size = codec_item_size(field);
    to->count = (uint32_t)from.value;
    to->items = berth_alloc(self->arena, to->count * size);
    for (uint32_t i = 0; i < to->count; i++)
        if (!get_value(self, next(self), field, to->items + i * size))
            return within(self, berth_format(self->arena, "[%u]", i));
    return true;
}

/* Fields usually come in the schema's order, so the search starts after the previous one. */
static inline int find_field(const decoder *self, const codec_type *type, uint32_t start, token key) {
    for (uint32_t i = start; i < type->count; i++)
        if (is_text(self, key, type->fields[i].name, type->fields[i].length)) return (int)i;
    for (uint32_t i = 0; i < start; i++)
        if (is_text(self, key, type->fields[i].name, type->fields[i].length)) return (int)i;
    return -1;
}

static bool skip_field(decoder *self, token key) {
    const char *fault = tokens_skip(&self->input, key);
    if (!fault) fault = tokens_skip(&self->input, next(self));
    return !fault || wrong(self, fault);
}

static bool get_struct(decoder *self, token from, const codec_type *type, void **to) {
    if (from.kind != TOKEN_MAP) return wrong(self, "must be a map");
    if (!self->structs--)
        return wrong(self, berth_format(self->arena, "is past the limit of %d maps in one request", CODEC_MAX_MAPS));
    char *value = *to = berth_alloc(self->arena, type->size);
    uint64_t seen = 0;
    for (uint32_t i = 0, start = 0; i < from.value; i++) {
        const token key = next(self);
        const int index = find_field(self, type, start, key);
        if (index < 0 && !skip_field(self, key)) return false;
        const token given = index < 0 ? (token){TOKEN_NIL, 0} : next(self);
        if (given.kind == TOKEN_NIL) continue;
        const codec_field *field = &type->fields[index];
        void *at = value + field->offset;
        bool read = seen >> index & 1 ? wrong(self, "is given twice")
                    : field->is_list  ? get_list(self, given, field, at)
                                      : get_value(self, given, field, at);
        if (!read) return within(self, field->name);
        seen |= UINT64_C(1) << index;
        start = (uint32_t)index + 1;
    }
    uint64_t missing = type->required & ~seen;
    return !missing || wrong(self, "is required") || within(self, type->fields[__builtin_ctzll(missing)].name);
}

/* What keeps the input from being one MessagePack value, or NULL. That explains more than a field's fault does. */
static const char *find_malformation(tokens input) {
    const char *fault = tokens_skip(&input, tokens_read(&input));
    return fault || input.at == input.end ? fault : "has bytes after its MessagePack value";
}

static void *decode(berth_arena *arena, const codec_type *type, const uint8_t *data, size_t size, size_t structs,
                    berth_error *err) {
    const tokens input = {data, size ? data + size : data};
    decoder self = {.input = input, .arena = arena, .err = err, .structs = structs};
    void *value = NULL;
    if (get_struct(&self, next(&self), type, &value) && self.input.at == input.end) return value;
    g_autoptr(GString) path = self.path;
    const char *malformation = find_malformation(input);
    berth_fail(err, "%s %s", !malformation && path && path->len ? path->str : "the body",
               malformation ? malformation : err->message);
    return NULL;
}

void *codec_decode(berth_arena *arena, const codec_type *type, const void *data, size_t size, berth_error *err) {
    return decode(arena, type, data, size, SIZE_MAX, err);
}

void *codec_decode_request(berth_arena *arena, const codec_type *type, const void *data, size_t size,
                           berth_error *err) {
    return decode(arena, type, data, size, CODEC_MAX_MAPS, err);
}

void *codec_copy(berth_arena *arena, const codec_type *type, const void *value) {
    g_autoptr(GString) bytes = g_string_sized_new(511);
    berth_error err;
    codec_encode(bytes, type, value, CODEC_SPARSE);
    void *copy = codec_decode(arena, type, bytes->str, bytes->len, &err);
    if (!copy) g_error("cannot copy a message that breaks its schema: %s", err.message);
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
