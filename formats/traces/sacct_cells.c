/* Reads the cells of sacct: its spans, and what a job had, from the columns of any version of Slurm. */
#include "formats/traces/sacct.h"

#include <math.h>

enum { MEBIBYTE = 1 << 20, MAX_SPAN_PART = 9999999 };

bool sacct_knows(const trace_table *rows, const char *column) {
    const char *text = trace_cell(rows, column);
    return text && !trace_is_unknown(text);
}

const char *sacct_first_known(const trace_table *rows, const char *const *columns) {
    while (*columns && !sacct_knows(rows, *columns)) columns++;
    return *columns;
}

berth_time sacct_span(trace_table *rows, const char *column) {
    g_autofree char *text = g_strdup(trace_cell(rows, column));
    char *dash = strchr(text, '-'), *point = strchr(text, '.');
    if (dash) *dash = ':';
    if (point) *point++ = '\0';
    g_auto(GStrv) parts = g_strsplit(text, ":", 4);
    static const berth_time UNITS[] = {86400, 3600, 60, 1};
    const guint count = g_strv_length(parts), first = dash ? 0 : 4 - count;
    bool valid = count >= 2 && (dash || count < 4) && (!point || !point[strspn(point, G_CSET_DIGITS)]);
    berth_time seconds = 0;
    for (guint i = 0; valid && i < count; i++) {
        guint64 part = 0;
        valid = g_ascii_string_to_unsigned(parts[i], 10, 0, i ? 99 : MAX_SPAN_PART, &part, NULL);
        seconds += (berth_time)part * UNITS[first + i];
    }
    if (!valid) trace_cell_refuse(rows, column, "a span such as 1-02:30:00");
    return seconds * TRACE_SECOND;
}

/* A number with one of Slurm's binary suffixes, or else in `unit`. -1 if it is none. */
static int64_t scaled(const char *text, int64_t unit) {
    static const char SUFFIXES[] = "KMGTP";
    char *end = NULL;
    double number = g_ascii_strtod(text, &end);
    const char *suffix = *end ? strchr(SUFFIXES, *end) : NULL;
    number *= suffix ? pow(1024, (double)(suffix - SUFFIXES + 1)) : (double)unit;
    return end != text && !end[suffix != NULL] && number >= 0 && number < 0x1p60 ? llround(number) : -1;
}

static int64_t count_in(trace_table *rows, const char *const *columns) {
    const char *column = sacct_first_known(rows, columns);
    const int64_t count = column ? scaled(trace_cell(rows, column), 1) : 0;
    if (count < 0) trace_cell_refuse(rows, column, "a count");
    return count;
}

static int64_t *field_of(allocation *had, const char *name) {
    if (g_str_equal(name, "node")) return &had->machines;
    if (g_str_equal(name, "cpu")) return &had->cpus;
    if (g_str_equal(name, "mem")) return &had->memory;
    return g_str_equal(name, "gres/gpu") ? &had->gpus : NULL;
}

/* GPUs are listed in all, by model, or both. */
static allocation read_tres(trace_table *rows, const char *column) {
    allocation had = {0};
    int64_t by_model = 0;
    g_auto(GStrv) entries = g_strsplit(trace_cell(rows, column), ",", 0);
    for (char **entry = entries; *entry; entry++) {
        char *value = *entry;
        const char *name = g_strstrip(strsep(&value, "="));
        int64_t *field = g_str_has_prefix(name, "gres/gpu:") ? &by_model : field_of(&had, name);
        const int64_t amount = value && field ? scaled(value, field == &had.memory ? MEBIBYTE : 1) : 0;
        /* The accounting database's own numbers for resources, as in 1=4, would hide all of them. */
        if (!value || amount < 0 || g_ascii_isdigit(*name) || trace_cell_is_cut(rows, column))
            trace_cell_refuse(rows, column, "a list such as cpu=4,mem=16G,node=1,gres/gpu=2");
        if (field) *field = berth_add(*field, amount);
    }
    if (!had.gpus) had.gpus = by_model;
    return had;
}

/* [PER_NODE:][gres/]gpu[:MODEL][:COUNT][(IDX:0-1)]. Some versions print 7696487, their number for "gpu". */
static int64_t gpus_of(trace_table *rows, const char *column, char *entry, int64_t machines) {
    entry[strcspn(entry, "(")] = '\0';
    g_auto(GStrv) parts = g_strsplit_set(entry, ":=/", 0);
    char **name = parts;
    const char *scope = *name && g_str_has_prefix(*name, "PER_") ? *name++ : NULL;
    name += !g_strcmp0(*name, "gres");
    if (!*name || !g_strv_contains(WORDS("gpu", "7696487"), *name)) return 0;
    const int64_t count = name[1] ? scaled(parts[g_strv_length(parts) - 1], 1) : -1;
    if (scope && !g_strv_contains(WORDS("PER_NODE", "PER_JOB"), scope))
        trace_cell_refuse(rows, column, "GPUs for each node or for the job (or add the column AllocTRES)");
    const bool each = scope ? g_str_equal(scope, "PER_NODE") : g_str_equal(column, "ReqGRES");
    return berth_multiply(count < 0 ? 1 : count, each ? machines : 1);
}

static int64_t read_gres(trace_table *rows, int64_t machines) {
    const char *column = sacct_first_known(rows, WORDS("AllocGRES", "ReqGRES"));
    if (!column) return 0;
    if (trace_cell_is_cut(rows, column)) trace_cell_refuse(rows, column, "a list such as gpu:2");
    g_auto(GStrv) entries = g_strsplit(trace_cell(rows, column), ",", 0);
    int64_t gpus = 0;
    for (char **entry = entries; *entry; entry++) gpus = berth_add(gpus, gpus_of(rows, column, *entry, machines));
    return gpus;
}

/* Before Slurm 21.08 it ends in c, for each CPU, or n, for each node. Since then it is the whole job's. */
static int64_t read_asked_memory(trace_table *rows, const allocation *had) {
    if (!sacct_knows(rows, "ReqMem")) return 0;
    g_autofree char *text = g_strdup(trace_cell(rows, "ReqMem"));
    char *last = text + strlen(text) - 1;
    if (*last == '?') return 0;
    const int64_t times = *last == 'c' ? had->cpus : *last == 'n' ? had->machines : 1;
    if (*last == 'c' || *last == 'n') *last = '\0';
    const int64_t amount = scaled(text, MEBIBYTE);
    if (amount < 0) trace_cell_refuse(rows, "ReqMem", "an amount such as 64G, 4000Mc or 64Gn");
    return berth_multiply(MAX(amount, 0), MAX(times, 0));
}

allocation sacct_allocation(trace_table *rows) {
    const char *tres = sacct_first_known(rows, WORDS("AllocTRES", "ReqTRES"));
    allocation had = tres ? read_tres(rows, tres) : (allocation){0};
    if (!had.machines) had.machines = count_in(rows, WORDS("NNodes", "AllocNodes", "ReqNodes"));
    if (!had.cpus) had.cpus = count_in(rows, WORDS("AllocCPUS", "NCPUS", "ReqCPUS"));
    if (had.machines > TRACE_MAX_PODS) trace_fail(rows->from, "a job may have at most %d nodes", TRACE_MAX_PODS);
    had.machines = MAX(had.machines, 1);
    if (!had.gpus) had.gpus = read_gres(rows, had.machines);
    if (!had.memory) had.memory = read_asked_memory(rows, &had);
    return had;
}
