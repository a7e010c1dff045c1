/* Feeds libyaml, and words its errors. It reads YAML 1.1, as Kubernetes does, and JSON is not quite a part of that. So
 * JSON is spelled as YAML on the way in, each token on the line that it had. A JSON parser would give no lines. */
#include "formats/tree/yaml_events.h"

#include <string.h>

enum {
    MAX_DIRECTIVES = 100,     /* of a document; libyaml compares each with all before it */
    MAX_RESPELLED = 32 << 20, /* bytes of a string; however a longer one is escaped, it is past the limit of a text */
};

static const char *past_space(const char *text) { return text + strspn(text, " \t\n"); }

static void copy(yaml_events *self, size_t length) {
    g_string_append_len(self->pending, self->rest, (gssize)length);
    self->rest += length;
}

/* The UTF-16 unit of an escape such as \u00e9, or 0. */
static gunichar escaped_unit(const char *text) {
    if (strncmp(text, "\\u", 2) != 0) return 0;
    gunichar unit = 0;
    for (int i = 2; i < 6; i++) {
        if (!g_ascii_isxdigit(text[i])) return 0;
        unit = unit << 4 | (gunichar)g_ascii_xdigit_value(text[i]);
    }
    return unit;
}

/* YAML has no pairs of surrogates, and takes some characters for line breaks or refuses them unless they are escaped.
 */
static void take_letter(yaml_events *self) {
    const gunichar letter = g_utf8_get_char(self->rest), high = escaped_unit(self->rest);
    const gunichar low = high >> 10 == 0xd800 >> 10 ? escaped_unit(self->rest + 6) : 0;
    if (low >> 10 == 0xdc00 >> 10) {
        g_string_append_printf(self->pending, "\\U%08x", 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)));
        self->rest += 12;
    } else if ((letter >= 0x7f && letter < 0xa0) || letter == 0x2028 || letter == 0x2029 || letter >> 1 == 0x7fff) {
        g_string_append_printf(self->pending, "\\u%04x", letter);
        self->rest = g_utf8_next_char(self->rest);
    } else {
        copy(self, (size_t)(g_utf8_next_char(self->rest + (letter == '\\')) - self->rest));
    }
}

/* Without "?" before it, a key must be short and on the line of its colon. */
static bool take_string(yaml_events *self) {
    const char *end = self->rest + 1;
    for (; *end != '"'; end++) {
        end += *end == '\\';
        if (!*end || *end == '\n' || end - self->rest > MAX_RESPELLED) return false;
    }
    if (*past_space(end + 1) == ':') g_string_append(self->pending, "? ");
    while (self->rest <= end) take_letter(self);
    return true;
}

/* Values may follow each other as jq prints them, and each is then a document. Tabs may stand around them. */
static bool take_outermost(yaml_events *self) {
    const char *next = self->rest + strspn(self->rest, " \t");
    if (*next == '{' || *next == '[') {
        g_string_append(self->pending, self->part.has_value && self->rest[-1] == '\n' ? "--- " : " ");
        self->part.has_value = true;
        self->part.depth++;
    } else if (*next && *next != '\n') {
        return false;
    }
    self->rest = next;
    copy(self, *next != '\0');
    return true;
}

/* False if what comes next is no token of JSON. Those before it mean in YAML what they did. */
static bool take_json(yaml_events *self) {
    if (!self->part.depth) return take_outermost(self);
    const char first = *self->rest;
    if (first == '"') return take_string(self);
    size_t length = strspn(self->rest, " \t\n,:");
    if (strchr("{}[]", first)) {
        self->part.depth += strchr("{[", first) ? 1 : -1;
        length = 1;
    }
    if (!length) {
        while (g_ascii_isalnum(self->rest[length]) || (self->rest[length] && strchr("+-.", self->rest[length])))
            length++;
        if (!strchr(",]}", *past_space(self->rest + length))) return false;
    }
    copy(self, length);
    return true;
}

static void take_line(yaml_events *self) {
    self->part.is_yaml |= *self->rest != '#';
    if (strncmp(self->rest, "%TAG", 4) == 0 && ++self->part.directives > MAX_DIRECTIVES)
        datum_fail(self->r, &(datum){.line = text_file_line_number(self->text, self->rest)},
                   "more than the limit of %d directives before one document", MAX_DIRECTIVES);
    const size_t length = strcspn(self->rest, "\n");
    copy(self, length + (self->rest[length] == '\n'));
}

static void take(yaml_events *self) {
    const bool starts_line = self->rest == self->text || self->rest[-1] == '\n';
    if (starts_line && strncmp(self->rest, "---", 3) == 0 && g_ascii_isspace(self->rest[3])) {
        memset(&self->part, 0, sizeof self->part);
        copy(self, 3);
    } else if (self->part.is_yaml || !take_json(self)) {
        take_line(self);
    }
}

static int feed(void *context, unsigned char *buffer, size_t room, size_t *size) {
    yaml_events *self = context;
    if (self->given == self->pending->len) {
        g_string_truncate(self->pending, 0);
        self->given = 0;
        while (*self->rest && self->pending->len < room) take(self);
    }
    *size = MIN(room, self->pending->len - self->given);
    memcpy(buffer, self->pending->str + self->given, *size);
    self->given += *size;
    return !self->r->failed;
}

void yaml_events_open(yaml_events *self, reader *r, const char *text) {
    *self = (yaml_events){.r = r, .place.line = 1, .text = text, .rest = text, .pending = g_string_new(NULL)};
    if (!yaml_parser_initialize(&self->parser)) g_error("out of memory");
    yaml_parser_set_input(&self->parser, feed, self);
}

void yaml_events_close(yaml_events *self) {
    yaml_parser_delete(&self->parser);
    g_string_free(self->pending, TRUE);
}

/* Names the slips that show only as something else, between the last event and the line of the problem. */
static const char *syntax_hint(const yaml_events *self, uint32_t last) {
    const char *line = text_file_line(self->text, self->place.line);
    for (uint32_t number = self->place.line; number <= last; number++, line = text_file_line(line, 2)) {
        if (strncmp(line + strspn(line, " \t"), "//", 2) == 0)
            return berth_format(self->r->arena, "; remove the comment in line %u, or start it with #", number);
        if (strncmp(line, "```", 3) == 0) return "; remove the ``` that came with it from a page";
        if (number == last && self->parser.error == YAML_SCANNER_ERROR && !self->parser.flow_level &&
            line[strspn(line, " ")] == '\t')
            return "; indent with spaces, not tabs";
        if (memmem(line, strcspn(line, "\n"), "\xc2\xa0", 2))
            return berth_format(self->r->arena, "; replace the no-break space (U+00A0) in line %u with a space",
                                number);
    }
    return "";
}

/* A token that goes wrong is blamed where it starts, since a quote that is left open shows only much later. */
static void fail_syntax(const yaml_events *self) {
    const yaml_parser_t *parser = &self->parser;
    if (parser->error == YAML_MEMORY_ERROR) g_error("out of memory");
    if (self->r->failed) return;
    datum at = {.line = (uint32_t)parser->problem_mark.line + 1};
    const uint32_t found = at.line;
    const char *problem = parser->problem;
    if (parser->error == YAML_READER_ERROR) {
        at.line = text_file_line_number(self->text, g_utf8_strchr(self->text, -1, (gunichar)parser->problem_value));
        problem = berth_format(self->r->arena, "%s (U+%04X)", problem, (unsigned)parser->problem_value);
    } else if (parser->error == YAML_SCANNER_ERROR && parser->context) {
        at.line = (uint32_t)parser->context_mark.line + 1;
        problem = berth_format(self->r->arena, "%s, %s in line %u", parser->context, problem, found);
    } else if (parser->context) {
        problem = berth_format(self->r->arena, "%s %s that starts in line %zu", problem, parser->context,
                               parser->context_mark.line + 1);
    }
    datum_fail(self->r, &at, "not valid YAML or JSON: %s%s", problem, syntax_hint(self, found));
}

bool yaml_events_next(yaml_events *self, yaml_event_t *event) {
    if (self->r->failed) return false;
    if (!yaml_parser_parse(&self->parser, event)) {
        fail_syntax(self);
        return false;
    }
    self->place.line = (uint32_t)event->start_mark.line + 1;
    return true;
}
