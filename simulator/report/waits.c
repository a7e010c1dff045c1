/* The statistics of waits. Percentiles are exact and by nearest rank, so each is a wait that some job had. */
#include "simulator/report/tally.h"

#include <math.h>

typedef struct {
    int64_t jobs;
    GArray *first, *total; /* of berth_time, for the jobs that started */
} sample;

static sample *sample_new(void) {
    sample *self = g_new0(sample, 1);
    self->first = g_array_new(false, false, sizeof(berth_time));
    self->total = g_array_new(false, false, sizeof(berth_time));
    return self;
}

static void sample_free(void *data) {
    sample *self = data;
    g_array_unref(self->first);
    g_array_unref(self->total);
    g_free(self);
}

static void sample_add(sample *self, const job_record *job) {
    self->jobs++;
    if (job->first_start == NOT_YET) return;
    berth_time wait = job->first_start - job->submitted;
    g_array_append_val(self->first, wait);
    g_array_append_val(self->total, job->waited);
}

static int ascending(const void *left, const void *right) {
    berth_time a = *(const berth_time *)left, b = *(const berth_time *)right;
    return (a > b) - (a < b);
}

static json_t *mean(const GArray *waits) {
    double sum = 0;
    for (guint i = 0; i < waits->len; i++) sum += (double)g_array_index(waits, berth_time, i);
    return waits->len ? json_real(in_seconds(sum / waits->len)) : json_null();
}

static json_t *percentile(const GArray *sorted, uint64_t percent) {
    if (!sorted->len) return json_null();
    const uint64_t rank = (sorted->len * percent + 99) / 100;
    const berth_time wait = g_array_index(sorted, berth_time, rank - 1);
    return json_real(in_seconds((double)wait));
}

static json_t *describe(sample *self) {
    g_array_sort(self->first, ascending);
    g_array_sort(self->total, ascending);
    return json_pack(
        "{sI sI so so so so so so so so}", "jobs", (json_int_t)self->jobs, "never_started",
        (json_int_t)(self->jobs - self->first->len), "mean", mean(self->first), "p50", percentile(self->first, 50),
        "p90", percentile(self->first, 90), "p95", percentile(self->first, 95), "p99", percentile(self->first, 99),
        "max", percentile(self->first, 100), "total_mean", mean(self->total), "total_p95", percentile(self->total, 95));
}

/* Sizes fall into classes that start at powers of two. */
enum { CLASS_NONE = -2, CLASS_FRACTION = -1 };

static int class_of(double size) { return size <= 0 ? CLASS_NONE : size < 1 ? CLASS_FRACTION : ilogb(size); }

static char *class_name(int class) {
    if (class <= 0) return g_strdup(class == CLASS_NONE ? "0" : class == CLASS_FRACTION ? "<1" : "1");
    return g_strdup_printf("%.0f-%.0f", ldexp(1, class), ldexp(2, class) - 1);
}

static int by_class(const void *a, const void *b, void *unused G_GNUC_UNUSED) {
    return GPOINTER_TO_INT(a) - GPOINTER_TO_INT(b);
}

static int by_name(const void *a, const void *b, void *unused G_GNUC_UNUSED) { return strcmp(a, b); }

static sample *sample_in(GTree *samples, const void *key) {
    sample *found = g_tree_lookup(samples, key);
    if (!found) g_tree_insert(samples, (void *)key, found = sample_new());
    return found;
}

static double gpus_of(const job_record *job) { return job->size.gpus; }
static double cpus_of(const job_record *job) { return job->size.cpus; }
static double pods_of(const job_record *job) { return (double)job->pods; }

static json_t *by_size(const tally *self, double (*size_of)(const job_record *)) {
    g_autoptr(GTree) samples = g_tree_new_full(by_class, NULL, NULL, sample_free);
    for (guint i = 0; i < self->jobs->len; i++)
        sample_add(sample_in(samples, GINT_TO_POINTER(class_of(size_of(tally_job(self, i))))), tally_job(self, i));
    json_t *classes = json_object();
    for (GTreeNode *at = g_tree_node_first(samples); at; at = g_tree_node_next(at)) {
        g_autofree char *name = class_name(GPOINTER_TO_INT(g_tree_node_key(at)));
        json_object_set_new(classes, name, describe(g_tree_node_value(at)));
    }
    return classes;
}

static json_t *by_queue(const tally *self) {
    g_autoptr(GTree) samples = g_tree_new_full(by_name, NULL, NULL, sample_free);
    for (guint i = 0; i < self->jobs->len; i++)
        sample_add(sample_in(samples, tally_job(self, i)->queue->name), tally_job(self, i));
    json_t *queues = json_object();
    for (GTreeNode *at = g_tree_node_first(samples); at; at = g_tree_node_next(at))
        json_object_set_new(queues, g_tree_node_key(at), describe(g_tree_node_value(at)));
    return queues;
}

static json_t *distribution(const GArray *sorted) {
    static const struct {
        const char *name;
        berth_time most;
    } bins[] = {{"0", 0},         {"1m", 60000},    {"10m", 600000},   {"1h", 3600000},
                {"6h", 21600000}, {"1d", 86400000}, {"7d", 604800000}, {"more", BERTH_NEVER}};
    json_t *counts = json_object();
    for (guint bin = 0, at = 0; bin < G_N_ELEMENTS(bins); bin++) {
        const guint from = at;
        while (at < sorted->len && g_array_index(sorted, berth_time, at) <= bins[bin].most) at++;
        json_object_set_new(counts, bins[bin].name, json_integer(at - from));
    }
    return counts;
}

json_t *waits_json(const tally *self) {
    sample *all = sample_new();
    for (guint i = 0; i < self->jobs->len; i++) sample_add(all, tally_job(self, i));
    json_t *waits = json_pack("{so}", "all", describe(all));
    json_object_set_new(waits, "distribution", distribution(all->first));
    sample_free(all);
    json_object_set_new(waits, "by_queue", by_queue(self));
    json_object_set_new(waits, self->has_gpus ? "by_gpus" : "by_cpus",
                        by_size(self, self->has_gpus ? gpus_of : cpus_of));
    json_object_set_new(waits, "by_pods", by_size(self, pods_of));
    return waits;
}
