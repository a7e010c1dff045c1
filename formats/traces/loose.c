/* Mends the rows of sacct, which quotes nothing: a job's name or command may hold the separator or a line break. The
 * columns whose cells have a known form show where the surplus belongs. A row that has two readings is refused. */
#include "formats/traces/reader.h"

/* Those from TRES on may hold the separator, and those from NAME to GRES are read or show where a cell lies. */
typedef enum { OTHER, NAME, NUMERIC, STATE, TRES, GRES, LIST, TEXT, LINES } shape;

enum { MAX_SURPLUS = 1000, MAX_LISTED = 64 };

static shape shape_of(const trace_table *self, const char *column) {
    g_autofree char *name = g_ascii_strdown(column, -1);
    const bool commas = g_str_equal(self->separator, ",");
    if (g_strv_contains(WORDS("submitline", "comment", "admincomment", "systemcomment", "extra", "jobname"), name))
        return LINES;
    if (g_strv_contains(WORDS("constraints", "workdir", "stdin", "stdout", "stderr", "container"), name)) return TEXT;
    if (g_strv_contains(WORDS("jobid", "jobidraw", "submit", "eligible", "start", "end", "elapsed", "elapsedraw",
                              "timelimit", "timelimitraw", "alloccpus", "ncpus", "reqcpus", "nnodes", "allocnodes",
                              "reqnodes", "reqmem", "exitcode", "derivedexitcode", "cputime", "cputimeraw", "priority",
                              "uid", "gid"),
                        name))
        return NUMERIC;
    if (g_str_equal(name, "state")) return STATE;
    if (g_strv_contains(WORDS("alloctres", "reqtres"), name)) return TRES;
    if (g_strv_contains(WORDS("allocgres", "reqgres"), name)) return commas ? GRES : NAME;
    if (g_strv_contains(WORDS("user", "account"), name)) return NAME;
    if (g_str_equal(name, "partition") && !trace_table_has(self, "Account")) return NAME;
    if (commas && g_strv_contains(WORDS("partition", "nodelist", "flags", "licenses"), name)) return LIST;
    return commas && g_str_has_prefix(name, "tresusage") ? TEXT : OTHER;
}

void trace_table_loosen(trace_table *self) {
    uint8_t *shapes = berth_alloc(self->from->base.arena, self->header.count);
    for (uint32_t i = 0; i < self->header.count; i++) shapes[i] = (uint8_t)shape_of(self, self->header.items[i]);
    self->shapes = shapes;
}

static uint32_t separators_in(const trace_table *self, const char *line) {
    const char *end = line + strcspn(line, "\n");
    const size_t size = strlen(self->separator);
    uint32_t count = 0;
    for (; (line = memmem(line, (size_t)(end - line), self->separator, size)); line += size) count++;
    return count;
}

static bool starts_with_job(const trace_table *self, const char *line) {
    const char *end = line + strspn(line, G_CSET_DIGITS G_CSET_a_2_z "_.+-:T[]%");
    return self->shapes[0] == NUMERIC && g_ascii_isdigit(*line) && g_str_has_prefix(end, self->separator);
}

uint32_t trace_join_lines(trace_table *self) {
    const uint32_t needed = self->header.count - 1;
    if (self->quotes || !memchr(self->shapes, LINES, self->header.count)) return 0;
    /* A stray line after a whole row is more likely damage than a part of a job's name. */
    const bool open = self->shapes[needed] == LINES && g_ascii_strcasecmp(self->header.items[needed], "JobName") != 0;
    uint32_t joined = 0, found = separators_in(self, self->rest);
    for (char *end = self->rest; (found < needed || open) && (end = strchr(end, '\n')); joined++) {
        const uint32_t more = separators_in(self, end + 1);
        if (more >= needed || starts_with_job(self, end + 1)) break;
        found += more;
        *end = ' ';
    }
    return joined;
}

static bool may_start(shape form, const char *text) {
    if (!*text) return true;
    if (form == NUMERIC) return g_ascii_isdigit(*text) || trace_is_unknown(text);
    if (form == STATE) return strspn(text, G_CSET_A_2_Z) >= 2;
    if (form == LIST) return !strchr(text, '=');
    return form != TRES || strchr(text, '=');
}

/* A list of resources names each once, which tells two lists apart. */
static bool may_go_on(const trace_table *self, shape form, const char *first, const char *piece) {
    if (form == TRES)
        return g_str_equal(self->separator, ",") && *first && strchr(piece, '=') &&
               strncmp(first, piece, strcspn(first, "=") + 1) != 0;
    return (form == LIST || (form == GRES && strchr(piece, ':'))) && *first && !strchr(piece, '=');
}

/* How many further pieces a column's cell could take, at most, if `shift` went to those before it. -1 if no cell of it
 * can start there. */
static int reach(const trace_table *self, uint32_t column, int shift, int surplus) {
    const char *const *pieces = self->cells.items + column + shift;
    if (!may_start(self->shapes[column], *pieces)) return -1;
    int more = 0;
    const int most = MIN(surplus - shift, self->shapes[column] == LIST ? MAX_SURPLUS : MAX_LISTED);
    while (more < most && may_go_on(self, self->shapes[column], *pieces, pieces[more + 1])) more++;
    return more;
}

static const char *joined(const trace_table *self, uint32_t first, int more) {
    const char *text = self->cells.items[first];
    for (int i = 1; i <= more; i++)
        text = berth_format(self->from->base.arena, "%s%s%s", text, self->separator, self->cells.items[first + i]);
    return text;
}

static void refuse_unclear(trace_table *self, uint32_t column) {
    berth_strings loose = {0};
    for (uint32_t i = 0; i < self->header.count; i++)
        if (self->shapes[i] >= TRES) BERTH_PUSH(self->from->base.arena, loose, self->header.items[i]);
    trace_fail(self->from,
               "%s is unclear, since a '%s' of this row could lie within more than one cell (%s); run sacct "
               "with another --delimiter",
               self->header.items[column], self->separator, name_list(self->from->base.arena, &loose));
}

typedef bool shifts[MAX_SURPLUS + 1];

/* Gives the column's cell, or nothing for free text, and moves `possible` on from the shifts before it to those after
 * it. */
static const char *settle(trace_table *self, uint32_t column, int surplus, shifts possible, const shifts completes) {
    if (self->shapes[column] >= TEXT) {
        for (int shift = 1; shift <= surplus; shift++) possible[shift] |= possible[shift - 1];
        for (int shift = 0; shift <= surplus; shift++) possible[shift] &= completes[shift];
        return "";
    }
    const bool matters = self->shapes[column] >= NAME && self->shapes[column] <= GRES;
    const char *cell = NULL;
    shifts after = {0};
    for (int shift = 0; shift <= surplus; shift++)
        for (int more = possible[shift] ? reach(self, column, shift, surplus) : -1; more >= 0; more--) {
            if (!completes[shift + more] || self->from->base.failed) continue;
            after[shift + more] = true;
            const char *text = joined(self, column + (uint32_t)shift, matters ? more : 0);
            if (matters && cell && !g_str_equal(cell, text)) refuse_unclear(self, column);
            cell = text;
        }
    memcpy(possible, after, sizeof after);
    return cell ? cell : "";
}

void trace_join_cells(trace_table *self) {
    const uint32_t columns = self->header.count;
    const int surplus = (int)self->cells.count - (int)columns;
    if (surplus <= 0 || surplus > MAX_SURPLUS) return;
    /* Whether the columns from one on can take all that is left, by the surplus that went before it. */
    shifts *completes = g_new0(shifts, columns + 1);
    completes[columns][surplus] = true;
    for (uint32_t column = columns; column--;)
        for (int shift = surplus; shift >= 0; shift--) {
            const bool is_free = self->shapes[column] >= TEXT;
            completes[column][shift] = is_free && shift < surplus && completes[column][shift + 1];
            for (int more = is_free ? 0 : reach(self, column, shift, surplus); more >= 0; more--)
                completes[column][shift] |= completes[column + 1][shift + more];
        }
    shifts possible = {true};
    for (uint32_t column = 0; completes[0][0] && column < columns; column++)
        self->cells.items[column] = settle(self, column, surplus, possible, completes[column + 1]);
    if (completes[0][0]) self->cells.count = columns;
    g_free(completes);
}
