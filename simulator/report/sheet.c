/* Chooses and words the figures that people see. */
#include "simulator/report/sheet.h"

#include <glib.h>
#include <math.h>

typedef enum { COUNT, SPAN, DECIMAL, PERCENT, INDEX, WORD } style;

/* `path` is keys with dots between them. A list of these ends with a zeroed one. */
typedef struct {
    const char *name, *path;
    style style;
} figure;

static const figure overview[] = {{"Configuration", "label", WORD},
                                  {"Time simulated", "span", SPAN},
                                  {"Last job ended after", "last_end", SPAN},
                                  {"Jobs", "jobs.submitted", COUNT},
                                  {"Succeeded", "jobs.succeeded", COUNT},
                                  {"Timed out", "jobs.timed_out", COUNT},
                                  {"Failed otherwise", "jobs.failed", COUNT},
                                  {"Never ended", "jobs.never_ended", COUNT},
                                  {"Never started", "jobs.never_started", COUNT},
                                  {"Mean wait", "waits.all.mean", SPAN},
                                  {"Median wait", "waits.all.p50", SPAN},
                                  {"95th percentile wait", "waits.all.p95", SPAN},
                                  {"Longest wait", "waits.all.max", SPAN},
                                  {"Mean wait, with waits after evictions", "waits.all.total_mean", SPAN},
                                  {"Fairness among queues (Jain)", "fairness.queues", INDEX},
                                  {"Fairness among users (Jain)", "fairness.users", INDEX},
                                  {"Evictions", "evictions.all.count", COUNT},
                                  {"Lost GPU-hours", "evictions.all.lost_gpu_hours", DECIMAL},
                                  {"Lost CPU-hours", "evictions.all.lost_cpu_hours", DECIMAL},
                                  {"Cost", "cost.total", DECIMAL},
                                  {"Idle prepaid node-hours", "cost.idle_prepaid_node_hours", DECIMAL},
                                  {"Idle prepaid GPU-hours", "cost.idle_prepaid_gpu_hours", DECIMAL},
                                  {"Missed prepaid node-hours", "cost.missed_prepaid_node_hours", DECIMAL},
                                  {0}};
static const figure waits[] = {{"JOBS", "jobs", COUNT}, {"UNSTARTED", "never_started", COUNT},
                               {"MEAN", "mean", SPAN},  {"P50", "p50", SPAN},
                               {"P95", "p95", SPAN},    {"P99", "p99", SPAN},
                               {"MAX", "max", SPAN},    {0}};
static const figure resources[] = {{"USED", "fraction", PERCENT}, {"OF", "of", WORD}, {0}};
static const figure queues[] = {
    {"GPU-HOURS", "gpu_hours", DECIMAL}, {"CPU-HOURS", "cpu_hours", DECIMAL}, {"SERVICE", "service", PERCENT}, {0}};
static const figure evictions[] = {{"COUNT", "count", COUNT},
                                   {"LOST-GPU-HOURS", "lost_gpu_hours", DECIMAL},
                                   {"LOST-CPU-HOURS", "lost_cpu_hours", DECIMAL},
                                   {0}};
static const figure pools[] = {{"PREPAID", "prepaid", WORD},
                               {"NODE-HOURS", "node_hours", DECIMAL},
                               {"IDLE-NODE-HOURS", "idle_node_hours", DECIMAL},
                               {"COST", "cost", DECIMAL},
                               {0}};
static const figure plugins[] = {{"PATH", "path", WORD}, {"SETTINGS", "settings", WORD}, {0}};

/* Each has a row for each key of the object at `path`. */
static const struct breakdown {
    const char *title, *heading, *path;
    const figure *columns;
} breakdowns[] = {{"Waits by queue", "QUEUE", "waits.by_queue", waits},
                  {"Waits by size in GPUs", "GPUS", "waits.by_gpus", waits},
                  {"Waits by size in CPUs", "CPUS", "waits.by_cpus", waits},
                  {"Waits by size in pods", "PODS", "waits.by_pods", waits},
                  {"Utilisation", "RESOURCE", "utilisation", resources},
                  {"Use by queue", "QUEUE", "queues", queues},
                  {"Evictions", "REASON", "evictions.by_reason", evictions},
                  {"Evictions by pool", "POOL", "evictions.by_pool", evictions},
                  {"Cost by pool", "POOL", "cost.by_pool", pools},
                  {"Plugins with a path or settings", "PLUGIN", "plugins", plugins}};

typedef BERTH_LIST(json_t *) run_list;

const char *sheet_span(berth_arena *arena, double seconds) {
    if (seconds < 59.95) return berth_format(arena, "%.3gs", seconds);
    const double unit = seconds < 3600 ? 1 : seconds < 86400 ? 60 : 3600;
    const double rounded = round(seconds / unit) * unit;
    if (rounded < 86400) return berth_duration_text(arena, (berth_time)rounded * 1000);
    const double days = floor(rounded / 86400), hours = fmod(rounded, 86400) / 3600;
    return hours > 0 ? berth_format(arena, "%.0fd%.0fh", days, hours) : berth_format(arena, "%.0fd", days);
}

static json_t *find(json_t *value, const char *path) {
    g_auto(GStrv) keys = g_strsplit(path, ".", 0);
    for (char **key = keys; *key; key++) value = json_object_get(value, *key);
    return value;
}

static const char *word(berth_arena *arena, json_t *within, const figure *shown) {
    const json_t *value = find(within, shown->path);
    if (json_is_string(value)) return json_string_value(value);
    if (json_is_boolean(value)) return json_is_true(value) ? "yes" : "no";
    if (!json_is_number(value)) return "-";
    const double number = json_number_value(value);
    switch (shown->style) {
    case SPAN: return sheet_span(arena, number);
    case DECIMAL: return berth_format(arena, "%.2f", number);
    case PERCENT: return berth_format(arena, "%.1f%%", 100 * number);
    case INDEX: return berth_format(arena, "%.3f", number);
    default: return berth_format(arena, "%.0f", number);
    }
}

static sheet summarise(run_list runs, berth_arena *arena) {
    sheet made = {.title = "Summary"};
    BERTH_PUSH(arena, made.headings, "FIGURE");
    for (uint32_t i = 0; i < runs.count; i++)
        BERTH_PUSH(arena, made.headings, runs.count == 1 ? "VALUE" : i ? "B" : "A");
    for (const figure *row = overview; row->name; row++) {
        BERTH_PUSH(arena, made.cells, row->name);
        for (uint32_t i = 0; i < runs.count; i++) BERTH_PUSH(arena, made.cells, word(arena, runs.items[i], row));
    }
    return made;
}

static void add_row(sheet *made, const struct breakdown *kind, const char *name, run_list runs, berth_arena *arena) {
    BERTH_PUSH(arena, made->cells, name);
    for (const figure *column = kind->columns; column->name; column++)
        for (uint32_t i = 0; i < runs.count; i++)
            BERTH_PUSH(arena, made->cells, word(arena, json_object_get(find(runs.items[i], kind->path), name), column));
}

static sheet break_down(const struct breakdown *kind, run_list runs, berth_arena *arena) {
    sheet made = {.title = kind->title};
    BERTH_PUSH(arena, made.headings, kind->heading);
    for (const figure *column = kind->columns; column->name; column++)
        for (uint32_t i = 0; i < runs.count; i++)
            BERTH_PUSH(arena, made.headings,
                       runs.count == 1 ? column->name
                       : i             ? "B"
                                       : berth_format(arena, "%s:A", column->name));
    for (uint32_t i = 0; i < runs.count; i++) {
        json_t *rows = find(runs.items[i], kind->path);
        for (void *at = json_object_iter(rows); at; at = json_object_iter_next(rows, at))
            if (!i || !json_object_get(find(runs.items[0], kind->path), json_object_iter_key(at)))
                add_row(&made, kind, json_object_iter_key(at), runs, arena);
    }
    return made;
}

sheets sheets_of(json_t *report, berth_arena *arena) {
    const json_t *compared = json_object_get(report, "runs");
    run_list runs = {0};
    for (size_t i = 0; i < json_array_size(compared); i++) BERTH_PUSH(arena, runs, json_array_get(compared, i));
    if (!compared) BERTH_PUSH(arena, runs, report);
    sheets all = {0};
    BERTH_PUSH(arena, all, summarise(runs, arena));
    for (size_t i = 0; i < G_N_ELEMENTS(breakdowns); i++) {
        const sheet made = break_down(&breakdowns[i], runs, arena);
        if (made.cells.count) BERTH_PUSH(arena, all, made);
    }
    return all;
}
