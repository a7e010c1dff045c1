/* Chooses the charts of a report, and works out their values. */
#include "simulator/report/chart.h"
#include "simulator/report/tally.h"

typedef struct {
    const tally *tally;
    json_t *figures;
    const berth_strings *named; /* the queues that have a colour of their own, the same in both runs */
    berth_arena *arena;
} run;

static double *add_layer(chart *drawn, const char *name, int colour, berth_arena *arena) {
    double *values = berth_alloc(arena, (size_t)(drawn->length + 1) * sizeof *values);
    BERTH_PUSH(arena, drawn->layers, (series){name, values, colour});
    return values;
}

static chart over_time(const tally *self, const char *title) {
    return (chart){.title = title,
                   .length = curve_length(&self->waiting),
                   .step = in_seconds((double)curve_width(&self->waiting)),
                   .span = in_seconds((double)self->span)};
}

static void add_use(double *values, const tally *self, const party *queue) {
    const curve *use = self->has_gpus ? queue->gpus : queue->cpus;
    for (int i = 0; i < curve_length(use); i++) values[i] += curve_average(use, i) / 1000;
}

static bool is_named(const berth_strings *named, const char *name) {
    for (uint32_t i = 0; i < named->count; i++)
        if (g_str_equal(named->items[i], name)) return true;
    return false;
}

static chart use_chart(const run *of) {
    chart drawn = over_time(of->tally, of->tally->has_gpus ? "GPUs in use, by queue" : "CPUs in use, by queue");
    for (uint32_t i = 0; i < of->named->count; i++) {
        const party *queue = g_tree_lookup(of->tally->queues, of->named->items[i]);
        if (queue) add_use(add_layer(&drawn, queue->name, (int)i, of->arena), of->tally, queue);
    }
    double *rest = NULL;
    for (GTreeNode *at = g_tree_node_first(of->tally->queues); at; at = g_tree_node_next(at)) {
        if (is_named(of->named, g_tree_node_key(at))) continue;
        if (!rest) rest = add_layer(&drawn, "other queues", CHART_COLOURS - 1, of->arena);
        add_use(rest, of->tally, g_tree_node_value(at));
    }
    return drawn;
}

static chart waiting_chart(const run *of) {
    chart drawn = over_time(of->tally, "Jobs waiting");
    double *values = add_layer(&drawn, "jobs", 0, of->arena);
    for (int i = 0; i < drawn.length; i++) values[i] = curve_average(&of->tally->waiting, i);
    return drawn;
}

static chart by_key(const char *title, json_t *object, berth_arena *arena) {
    chart drawn = {.title = title, .categories = berth_alloc(arena, (json_object_size(object) + 1) * sizeof(char *))};
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        drawn.categories[drawn.length++] = json_object_iter_key(at);
    return drawn;
}

static chart wait_chart(const run *of) {
    json_t *bins = json_object_get(json_object_get(of->figures, "waits"), "distribution");
    chart drawn = by_key("Jobs by wait", bins, of->arena);
    double *values = add_layer(&drawn, "jobs that started", 0, of->arena);
    for (int i = drawn.length - 1; i >= 0; i--) {
        const char **name = &drawn.categories[i];
        values[i] = json_number_value(json_object_get(bins, *name));
        *name = !i                      ? "none"
                : i == drawn.length - 1 ? berth_format(of->arena, "over %s", name[-1])
                                        : berth_format(of->arena, "%s to %s", name[-1], *name);
    }
    return drawn;
}

static json_t *pools_of(const run *of) { return json_object_get(json_object_get(of->figures, "cost"), "by_pool"); }

static chart cost_chart(const run *of) {
    chart drawn = by_key("Cost by pool", pools_of(of), of->arena);
    double *used = add_layer(&drawn, "used by jobs", 0, of->arena), *idle = add_layer(&drawn, "idle", 1, of->arena);
    for (int i = 0; i < drawn.length; i++) {
        const json_t *pool = json_object_get(pools_of(of), drawn.categories[i]);
        idle[i] = json_number_value(json_object_get(pool, "idle_cost"));
        used[i] = MAX(0, json_number_value(json_object_get(pool, "cost")) - idle[i]);
    }
    return drawn;
}

static berth_strings busiest_queues(const tally *self, berth_arena *arena) {
    berth_strings named = {0};
    while (named.count < MIN(CHART_COLOURS - 1, (uint32_t)g_tree_nnodes(self->queues))) {
        const char *busiest = NULL;
        double most = -1;
        for (GTreeNode *at = g_tree_node_first(self->queues); at; at = g_tree_node_next(at)) {
            const party *queue = g_tree_node_value(at);
            const double hours = self->has_gpus ? queue->gpu_hours : queue->cpu_hours;
            if (hours <= most || is_named(&named, queue->name)) continue;
            busiest = queue->name;
            most = hours;
        }
        BERTH_PUSH(arena, named, busiest);
    }
    return named;
}

static void write_row(FILE *file, chart (*make)(const run *), const run *runs, int count) {
    chart *charts = berth_alloc(runs->arena, (size_t)count * sizeof *charts);
    for (int i = 0; i < count; i++) {
        charts[i] = make(&runs[i]);
        if (count > 1) charts[i].title = berth_format(runs->arena, "%s: %s", i ? "B" : "A", charts[i].title);
    }
    charts_write(file, charts, count, runs->arena);
}

void plots_write(FILE *file, const tally *first, const tally *other, json_t *report, berth_arena *arena) {
    const berth_strings named = busiest_queues(first, arena);
    const json_t *compared = json_object_get(report, "runs");
    const run runs[] = {{first, other ? json_array_get(compared, 0) : report, &named, arena},
                        {other, json_array_get(compared, 1), &named, arena}};
    const int count = other ? 2 : 1;
    fputs("<h2>Charts</h2>\n<div class=\"charts\">\n", file);
    write_row(file, use_chart, runs, count);
    write_row(file, waiting_chart, runs, count);
    write_row(file, wait_chart, runs, count);
    if (json_object_size(pools_of(&runs[0])) || json_object_size(pools_of(&runs[1])))
        write_row(file, cost_chart, runs, count);
    fputs("</div>\n", file);
}
