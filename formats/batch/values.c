/* Reads lists of indices, of jobs and of exit codes, names of files, and signals. */
#include "base/strings.h"
#include "formats/batch/sbatch.h"

#include <glib.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

enum { SECOND = 1000, HIGHEST_EXIT_CODE = 255, HIGHEST_SIGNAL = 64 };

bool batch_read_number(const char *text, int64_t least, int64_t most, int64_t *number) {
    return g_ascii_isdigit(*text) && g_ascii_string_to_signed(text, 10, least, most, number, NULL);
}

/* FIRST[-LAST[:STEP]], which it cuts up. */
static int add_range(char *text, berth_arena *arena, berth_integers *indices, berth_error *err) {
    g_autofree char *whole = g_strdup(text);
    const char *from = strsep(&text, "-"), *to = strsep(&text, ":");
    int64_t first = 0, last = 0, step = 1;
    if (!batch_read_number(from, 0, INT32_MAX, &first) || !batch_read_number(to ? to : from, 0, INT32_MAX, &last) ||
        (text && !batch_read_number(text, 1, INT32_MAX, &step)))
        return berth_fail(err, "\"%.64s\" is not an index from 0 to %d, or a range such as 0-99 or 0-99:10", whole,
                          INT32_MAX);
    if (last < first) return berth_fail(err, "the range \"%.64s\" ends before it starts", whole);
    if (indices->count + (last - first) / step >= BATCH_MAX_TASKS)
        return berth_fail(err, "an array may have at most %d tasks", BATCH_MAX_TASKS);
    for (int64_t index = first; index <= last; index += step) BERTH_PUSH(arena, *indices, index);
    return 0;
}

static int by_value(const void *a, const void *b) {
    const int64_t *left = a, *right = b;
    return (*left > *right) - (*left < *right);
}

/* An index that is given twice is one task, as in Slurm. */
static void make_ascending(berth_integers *indices) {
    if (!indices->items) return;
    qsort(indices->items, indices->count, sizeof *indices->items, by_value);
    uint32_t kept = 1;
    for (uint32_t i = 1; i < indices->count; i++)
        if (indices->items[i] != indices->items[kept - 1]) indices->items[kept++] = indices->items[i];
    indices->count = kept;
}

int batch_parse_array(const char *text, berth_arena *arena, berth_array_spec **array, berth_error *err) {
    g_autofree char *copy = g_strdup(text);
    char *limit = copy, *ranges = strsep(&limit, "%");
    berth_array_spec *made = berth_alloc(arena, sizeof *made);
    if (limit && !batch_read_number(limit, 1, INT32_MAX, &made->limit))
        return berth_fail(err, "after %% comes the most tasks that run at once, from 1, not \"%.64s\"", limit);
    while (ranges)
        if (add_range(g_strstrip(strsep(&ranges, ",")), arena, &made->indices, err)) return -1;
    make_ascending(&made->indices);
    *array = made;
    return 0;
}

void batch_add_dependencies(const char *text, berth_ending on, bool has_ids, berth_arena *arena,
                            berth_submission *job) {
    const berth_strings words = strings_split(arena, text, ",");
    for (uint32_t i = 0; i < words.count; i++) {
        const char *word = g_strstrip((char *)words.items[i]);
        if (!*word) continue;
        berth_dependency *dependency = BERTH_ADD(arena, job->after);
        dependency->on = on;
        if (!has_ids || !batch_read_number(word, 1, INT64_MAX, &dependency->job)) dependency->name = word;
    }
}

int batch_parse_exit_codes(const char *text, berth_arena *arena, berth_integers *codes, berth_error *err) {
    g_autofree char *copy = g_strdup(text);
    for (char *rest = copy; rest;) {
        const char *word = g_strstrip(strsep(&rest, ","));
        int64_t code = 0;
        if (!batch_read_number(word, 1, HIGHEST_EXIT_CODE, &code))
            return berth_fail(err, "\"%.64s\" is not an exit status from 1 to %d", word, HIGHEST_EXIT_CODE);
        BERTH_PUSH(arena, *codes, code);
    }
    return 0;
}

/* Slurm's widths may have a leading zero, and its %J and %n are %j and %t here. */
int batch_parse_pattern(const char *text, berth_arena *arena, const char **pattern, berth_error *err) {
    g_autoptr(GString) made = g_string_new(NULL);
    for (const char *at = text; *at; at++) {
        g_string_append_c(made, *at);
        if (*at != '%') continue;
        const char *field = at++;
        at += strspn(at, "0");
        if (g_ascii_isdigit(*at)) g_string_append_c(made, *at++);
        if (!*at || !strchr("jJAatnxu%", *at))
            return berth_fail(err, "\"%.*s\" stands for nothing; use %%j, %%A, %%a, %%t, %%x, %%u or %%%%",
                              (int)(at - field + 1), field);
        g_string_append_c(made, (char)(*at == 'J' ? 'j' : *at == 'n' ? 't' : *at));
    }
    if (g_str_has_suffix(text, "/")) return berth_fail(err, "\"%s\" is a directory; add a name such as %%j.out", text);
    *pattern = berth_format(arena, "%s", made->str);
    return 0;
}

static const char *const SIGNALS[] = {
    [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGABRT] = "ABRT",  [SIGKILL] = "KILL",
    [SIGUSR1] = "USR1", [SIGUSR2] = "USR2", [SIGALRM] = "ALRM", [SIGTERM] = "TERM",  [SIGCONT] = "CONT",
    [SIGTSTP] = "TSTP", [SIGURG] = "URG",   [SIGXCPU] = "XCPU", [SIGWINCH] = "WINCH"};

const char *batch_signal_name(int64_t number) {
    return number > 0 && number < (int64_t)G_N_ELEMENTS(SIGNALS) ? SIGNALS[number] : NULL;
}

static bool read_signal(const char *name, int64_t *number) {
    if (!g_ascii_strncasecmp(name, "SIG", 3)) name += 3;
    for (*number = 1; *number < (int64_t)G_N_ELEMENTS(SIGNALS); ++*number)
        if (SIGNALS[*number] && !g_ascii_strcasecmp(name, SIGNALS[*number])) return true;
    return batch_read_number(name, 1, HIGHEST_SIGNAL, number);
}

int batch_parse_signal(const char *text, berth_arena *arena, berth_warning_signal **warning, berth_error *err) {
    g_autofree char *copy = g_strdup(text);
    char *span = copy;
    const char *name = strsep(&span, "@");
    berth_warning_signal *made = berth_alloc(arena, sizeof *made);
    if (!read_signal(name, &made->number))
        return berth_fail(err, "\"%.64s\" is not a signal such as USR1, TERM or 10", name);
    int64_t seconds = 60;
    if (!span || batch_read_number(span, 0, INT32_MAX, &seconds))
        made->before = seconds * SECOND;
    else if (berth_duration_parse(span, &made->before, err))
        return -1;
    *warning = made;
    return 0;
}
