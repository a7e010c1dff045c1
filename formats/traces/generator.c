/* Makes a trace from classes of jobs. Each class draws from a stream of its own, seeded by its name, so changing one
 * class leaves the jobs of the others as they were. */
#include "formats/traces/distribution.h"
#include "formats/traces/reader.h"

typedef struct {
    const char *name, *user;
    berth_strings queues;
    berth_time from, until;
    int64_t count, priority;
    distribution every, duration, pods, time_limit;
    double limit_factor;
    BERTH_LIST(berth_amounts) sizes;
    distribution size; /* an index of those */
    berth_time block_wait;
    bool checkpoints;
} job_class;

static int64_t read_span(reader *r, const datum *value) {
    const berth_time span = datum_duration(r, value, 0);
    if (value && span > TRACE_MAX_SPAN) datum_fail(r, value, "\"%s\" may be at most 100 years", value->key);
    return span;
}

static int64_t read_count(reader *r, const datum *value) { return datum_integer(r, value, 1, TRACE_MAX_PODS, 1); }

static distribution read_spans(reader *r, const datum *value) {
    return distribution_read(r, value, read_span, TRACE_MAX_SPAN);
}

static void read_sizes(reader *r, const datum *requests, job_class *self) {
    datum_list choices = {&requests, 1, 0};
    if (requests && requests->kind == DATUM_MAP && datum_get(r, requests, "one_of"))
        choices = distribution_read_choices(r, requests, &self->size);
    for (uint32_t i = 0; i < choices.count; i++) {
        berth_amounts size = datum_amounts(r, choices.items[i]);
        if (!size.count) BERTH_PUSH(r->arena, size, (berth_named_amount){"cpu", berth_resource_scale("cpu")});
        BERTH_PUSH(r->arena, self->sizes, size);
        BERTH_PUSH(r->arena, self->size.values, i);
    }
}

static berth_strings read_queues(reader *r, const datum *entry) {
    const datum *one = datum_get(r, entry, "queue"), *several = datum_get(r, entry, "queues");
    datum_refuse_together(r, several, one);
    berth_strings queues = datum_strings(r, several);
    if (!queues.count) BERTH_PUSH(r->arena, queues, datum_text(r, one, NULL));
    return queues;
}

static job_class read_class(reader *r, const datum *entry, berth_time span) {
    job_class self = {.name = datum_need_name(r, entry, "name")};
    r->subject = berth_format(r->arena, "class \"%s\"", self.name);
    datum_refuse_unknown(r, entry,
                         WORDS("name", "queue", "queues", "user", "every", "count", "from", "until", "duration", "pods",
                               "requests", "priority", "time_limit", "time_limit_factor", "checkpoints",
                               "wait_for_block"));
    self.queues = read_queues(r, entry);
    self.user = datum_text(r, datum_get(r, entry, "user"), self.name);
    self.every = read_spans(r, datum_need(r, entry, "every"));
    self.count = datum_integer(r, datum_get(r, entry, "count"), 1, TRACE_MAX_JOBS, INT64_MAX);
    self.from = read_span(r, datum_get(r, entry, "from"));
    self.until = datum_get(r, entry, "until") ? read_span(r, datum_get(r, entry, "until")) : span;
    if (self.count == INT64_MAX && self.until == TRACE_MAX_SPAN)
        datum_fail(r, entry, "its jobs never stop coming; give it \"count\" or \"until\", or the file a \"span\"");
    self.duration = read_spans(r, datum_need(r, entry, "duration"));
    self.pods = distribution_read(r, datum_get(r, entry, "pods"), read_count, TRACE_MAX_PODS);
    read_sizes(r, datum_get(r, entry, "requests"), &self);
    self.priority = datum_priority(r, datum_get(r, entry, "priority")).value;
    self.time_limit = read_spans(r, datum_get(r, entry, "time_limit"));
    self.limit_factor = datum_number(r, datum_get(r, entry, "time_limit_factor"), 0);
    if (self.limit_factor > 0 && datum_get(r, entry, "time_limit"))
        datum_fail(r, entry, "give \"time_limit\" or \"time_limit_factor\", not both");
    self.checkpoints = datum_boolean(r, datum_get(r, entry, "checkpoints"), false);
    self.block_wait = read_span(r, datum_get(r, entry, "wait_for_block"));
    return self;
}

static void add_job(trace_reader *self, const job_class *kind, const char *queue, berth_time at, GRand *random) {
    berth_submission *job =
        trace_add(self, at, distribution_draw(&kind->duration, random), kind->name, kind->user, queue);
    berth_job_spec *spec = job->spec;
    trace_pods(job)->count = distribution_draw(&kind->pods, random);
    trace_pods(job)->requests = kind->sizes.items[distribution_draw(&kind->size, random)];
    job->priority = (berth_optional){true, kind->priority};
    spec->time_limit = distribution_draw(&kind->time_limit, random);
    if (kind->limit_factor > 0) spec->time_limit = trace_scale_span(spec->duration, kind->limit_factor);
    spec->checkpoints = kind->checkpoints;
    spec->block_wait = kind->block_wait;
}

/* Walks the arrivals in one queue, and returns how many there are, stopping above `most`. Adds them if `add`. */
static int64_t stream(trace_reader *self, const job_class *kind, const char *queue, uint32_t seed, int64_t most,
                      bool add) {
    const guint32 seeds[] = {seed, g_str_hash(kind->name), g_str_hash(queue ? queue : "")};
    g_autoptr(GRand) gaps = g_rand_new_with_seed_array(seeds, G_N_ELEMENTS(seeds));
    g_autoptr(GRand) shapes = g_rand_new_with_seed(g_rand_int(gaps));
    int64_t count = 0;
    berth_time at = kind->from + (kind->every.law == FIXED ? 0 : distribution_draw(&kind->every, gaps));
    for (; at < kind->until && count < kind->count && count <= most;
         at += distribution_draw(&kind->every, gaps), count++)
        if (add) add_job(self, kind, queue, at, shapes);
    return count;
}

/* Jobs are counted before they are made, so that a slip in a rate is refused without filling the memory. */
static void generate(trace_reader *self, const job_class *kind, uint32_t seed) {
    const uint32_t before = self->result.load.arrivals.count;
    int64_t room = TRACE_MAX_JOBS - (int64_t)before;
    for (uint32_t i = 0; i < kind->queues.count && room >= 0; i++)
        room -= stream(self, kind, kind->queues.items[i], seed, room, false);
    if (room < 0) trace_fail(self, "a trace may have at most %d jobs; make \"every\" longer", TRACE_MAX_JOBS);
    for (uint32_t i = 0; i < kind->queues.count && room >= 0; i++)
        stream(self, kind, kind->queues.items[i], seed, TRACE_MAX_JOBS, true);
    if (self->result.load.arrivals.count == before)
        datum_warn(&self->base, &self->place, "no job of it arrives before \"until\" or the end of \"span\"");
}

static void read_document(reader *r, const datum *root) {
    trace_reader *self = (trace_reader *)r;
    datum_refuse_unknown(r, root, WORDS("seed", "start", "span", "classes"));
    const uint32_t seed = (uint32_t)datum_integer(r, datum_get(r, root, "seed"), 0, UINT32_MAX, 1);
    const berth_time span = datum_get(r, root, "span") ? read_span(r, datum_get(r, root, "span")) : TRACE_MAX_SPAN;
    if (datum_get(r, root, "start")) self->result.load.start = datum_time(r, datum_get(r, root, "start"));
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    DATUM_EACH(r, entry, datum_items(r, datum_need(r, root, "classes"))) {
        const job_class kind = read_class(r, entry, span);
        self->place.line = entry->line;
        if (!g_hash_table_add(names, (char *)kind.name)) trace_fail(self, "it is defined twice");
        if (!r->failed) generate(self, &kind, seed);
        r->subject = NULL;
    }
}

void trace_read_generator(trace_reader *self, const char *text) { yaml_read_text(&self->base, text, read_document); }
