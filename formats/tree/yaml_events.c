/* Feeds libfyaml. It holds every token of what might turn out to be a key, at 200 bytes each, before it gives an event.
 * So it gets the text in pieces, and no more once it has taken too much. Tokens are counted by punctuation, since
 * there is a mark in or beside each. */
#include "formats/tree/yaml_events.h"

#include "formats/tree/text_file.h"

#include <string.h>

enum { MAX_LOOKAHEAD_MIB = 4, MAX_LOOKAHEAD_PUNCTUATION = 400000, PIECE_BYTES = 1 << 16 };

/* JSON on one line might be a key, so libfyaml would look ahead to its end. After this it can only be a document. */
static const char MARKER[] = "--- ";

/* Where the next object starts if only a line break comes before it, as jq prints them; otherwise the end. */
static const char *next_object(const char *text) {
    for (char last = 0; *text; text++) {
        if (*text == '{' && last == '}' && text[-1] == '\n') break;
        if (!g_ascii_isspace(*text)) last = *text;
    }
    return text;
}

static ssize_t feed(void *context, void *buffer, size_t room) {
    yaml_events *self = context;
    if (self->bytes > (size_t)MAX_LOOKAHEAD_MIB << 20)
        datum_fail(self->r, &self->place, "the next value is longer than the limit of %d MiB", MAX_LOOKAHEAD_MIB);
    if (self->punctuation > MAX_LOOKAHEAD_PUNCTUATION)
        datum_fail(self->r, &self->place, "the next value has more than the limit of %d punctuation marks",
                   MAX_LOOKAHEAD_PUNCTUATION);
    if (self->r->failed) return 0;
    if (self->rest == self->json && *self->json) {
        *(char *)buffer = MARKER[self->marked++];
        if (!MARKER[self->marked]) {
            self->marked = 0;
            self->json = next_object(self->json);
        }
        return 1;
    }
    const size_t size = MIN(MIN(room, PIECE_BYTES), (size_t)(self->json - self->rest));
    memcpy(buffer, self->rest, size);
    for (size_t i = 0; i < size; i++) self->punctuation += g_ascii_ispunct(self->rest[i]);
    self->bytes += size;
    self->rest += size;
    return (ssize_t)size;
}

/* Where a regular expression first matches, or NULL. */
static const char *find(const char *text, const char *pattern) {
    g_autoptr(GRegex) expression = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int start = 0;
    g_regex_match(expression, text, 0, &match);
    return g_match_info_matches(match) && g_match_info_fetch_pos(match, 0, &start, NULL) ? text + start : NULL;
}

/* libfyaml 0.7 compares each %TAG with all before it, and corrupts its memory if it objects to a tab in a key that
 * follows "?". Nothing that Berth reads has a use for either. */
static void screen(reader *r, const char *text) {
    const char *directive = strstr(text, "%TAG") ? find(text, "^%TAG") : NULL;
    if (directive)
        datum_fail(r, &(datum){.line = text_file_line_number(text, directive)}, "%%TAG directives are not supported");
    const char *key = strchr(text, '\t') ? find(text, "^[-?: \\t]*\\?\\s") : NULL;
    const char *tab = key ? find(key, ": *\\t") : NULL;
    if (tab)
        datum_fail(r, &(datum){.line = text_file_line_number(text, tab)},
                   "a tab cannot follow \":\" in a file that starts a key with \"?\"; replace it with a space");
}

/* The start of the first line if the text is JSON, and otherwise its end. */
static const char *first_json(const char *text) {
    const char *start = text + strspn(text, " \n");
    if (*start != '{' && *start != '[') return strchr(start, '\0');
    while (start > text && start[-1] == ' ') start--;
    return start;
}

void yaml_events_open(yaml_events *self, reader *r, const char *text) {
    struct fy_diag_cfg quiet = {.level = FYET_ERROR, .module_mask = UINT_MAX};
    *self = (yaml_events){.r = r, .place.line = 1, .text = text, .rest = text, .json = first_json(text)};
    screen(r, text);
    self->diagnostics = fy_diag_create(&quiet);
    fy_diag_set_collect_errors(self->diagnostics, true);
    self->parser = fy_parser_create(&(struct fy_parse_cfg){
        .flags = FYPCF_QUIET | FYPCF_JSON_NONE | FYPCF_SLOPPY_FLOW_INDENTATION, .diag = self->diagnostics});
    if (!self->parser || fy_parser_set_input_callback(self->parser, self, feed)) g_error("out of memory");
}

void yaml_events_close(yaml_events *self) {
    fy_parser_destroy(self->parser);
    fy_diag_destroy(self->diagnostics);
}

/* Names the slips that libfyaml blames on something else. */
static const char *syntax_hint(const yaml_events *self) {
    const char *line = text_file_line(self->text, self->place.line);
    if (g_str_has_prefix(line + strspn(line, " \t"), "//")) return "; remove the comment, or start it with #";
    const char *found = g_strstr_len(line, (gssize)strcspn(line, "\n"), "\xc2\xa0");
    return found ? "; replace the no-break space (U+00A0) in this line with a space" : "";
}

static void fail_syntax(yaml_events *self) {
    void *cursor = NULL;
    const struct fy_diag_error *error = fy_diag_errors_iterate(self->diagnostics, &cursor);
    if (error && error->line > 0) self->place.line = (uint32_t)error->line;
    datum_fail(self->r, &self->place, "not valid YAML or JSON: %s%s", error ? error->msg : "it ends too early",
               syntax_hint(self));
}

struct fy_event *yaml_events_next(yaml_events *self) {
    if (self->r->failed) return NULL;
    struct fy_event *event = fy_parser_parse(self->parser);
    self->bytes = self->punctuation = 0;
    if (!event) fail_syntax(self);
    const struct fy_mark *mark = event ? fy_event_start_mark(event) : NULL;
    if (mark) self->place.line = (uint32_t)mark->line + 1;
    return event;
}

static GString *join_pieces(struct fy_token *token) {
    GString *text = g_string_new(NULL);
    struct fy_token_iter *pieces = fy_token_iter_create(token);
    const struct fy_iter_chunk *piece = NULL;
    int failed = !pieces;
    while (!failed && (piece = fy_token_iter_chunk_next(pieces, piece, &failed)))
        g_string_append_len(text, piece->str, (gssize)piece->len);
    if (failed) g_error("out of memory");
    fy_token_iter_destroy(pieces);
    return text;
}

/* libfyaml 0.7 turns a run of n escaped quotes into 2n - 1. */
static void halve_quotes(GString *text) {
    size_t kept = 0;
    for (size_t i = 0; i < text->len; i++) {
        text->str[kept++] = text->str[i];
        i += text->str[i] == '\'' && text->str[i + 1] == '\'';
    }
    g_string_truncate(text, kept);
}

/* libfyaml 0.7 decodes a few quoted and folded values wrongly. Its scanner has their true length, to which
 * fy_token_get_text would cut or pad them in silence, so the two are compared. */
const char *yaml_events_text(yaml_events *self, struct fy_token *token, berth_arena *arena, size_t *length) {
    const enum fy_scalar_style style = fy_token_scalar_style(token);
    if (fy_token_get_type(token) != FYTT_SCALAR || style == FYSS_PLAIN) {
        const char *text = fy_token_get_text(token, length);
        return text && *length ? memcpy(berth_alloc(arena, *length + 1), text, *length) : "";
    }
    g_autoptr(GString) text = join_pieces(token);
    *length = fy_token_get_text_length(token);
    if (style == FYSS_SINGLE_QUOTED && text->len > *length) halve_quotes(text);
    if (text->len != *length)
        datum_fail(self->r, &self->place,
                   "the YAML library would misread how this value is folded over lines; write it on one line, or "
                   "after \"|\"");
    *length = text->len;
    return memcpy(berth_alloc(arena, text->len + 1), text->str, text->len);
}
