/* Tables with a header row: CSV as in RFC 4180, with any usual separator, and sacct's, which has no quoting,
 * and either a separator of the user's choice or columns of fixed width. */
#include "formats/traces/reader.h"

enum { MAX_COLUMNS = 1000 };

static void skip_blank_lines(trace_table *self) {
    /* Spreadsheets write an empty row as separators alone. */
    for (;;) {
        char *end = self->rest + (*self->rest == '#' ? strcspn(self->rest, "\n") : strspn(self->rest, " \t\r,;|"));
        if (!*end) self->rest = end;
        if (*end != '\n') return;
        self->rest = end + 1;
        self->next_line++;
    }
}

/* Moves the text between the quotes to `out`, and returns its end there. */
static char *unquote(trace_table *self, char *out) {
    for (self->rest++; *self->rest; self->rest++) {
        if (*self->rest == '"' && *++self->rest != '"') return out;
        self->next_line += *self->rest == '\n';
        *out++ = *self->rest;
    }
    trace_fail(self->from, "a quote is opened and never closed");
    return out;
}

/* Returns whether another follows in the row. */
static bool cut_cell(trace_table *self) {
    self->rest += strspn(self->rest, " ");
    char *cell = self->rest, *out = *cell == '"' && self->quotes ? unquote(self, cell) : cell;
    const size_t size = strlen(self->separator);
    while (*self->rest && *self->rest != '\n' &&
           (*self->rest != *self->separator || strncmp(self->rest, self->separator, size) != 0))
        *out++ = *self->rest++;
    const bool more = *self->rest == *self->separator;
    self->rest += more ? size : *self->rest != '\0';
    *out = '\0';
    BERTH_PUSH(self->from->base.arena, self->cells, g_strchomp(cell));
    return more;
}

static void cut_by_ruler(trace_table *self) {
    char *line = self->rest;
    const size_t length = strcspn(line, "\n");
    self->rest += length + (line[length] != '\0');
    line[length] = '\0';
    for (size_t from = 0, to = 0; self->ruler[to]; from = to + 1) {
        to = from + strspn(self->ruler + from, " ");
        to += strspn(self->ruler + to, "-");
        if (to < length && (line[to] != ' ' || (!self->ruler[to] && line[to + strspn(line + to, " ")])))
            trace_fail(self->from, "the row is not in line with the dashes under the header; run sacct with -P");
        line[MIN(to, length)] = '\0';
        BERTH_PUSH(self->from->base.arena, self->cells, g_strstrip(line + MIN(from, length)));
    }
    if (self->cells.count > MAX_COLUMNS) trace_fail(self->from, "a row may have at most %d cells", MAX_COLUMNS);
}

static bool is_ruler(const char *line) {
    const size_t length = strspn(line, "- ");
    return *line == '-' && (!line[length] || line[length] == '\n');
}

static bool cut_row(trace_table *self) {
    for (skip_blank_lines(self); self->ruler && is_ruler(self->rest); skip_blank_lines(self))
        self->rest += strcspn(self->rest, "\n");
    if (!*self->rest || self->from->base.failed) return false;
    self->from->place.line = self->next_line;
    self->cells.count = 0;
    if (self->shapes) self->next_line += trace_join_lines(self);
    if (self->ruler) cut_by_ruler(self);
    while (!self->ruler && cut_cell(self) && !self->from->base.failed)
        if (self->cells.count == MAX_COLUMNS) trace_fail(self->from, "a row may have at most %d cells", MAX_COLUMNS);
    self->next_line++;
    return !self->from->base.failed;
}

static int index_of(const trace_table *self, const char *column) {
    for (uint32_t i = 0; column && i < self->header.count; i++)
        if (g_ascii_strcasecmp(self->header.items[i], column) == 0) return (int)i;
    return -1;
}

/* The names of sacct's columns are letters alone, so its --delimiter is what stands between all of them. */
static const char *separator_of(berth_arena *arena, const char *text) {
    g_autofree char *header = g_strndup(text, strcspn(text, "\n"));
    g_autoptr(GRegex) names =
        g_regex_new("^(?=.*jobid)[a-z]++([^\\w\\s\"]++)[a-z]++(?:\\1[a-z]++)*+\\1?$", G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *chosen = g_regex_match(names, header, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
    const char usual = header[strcspn(header, ",|;\t")];
    return chosen ? berth_format(arena, "%s", chosen) : berth_format(arena, "%c", usual ? usual : ',');
}

static const char *ruler_of(berth_arena *arena, const char *text) {
    const char *line = text_file_line(text, 2);
    if (!is_ruler(line)) return NULL;
    g_autofree char *ruler = g_strndup(line, strcspn(line, "\n"));
    return berth_format(arena, "%s", g_strchomp(ruler));
}

trace_table trace_table_open(trace_reader *from, char *text) { /* NOLINT(readability-non-const-parameter): it is cut */
    trace_table self = {.from = from, .rest = text, .next_line = 1};
    /* This line is for Excel. The header shows the separator too. */
    if (g_str_has_prefix(text, "sep=")) self.rest += strcspn(text, "\n");
    skip_blank_lines(&self);
    self.separator = separator_of(from->base.arena, self.rest);
    self.ruler = ruler_of(from->base.arena, self.rest);
    self.quotes = g_strv_contains(WORDS(",", ";", "\t"), self.separator) || *self.rest == '"';
    if (!cut_row(&self)) trace_fail(from, "the file is empty");
    self.header = self.cells;
    self.cells = (berth_strings){0};
    /* sacct prints a column as often as it is asked to, each time with the same cells. */
    const bool may_repeat = trace_table_has(&self, "JobID");
    for (uint32_t i = 0; !may_repeat && i < self.header.count; i++)
        if (*self.header.items[i] && index_of(&self, self.header.items[i]) != (int)i)
            trace_fail(from, "the header has the column \"%.64s\" twice", self.header.items[i]);
    return self;
}

bool trace_table_has(const trace_table *self, const char *column) { return index_of(self, column) >= 0; }

void trace_table_need(trace_table *self, const char *const *columns) {
    g_autofree char *all = g_strjoinv(", ", (char **)columns);
    for (; *columns; columns++)
        if (!trace_table_has(self, *columns))
            trace_fail(self->from, "the header has no column \"%s\" (needed: %s)", *columns, all);
}

void trace_table_warn_unknown(trace_table *self, const char *const *known) {
    g_autofree char *all = g_strjoinv(", ", (char **)known);
    for (uint32_t i = 0; i < self->header.count; i++) {
        g_autofree char *column = g_ascii_strdown(self->header.items[i], -1);
        if (*column && !g_strv_contains(known, column))
            datum_warn(&self->from->base, &self->from->place, "unknown column \"%.64s\" is ignored (known: %s)",
                       self->header.items[i], all);
    }
}

/* What a spreadsheet adds below its rows would pass for one very large job or node. */
static bool is_total(trace_table *self) {
    skip_blank_lines(self);
    return !*self->rest && g_ascii_strcasecmp(self->cells.items[0], "total") == 0;
}

/* Files that were joined with cat repeat their header. */
static bool repeats_header(const trace_table *self) {
    for (uint32_t i = 0; i < self->header.count; i++)
        if (!g_str_equal(self->header.items[i], self->cells.items[i])) return false;
    return true;
}

bool trace_table_next(trace_table *self) {
    while (cut_row(self)) {
        if (self->shapes) trace_join_cells(self);
        if (self->from->base.failed) break;
        if (self->cells.count != self->header.count)
            trace_fail(self->from, "the row has %u cells and the header %u; is it cut short, or a '%s' not quoted?",
                       self->cells.count, self->header.count, self->separator);
        else if (is_total(self))
            trace_fail(self->from, "the last row looks like a total of the others; remove it");
        else if (!repeats_header(self))
            return true;
    }
    return false;
}

bool trace_cell_is_cut(const trace_table *self, const char *column) {
    const char *text = self->ruler ? trace_cell(self, column) : NULL;
    return text && g_str_has_suffix(text, "+");
}

const char *trace_cell(const trace_table *self, const char *column) {
    const int at = index_of(self, column);
    return at >= 0 && *self->cells.items[at] ? self->cells.items[at] : NULL;
}
