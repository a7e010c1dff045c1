/* Tables with a header row: CSV as in RFC 4180, with any usual separator, and sacct's, which has | and no quoting. */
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

/* Returns what ended the cell. */
static char cut_cell(trace_table *self) {
    self->rest += strspn(self->rest, " ");
    char *cell = self->rest, *out = *cell == '"' && self->quotes ? unquote(self, cell) : cell;
    while (*self->rest && *self->rest != self->separator && *self->rest != '\n') *out++ = *self->rest++;
    const char end = *self->rest;
    self->rest += end != '\0';
    *out = '\0';
    BERTH_PUSH(self->from->base.arena, self->cells, g_strchomp(cell));
    return end;
}

static bool cut_row(trace_table *self) {
    skip_blank_lines(self);
    if (!*self->rest || self->from->base.failed) return false;
    self->from->place.line = self->next_line;
    self->cells.count = 0;
    while (cut_cell(self) == self->separator && !self->from->base.failed)
        if (self->cells.count == MAX_COLUMNS) trace_fail(self->from, "a row may have at most %d cells", MAX_COLUMNS);
    self->next_line++;
    return !self->from->base.failed;
}

static int index_of(const trace_table *self, const char *column) {
    for (uint32_t i = 0; column && i < self->header.count; i++)
        if (g_ascii_strcasecmp(self->header.items[i], column) == 0) return (int)i;
    return -1;
}

trace_table trace_table_open(trace_reader *from, char *text) { /* NOLINT(readability-non-const-parameter): it is cut */
    trace_table self = {.from = from, .rest = text, .next_line = 1};
    /* This line is for Excel. The header shows the separator too. */
    if (g_str_has_prefix(text, "sep=")) self.rest += strcspn(text, "\n");
    skip_blank_lines(&self);
    const char first = self.rest[strcspn(self.rest, ",|;\t\n")];
    self.separator = (char)(first && first != '\n' ? first : ',');
    self.quotes = self.separator != '|' || *self.rest == '"';
    if (!cut_row(&self)) trace_fail(from, "the file is empty");
    self.header = self.cells;
    self.cells = (berth_strings){0};
    for (uint32_t i = 0; i < self.header.count; i++)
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

/* Keeps the first piece of the loose cell. */
static void drop_loose_pieces(trace_table *self) {
    const int at = index_of(self, self->loose);
    if (at < 0 || self->cells.count <= self->header.count) return;
    const uint32_t pieces = self->cells.count - self->header.count;
    self->cells.count = self->header.count;
    for (uint32_t i = (uint32_t)at + 1; i < self->cells.count; i++)
        self->cells.items[i] = self->cells.items[i + pieces];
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
        drop_loose_pieces(self);
        if (self->cells.count != self->header.count)
            trace_fail(self->from, "the row has %u cells and the header %u; is it cut short, or a '%c' not quoted?",
                       self->cells.count, self->header.count, self->separator);
        else if (is_total(self))
            trace_fail(self->from, "the last row looks like a total of the others; remove it");
        else if (!repeats_header(self))
            return true;
    }
    return false;
}

const char *trace_cell(const trace_table *self, const char *column) {
    const int at = index_of(self, column);
    return at >= 0 && *self->cells.items[at] ? self->cells.items[at] : NULL;
}
