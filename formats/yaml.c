/* Builds trees from libfyaml's events. Its own documents are not used, because they copy what an alias names without
 * limit and search lists to find keys. Here an alias shares the tree that it names and is charged for its full size,
 * so whatever walks the result does bounded work. */
#include "formats/yaml.h"

#include "formats/text_file.h"

#include <libfyaml.h>
#include <string.h>

enum {
    MAX_FILE_MIB = 128,
    MAX_DOCUMENT_MIB = 512,
    MAX_ALIASED_MIB = 256,
    MAX_LOOKAHEAD_MIB = 4,
    PIECE_BYTES = 1 << 16,
    RUNAWAY_DEPTH = 10000,
    NODE_BYTES = 64, /* what a value counts for, beside its text */
};

typedef struct {
    node value;
    size_t size;
    int height;
} anchor;

typedef struct {
    reader *r;
    const char *text;
    size_t length, fed; /* of the text, and how much of it the parser has had */
    size_t lookahead;   /* how much of that came since its last event */
    struct fy_parser *parser;
    struct fy_diag *diagnostics;
    berth_arena *arena;  /* of the current document */
    GHashTable *anchors; /* of the current document */
    size_t size;         /* of the current document, with aliases expanded */
    size_t aliased;      /* what aliases have added to the whole file */
    int deepest;         /* within the value being built */
    node place;          /* the line last seen */
} builder;

/* libfyaml holds every token of what might turn out to be a key, at 80 times the size of its text. So it gets the text
 * in pieces, and no more once it has taken too much without giving an event. */
static ssize_t feed(void *context, void *buffer, size_t room) {
    builder *b = context;
    if (b->lookahead > (size_t)MAX_LOOKAHEAD_MIB << 20)
        node_fail(b->r, &b->place, "the next value is longer than the limit of %d MiB", MAX_LOOKAHEAD_MIB);
    if (b->r->failed) return 0;
    const size_t size = MIN(MIN(room, PIECE_BYTES), b->length - b->fed);
    memcpy(buffer, b->text + b->fed, size);
    b->fed += size;
    b->lookahead += size;
    return (ssize_t)size;
}

/* A no-break space, as pasted from a page, looks like a space and is none. */
static const char *syntax_hint(const builder *b) {
    const char *line = b->text;
    for (uint32_t number = 1; *line && number < b->place.line; line++) number += *line == '\n';
    const char *found = g_strstr_len(line, (gssize)strcspn(line, "\n"), "\xc2\xa0");
    return found ? "; replace the no-break space (U+00A0) in this line with a space" : "";
}

static void fail_syntax(builder *b) {
    void *cursor = NULL;
    const struct fy_diag_error *error = fy_diag_errors_iterate(b->diagnostics, &cursor);
    if (error && error->line > 0) b->place.line = (uint32_t)error->line;
    node_fail(b->r, &b->place, "not valid YAML or JSON: %s%s", error ? error->msg : "it ends too early",
              syntax_hint(b));
}

/* NULL once the reader has failed. */
static struct fy_event *next_event(builder *b) {
    if (b->r->failed) return NULL;
    struct fy_event *event = fy_parser_parse(b->parser);
    b->lookahead = 0;
    if (!event) fail_syntax(b);
    const struct fy_mark *mark = event ? fy_event_start_mark(event) : NULL;
    if (mark) b->place.line = (uint32_t)mark->line + 1;
    return event;
}

static const char *token_text(builder *b, struct fy_token *token) {
    size_t length = 0;
    const char *text = token ? fy_token_get_text(token, &length) : NULL;
    if (!text || !length) return "";
    if (!g_utf8_validate_len(text, length, NULL))
        node_fail(b->r, &b->place, "a value holds a NUL or an invalid character");
    b->size += length;
    return memcpy(berth_alloc(b->arena, length + 1), text, length);
}

static void reach(builder *b, int depth) {
    b->deepest = MAX(b->deepest, depth);
    if (depth > NODE_MAX_DEPTH) node_fail(b->r, &b->place, "nested more than %d levels deep", NODE_MAX_DEPTH);
    if (b->size > (size_t)MAX_DOCUMENT_MIB << 20)
        node_fail(b->r, &b->place, "the document has too many values; split it with \"---\"");
}

static void fill_scalar(builder *b, node *value, struct fy_event *event) {
    struct fy_token *token = event->scalar.value;
    const char *text = token_text(b, token);
    bool plain = !token || (fy_token_scalar_style(token) == FYSS_PLAIN && !event->scalar.tag);
    if (plain && g_strv_contains(WORDS("", "~", "null", "Null", "NULL"), text)) return;
    value->kind = NODE_SCALAR;
    value->text = text;
    value->plain = plain;
}

static void fill_alias(builder *b, node *value, struct fy_event *event, int depth) {
    const char *name = token_text(b, event->alias.anchor);
    const anchor *named = g_hash_table_lookup(b->anchors, name);
    if (!named) {
        node_fail(b->r, value, "alias *%.64s names no complete anchor before it", name);
        return;
    }
    const node place = *value;
    *value = named->value;
    value->line = place.line;
    value->key = place.key;
    b->size += named->size;
    b->aliased += named->size;
    if (b->aliased > (size_t)MAX_ALIASED_MIB << 20)
        node_fail(b->r, value, "aliases expand to more than the limit of %d MiB", MAX_ALIASED_MIB);
    reach(b, depth + named->height);
}

static node *build(builder *b, struct fy_event *event, const char *key, int depth);

/* The next value of a collection, or NULL at its end. */
static node *build_next(builder *b, const char *key, int depth) {
    struct fy_event *event = next_event(b);
    if (!event) return NULL;
    bool ends = event->type == FYET_SEQUENCE_END || event->type == FYET_MAPPING_END;
    node *value = ends ? NULL : build(b, event, key, depth);
    fy_parser_event_free(b->parser, event);
    return value;
}

static void fill_list(builder *b, node *list, int depth) {
    list->kind = NODE_LIST;
    for (const node *item; (item = build_next(b, list->key, depth + 1));) BERTH_PUSH(b->arena, list->children, item);
}

/* A map's own keys win over merged ones, and an earlier merged map over a later one. */
static void merge(builder *b, node *map, const node *merged, GHashTable *keys) {
    nodes sources = merged->kind == NODE_LIST ? merged->children : (nodes){&merged, 1, 0};
    NODE_EACH(b->r, source, sources) {
        NODE_EACH(b->r, entry, node_entries(b->r, source)) {
            if (g_hash_table_add(keys, (char *)entry->key)) BERTH_PUSH(b->arena, map->children, entry);
        }
    }
}

static void fill_map(builder *b, node *map, int depth) {
    map->kind = NODE_MAP;
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    const node *merged = NULL;
    for (const node *key; (key = build_next(b, NULL, depth + 1));) {
        if (key->kind != NODE_SCALAR)
            node_fail(b->r, key, "a key must be text (is this a template that is not filled in?)");
        else if (!g_hash_table_add(keys, (char *)key->text))
            node_fail(b->r, key, "duplicate key \"%.64s\" (is a \"---\" or a \"-\" missing?)", key->text);
        node *value = build_next(b, key->text, depth + 1);
        if (!value) return;
        value->line = key->line;
        if (g_strcmp0(key->text, "<<") == 0)
            merged = value;
        else
            BERTH_PUSH(b->arena, map->children, value);
    }
    if (merged) merge(b, map, merged, keys);
}

static node *build(builder *b, struct fy_event *event, const char *key, int depth) {
    node *value = berth_alloc(b->arena, sizeof *value);
    *value = (node){.line = b->place.line, .key = key};
    size_t size_before = b->size;
    int deepest_before = b->deepest;
    b->size += NODE_BYTES;
    b->deepest = 0;
    reach(b, depth);
    switch (event->type) {
    case FYET_ALIAS: fill_alias(b, value, event, depth); break;
    case FYET_SCALAR: fill_scalar(b, value, event); break;
    case FYET_SEQUENCE_START: fill_list(b, value, depth); break;
    case FYET_MAPPING_START: fill_map(b, value, depth); break;
    default: fail_syntax(b);
    }
    struct fy_token *name = event->type == FYET_ALIAS ? NULL : fy_event_get_anchor_token(event);
    if (name) {
        anchor *named = berth_alloc(b->arena, sizeof *named);
        *named = (anchor){*value, b->size - size_before, b->deepest - depth};
        g_hash_table_insert(b->anchors, (char *)token_text(b, name), named);
    }
    b->deepest = MAX(b->deepest, deepest_before);
    return value;
}

static void read_documents(builder *b, void (*visit)(reader *r, const node *document)) {
    bool empty = true;
    for (struct fy_event *event; (event = next_event(b));) {
        enum fy_event_type type = event->type;
        fy_parser_event_free(b->parser, event);
        if (type == FYET_STREAM_END) break;
        if (type != FYET_DOCUMENT_START) continue;
        const node *document = build_next(b, NULL, 1);
        if (document && !b->r->failed && document->kind != NODE_NULL) {
            visit(b->r, document);
            empty = false;
        }
        g_hash_table_remove_all(b->anchors);
        berth_arena_clear(b->arena);
        b->size = 0;
    }
    if (empty) node_warn(b->r, NULL, "the file is empty");
}

/* libfyaml scans to the end of a run of opening brackets before it gives an event, so an absurd run is refused here.
 * The count knows nothing of comments and plain text, hence the margin and the fresh start on most lines. */
static void refuse_runaway_nesting(reader *r, const char *text) {
    node place = {.line = 1};
    int depth = 0;
    bool quoted = false;
    for (const char *at = text; *at && depth <= RUNAWAY_DEPTH; at++) {
        if (*at == '\n') {
            place.line++;
            quoted = false;
            if (depth && at[-1] != '[' && at[-1] != '{') depth = 0;
        } else if (quoted && *at == '\\' && at[1] && at[1] != '\n') {
            at++;
        } else if (*at == '"') {
            quoted = !quoted;
        } else if (!quoted) {
            depth += (*at == '[' || *at == '{') - (depth && (*at == ']' || *at == '}'));
        }
    }
    if (depth > RUNAWAY_DEPTH) node_fail(r, &place, "nested more than %d levels deep", NODE_MAX_DEPTH);
}

/* JSON on one line might turn out to be a key, so libfyaml would look ahead to its end. After a document marker it
 * cannot be one. */
static char *with_marker(const char *text) {
    const size_t blank = strspn(text, " \n");
    if (text[blank] != '{' && text[blank] != '[') return g_strdup(text);
    size_t line = blank;
    while (line && text[line - 1] == ' ') line--;
    return g_string_free(g_string_insert(g_string_new(text), (gssize)line, "--- "), FALSE);
}

void yaml_read_text(reader *r, const char *contents, void (*visit)(reader *r, const node *document)) {
    if (strlen(contents) > (size_t)MAX_FILE_MIB << 20)
        node_fail(r, &(node){.line = 1}, "larger than the limit of %d MiB", MAX_FILE_MIB);
    else
        refuse_runaway_nesting(r, contents);
    if (r->failed) return;
    g_autofree char *text = with_marker(contents);
    struct fy_diag_cfg quiet = {.level = FYET_ERROR, .module_mask = UINT_MAX};
    builder b = {.r = r, .diagnostics = fy_diag_create(&quiet), .arena = berth_arena_new(), .place.line = 1};
    b.text = text;
    b.length = strlen(text);
    fy_diag_set_collect_errors(b.diagnostics, true);
    b.anchors = g_hash_table_new(g_str_hash, g_str_equal);
    b.parser = fy_parser_create(&(struct fy_parse_cfg){
        .flags = FYPCF_QUIET | FYPCF_JSON_NONE | FYPCF_SLOPPY_FLOW_INDENTATION, .diag = b.diagnostics});
    if (!b.parser || fy_parser_set_input_callback(b.parser, &b, feed)) g_error("out of memory");
    read_documents(&b, visit);
    fy_parser_destroy(b.parser);
    fy_diag_destroy(b.diagnostics);
    g_hash_table_destroy(b.anchors);
    berth_arena_free(b.arena);
}

void yaml_read(reader *r, const char *path, void (*visit)(reader *r, const node *document)) {
    g_autofree char *text = text_file_read(path, MAX_FILE_MIB, r->err);
    r->failed |= !text;
    if (text) yaml_read_text(r, text, visit);
}
