/* Builds trees from libyaml's events, and stops at the first that passes a limit. An alias shares the tree that it
 * names and is charged for its full size, so whatever walks the result does bounded work. */
#include "formats/tree/tree.h"

#include "formats/tree/yaml_events.h"

#include <string.h>

enum {
    MAX_FILE_MIB = 128,
    MAX_TEXT_MIB = 4,
    MAX_TAG = 1024,       /* bytes; a directive can make a long one of a few letters */
    MAX_VALUES = 4000000, /* of a file, not counting keys */
    MAX_KEYS = 10000,     /* of a map */
    MAX_ANCHORS = 500000, /* of a document */
    MAX_ALIASED_MIB = 256,
    DATUM_BYTES = 64, /* what a key or a value counts for when it is aliased, beside its text */
};

typedef struct {
    datum value;
    size_t size;
    int height;
} anchor;

typedef struct {
    reader *r;
    yaml_events events;
    berth_arena *arena;  /* of the current document */
    GHashTable *anchors; /* of the current document */
    uint32_t anchored;   /* how many that has defined, some perhaps under one name */
    GPtrArray *children; /* of the collections being built, the innermost last */
    uint32_t values;
    size_t size;    /* of all so far, with aliases expanded */
    size_t aliased; /* what aliases have added to that */
    int deepest;    /* within the value being built */
} builder;

#define fail_here(b, ...) datum_fail((b)->r, &(b)->events.place, __VA_ARGS__)

static const char *keep_text(builder *b, const yaml_char_t *text, size_t length) {
    if (length > (size_t)MAX_TEXT_MIB << 20) fail_here(b, "a value is longer than the limit of %d MiB", MAX_TEXT_MIB);
    if (memchr(text, '\0', length)) fail_here(b, "a value holds a NUL");
    if (!length || b->r->failed) return "";
    b->size += length;
    return memcpy(berth_alloc(b->arena, length + 1), text, length);
}

static void reach(builder *b, int depth) {
    b->deepest = MAX(b->deepest, depth);
    if (depth > DATUM_MAX_DEPTH) fail_here(b, "nested more than %d levels deep", DATUM_MAX_DEPTH);
}

/* A tag of a type other than text undoes the quotes, as in !!int "3", and so does "!", as PyYAML writes it. */
static bool is_plain(const yaml_event_t *event) {
    const char *tag = (const char *)event->data.scalar.tag;
    return event->data.scalar.plain_implicit ||
           (tag &&
            g_strv_contains(
                WORDS(YAML_NULL_TAG, YAML_BOOL_TAG, YAML_INT_TAG, YAML_FLOAT_TAG, "tag:yaml.org,2002:merge"), tag));
}

static void fill_scalar(builder *b, datum *value, const yaml_event_t *event) {
    const char *text = keep_text(b, event->data.scalar.value, event->data.scalar.length);
    const bool plain = is_plain(event);
    if (plain && g_strv_contains(WORDS("", "~", "null", "Null", "NULL"), text)) return;
    value->kind = DATUM_SCALAR;
    value->text = text;
    value->plain = plain;
    value->literal = event->data.scalar.style == YAML_LITERAL_SCALAR_STYLE;
}

static void fill_alias(builder *b, datum *value, const char *name, int depth) {
    const anchor *named = g_hash_table_lookup(b->anchors, name);
    if (!named) {
        datum_fail(b->r, value, "alias *%.64s names no complete anchor before it", name);
        return;
    }
    const datum place = *value;
    *value = named->value;
    value->line = place.line;
    value->key = place.key;
    b->size += named->size;
    b->aliased += named->size;
    if (b->aliased > (size_t)MAX_ALIASED_MIB << 20)
        datum_fail(b->r, value, "aliases expand to more than the limit of %d MiB", MAX_ALIASED_MIB);
    reach(b, depth + named->height);
}

static void build(builder *b, datum *value, const yaml_event_t *event, int depth);

/* Builds what comes next in a collection. False at its end. */
static bool build_next(builder *b, datum *value, int depth) {
    yaml_event_t event;
    if (!yaml_events_next(&b->events, &event)) return false;
    const bool ends = event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT;
    if (!ends) build(b, value, &event, depth);
    yaml_event_delete(&event);
    return !ends;
}

/* The same, for a value that is to last. NULL at the end. */
static datum *next_value(builder *b, const char *key, int depth) {
    datum value = {.key = key};
    if (!build_next(b, &value, depth)) return NULL;
    if (++b->values > MAX_VALUES) fail_here(b, "more than the limit of %d values; split the file", MAX_VALUES);
    return memcpy(berth_alloc(b->arena, sizeof value), &value, sizeof value);
}

/* Takes the children from `first` on. A list that grew in the arena would leave three times its size there. */
static void take_children(builder *b, datum *parent, guint first) {
    const guint count = b->children->len - first;
    parent->children = (datum_list){berth_alloc(b->arena, count * sizeof(void *)), count, 0};
    for (guint i = 0; i < count; i++) parent->children.items[i] = b->children->pdata[first + i];
    g_ptr_array_set_size(b->children, (gint)first);
}

static void fill_list(builder *b, datum *list, int depth) {
    const guint first = b->children->len;
    list->kind = DATUM_LIST;
    for (datum *item; (item = next_value(b, list->key, depth + 1));) g_ptr_array_add(b->children, item);
    take_children(b, list, first);
}

static bool add_key(builder *b, GHashTable *keys, const char *key) {
    const bool added = g_hash_table_add(keys, (char *)key);
    if (g_hash_table_size(keys) > MAX_KEYS) fail_here(b, "more than the limit of %d keys in one map", MAX_KEYS);
    return added;
}

/* A map's own keys win over merged ones, and an earlier merged map over a later one. */
static void merge(builder *b, const datum *merged, GHashTable *keys) {
    datum_list sources = merged->kind == DATUM_LIST ? merged->children : (datum_list){&merged, 1, 0};
    DATUM_EACH(b->r, source, sources) {
        DATUM_EACH(b->r, entry, datum_entries(b->r, source)) {
            if (add_key(b, keys, entry->key)) g_ptr_array_add(b->children, (datum *)entry);
        }
    }
}

static void fill_map(builder *b, datum *map, int depth) {
    const guint first = b->children->len;
    map->kind = DATUM_MAP;
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    const datum *merged = NULL;
    for (datum key = {0}; build_next(b, &key, depth + 1); key = (datum){0}) {
        if (key.kind != DATUM_SCALAR)
            datum_fail(b->r, &key, "a key must be text (is this a template that is not filled in?)");
        else if (!add_key(b, keys, key.text))
            datum_fail(b->r, &key, "duplicate key \"%.64s\" (is a \"---\" or a \"-\" missing?)", key.text);
        datum *value = next_value(b, key.text, depth + 1);
        if (!value) break;
        value->line = key.line;
        if (key.plain && g_str_equal(key.text, "<<"))
            merged = value;
        else
            g_ptr_array_add(b->children, value);
    }
    if (merged) merge(b, merged, keys);
    take_children(b, map, first);
}

static void add_anchor(builder *b, const yaml_char_t *name, anchor named) {
    if (++b->anchored > MAX_ANCHORS) fail_here(b, "more than the limit of %d anchors in one document", MAX_ANCHORS);
    g_hash_table_insert(b->anchors, (char *)keep_text(b, name, strlen((const char *)name)),
                        memcpy(berth_alloc(b->arena, sizeof named), &named, sizeof named));
}

static void check_tag(builder *b, const yaml_char_t *tag) {
    if (tag && strlen((const char *)tag) > MAX_TAG) fail_here(b, "a tag is longer than the limit of %d bytes", MAX_TAG);
}

static void build(builder *b, datum *value, const yaml_event_t *event, int depth) {
    value->line = b->events.place.line;
    size_t size_before = b->size;
    int deepest_before = b->deepest;
    b->size += DATUM_BYTES;
    b->deepest = 0;
    reach(b, depth);
    const yaml_char_t *name = NULL;
    if (event->type == YAML_ALIAS_EVENT) {
        fill_alias(b, value, (const char *)event->data.alias.anchor, depth);
    } else if (event->type == YAML_SCALAR_EVENT) {
        name = event->data.scalar.anchor;
        check_tag(b, event->data.scalar.tag);
        fill_scalar(b, value, event);
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        name = event->data.sequence_start.anchor;
        check_tag(b, event->data.sequence_start.tag);
        fill_list(b, value, depth);
    } else {
        name = event->data.mapping_start.anchor;
        check_tag(b, event->data.mapping_start.tag);
        fill_map(b, value, depth);
    }
    if (name) add_anchor(b, name, (anchor){*value, b->size - size_before, b->deepest - depth});
    b->deepest = MAX(b->deepest, deepest_before);
}

/* Passes over the next event, and tells whether it was of that type. */
static bool pass(builder *b, yaml_event_type_t type) {
    yaml_event_t event;
    if (!yaml_events_next(&b->events, &event)) return false;
    const bool matches = event.type == type;
    yaml_event_delete(&event);
    return matches;
}

static void read_documents(builder *b, void (*visit)(reader *r, const datum *document)) {
    bool empty = true;
    pass(b, YAML_STREAM_START_EVENT);
    while (pass(b, YAML_DOCUMENT_START_EVENT)) {
        const datum *document = next_value(b, NULL, 1);
        if (pass(b, YAML_DOCUMENT_END_EVENT) && document->kind != DATUM_NULL) {
            visit(b->r, document);
            empty = false;
        }
        g_hash_table_remove_all(b->anchors);
        b->anchored = 0;
        berth_arena_clear(b->arena);
    }
    if (empty) datum_warn(b->r, NULL, "the file is empty");
}

void yaml_read_text(reader *r, const char *text, void (*visit)(reader *r, const datum *document)) {
    if (strlen(text) > (size_t)MAX_FILE_MIB << 20)
        datum_fail(r, &(datum){.line = 1}, "larger than the limit of %d MiB", MAX_FILE_MIB);
    g_autoptr(GHashTable) anchors = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    builder b = {.r = r, .arena = berth_arena_new(), .anchors = anchors, .children = children};
    yaml_events_open(&b.events, r, text);
    read_documents(&b, visit);
    yaml_events_close(&b.events);
    berth_arena_free(b.arena);
}

/* Messages give the line in the outer file where there is one, and else that of the value and the one within it. */
void yaml_read_within(reader *r, const datum *value, void (*visit)(reader *r, const datum *document)) {
    reader inner = *r;
    if (!value->literal) inner.file = berth_format(r->arena, "%s: %.64s", datum_source(r, value), value->key);
    g_autofree char *above = g_strnfill(value->literal ? value->line : 0, '\n');
    g_autofree char *text = g_strconcat(above, datum_text(r, value, ""), NULL);
    if (!r->failed) yaml_read_text(&inner, text, visit);
    r->failed |= inner.failed;
}

void yaml_read(reader *r, const char *path, void (*visit)(reader *r, const datum *document)) {
    g_autofree char *text = text_file_read(path, MAX_FILE_MIB, r->err);
    r->failed |= !text;
    if (text) yaml_read_text(r, text, visit);
}
