/* Folds a simulation's events into one small record for each job, and sums for the rest.
 * From its submission to its end a job is either waiting or running; it runs from an attempt's start to its release. */
#include "simulator/report/tally.h"

/* Where an eviction is counted. */
typedef struct {
    loss *reason, *pool;
} blame;

struct attempt {
    blame blamed; /* zero until it is evicted */
    job_size held;
    uint32_t count;
    struct {
        resource_use *resource;
        double amount;
    } uses[];
};

static int by_name(const void *a, const void *b) { return strcmp(a, b); }

tally *tally_new(const char *label) {
    tally *self = g_new(tally, 1);
    *self = (tally){.jobs = g_array_new(false, false, sizeof(job_record)),
                    .queues = g_tree_new(by_name),
                    .users = g_tree_new(by_name),
                    .losses = g_tree_new(by_name),
                    .pool_losses = g_tree_new(by_name),
                    .resources = g_tree_new(by_name),
                    .texts = g_string_chunk_new(1 << 16),
                    .arena = berth_arena_new(),
                    .scratch = berth_arena_new()};
    g_autofree char *valid = g_utf8_make_valid(label, -1);
    self->label = g_string_chunk_insert(self->texts, valid);
    return self;
}

void tally_free(tally *self) {
    json_decref(self->plugins);
    for (guint i = 0; i < self->jobs->len; i++) g_free(tally_job(self, i)->attempt);
    g_array_unref(self->jobs);
    g_tree_unref(self->queues);
    g_tree_unref(self->users);
    g_tree_unref(self->losses);
    g_tree_unref(self->pool_losses);
    g_tree_unref(self->resources);
    g_string_chunk_free(self->texts);
    berth_arena_free(self->arena);
    berth_arena_free(self->scratch);
    g_free(self);
}

void *tally_entry(tally *self, GTree *entries, const char *name, size_t size) {
    void *entry = g_tree_lookup(entries, name);
    if (entry) return entry;
    entry = berth_alloc(self->arena, size);
    g_tree_insert(entries, g_string_chunk_insert_const(self->texts, name), entry);
    return entry;
}

static party *party_of(tally *self, GTree *parties, const char *name) {
    party *found = tally_entry(self, parties, name ? name : "", sizeof *found);
    if (found->name) return found;
    found->name = g_string_chunk_insert_const(self->texts, name ? name : "");
    if (parties == self->queues) {
        found->gpus = berth_alloc(self->arena, sizeof(curve));
        found->cpus = berth_alloc(self->arena, sizeof(curve));
    }
    return found;
}

static int by_id(const void *id, const void *record) {
    berth_job_id a = *(const berth_job_id *)id, b = ((const job_record *)record)->id;
    return (a > b) - (a < b);
}

static job_record *record_of(const tally *self, berth_job_id id) {
    return bsearch(&id, self->jobs->data, self->jobs->len, sizeof(job_record), by_id);
}

static void add_thousandths(job_size *size, const char *resource, berth_amount amount) {
    if (berth_resource_is_gpu(resource)) size->gpus += (double)amount;
    if (g_str_equal(resource, "cpu")) size->cpus += (double)amount;
}

static void begin_waiting(tally *self, job_record *record, berth_time now) {
    record->waiting_since = now;
    curve_change(&self->waiting, now, 1);
}

static void end_waiting(tally *self, job_record *record, berth_time now) {
    if (record->waiting_since == NOT_YET) return;
    const berth_time span = now - record->waiting_since;
    record->waited += span;
    record->queue->waited += (double)span;
    record->user->waited += (double)span;
    record->waiting_since = NOT_YET;
    curve_change(&self->waiting, now, -1);
}

static void submit(tally *self, const berth_event_job_submitted *event, berth_time now) {
    job_record record = {.id = event->job,
                         .name = event->name ? g_string_chunk_insert(self->texts, event->name) : NULL,
                         .queue = party_of(self, self->queues, event->queue),
                         .user = party_of(self, self->users, event->user),
                         .submitted = now,
                         .first_start = NOT_YET,
                         .last_start = NOT_YET,
                         .end = NOT_YET};
    job_size asked = {0};
    for (uint32_t i = 0; i < event->spec->pod_sets.count; i++) {
        const berth_pod_set *pods = event->spec->pod_sets.items[i];
        record.pods = berth_add(record.pods, pods->count);
        for (uint32_t k = 0; k < pods->requests.count; k++)
            add_thousandths(&asked, pods->requests.items[k].name,
                            berth_multiply(pods->requests.items[k].value, pods->count));
    }
    record.size = (job_size){asked.gpus / 1000, asked.cpus / 1000};
    self->has_gpus |= asked.gpus > 0;
    begin_waiting(self, &record, now);
    g_array_append_val(self->jobs, record);
}

static const char *nodes_of(tally *self, const berth_job *job) {
    berth_arena_clear(self->scratch);
    berth_assignment_list pod_sets = berth_job_assignments(job, self->scratch);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) names = g_string_new(NULL);
    for (uint32_t i = 0; i < pod_sets.count; i++)
        for (uint32_t k = 0; k < pod_sets.items[i]->places.count; k++) {
            const char *node = pod_sets.items[i]->places.items[k]->node;
            if (g_hash_table_add(seen, (char *)node))
                g_string_append(g_string_append(names, names->len ? " " : ""), node);
        }
    return g_string_chunk_insert_const(self->texts, names->str);
}

static void begin_attempt(tally *self, const berth_state *state, job_record *record, const berth_job *job,
                          berth_time now) {
    const berth_demand *charges = berth_job_charges(job);
    attempt *run = record->attempt = g_malloc0(sizeof *run + charges->count * sizeof run->uses[0]);
    for (; run->count < charges->count; run->count++) {
        const berth_portion *each = &charges->items[run->count];
        const char *resource = berth_slot_resource(state, each->slot);
        run->uses[run->count].resource = tally_entry(self, self->resources, resource, sizeof(resource_use));
        run->uses[run->count].amount = (double)each->amount / (double)berth_resource_scale(resource);
        add_thousandths(&run->held, resource, each->amount);
    }
    curve_change(record->queue->gpus, now, run->held.gpus);
    curve_change(record->queue->cpus, now, run->held.cpus);
    end_waiting(self, record, now);
    record->last_start = now;
    if (record->first_start == NOT_YET) record->first_start = now;
    record->nodes = nodes_of(self, job);
}

/* Returns its GPU-hours and CPU-hours. */
static job_size end_attempt(job_record *record, berth_time now) {
    g_autofree attempt *run = g_steal_pointer(&record->attempt);
    if (!run) return (job_size){0};
    const double span = (double)(now - record->last_start);
    const job_size work = {in_hours(span) * run->held.gpus / 1000, in_hours(span) * run->held.cpus / 1000};
    for (uint32_t i = 0; i < run->count; i++) run->uses[i].resource->used += in_hours(span) * run->uses[i].amount;
    curve_change(record->queue->gpus, now, -run->held.gpus);
    curve_change(record->queue->cpus, now, -run->held.cpus);
    record->queue->gpu_hours += work.gpus;
    record->queue->cpu_hours += work.cpus;
    record->queue->ran += span;
    record->user->ran += span;
    return work;
}

/* The pool of the job's first node, or NULL. */
static const berth_pool_spec *pool_of(tally *self, const berth_state *state, const berth_job *job) {
    berth_arena_clear(self->scratch);
    berth_assignment_list pod_sets = berth_job_assignments(job, self->scratch);
    for (uint32_t i = 0; i < pod_sets.count; i++) {
        if (!pod_sets.items[i]->places.count) continue;
        const berth_node *node = berth_find_node(state, pod_sets.items[i]->places.items[0]->node);
        return node ? berth_node_pool(node) : NULL;
    }
    return NULL;
}

static loss *count_eviction(tally *self, GTree *losses, const char *name, const job_record *record,
                            const berth_job *job) {
    loss *sum = tally_entry(self, losses, name, sizeof *sum);
    sum->count++;
    sum->running += record->attempt != NULL;
    sum->checkpointing += record->attempt && berth_job_wants(job)->checkpoints;
    return sum;
}

static void evict(tally *self, const berth_state *state, job_record *record, const berth_job *job, const char *reason) {
    const berth_pool_spec *pool = pool_of(self, state, job);
    blame blamed = {.reason = count_eviction(self, self->losses, reason, record, job)};
    if (pool) blamed.pool = count_eviction(self, self->pool_losses, pool->name, record, job);
    if (record->attempt) record->attempt->blamed = blamed;
}

static void add_lost(loss *sum, job_size work) {
    sum->gpu_hours += work.gpus;
    sum->cpu_hours += work.cpus;
}

/* exec-simulated starts every attempt from the beginning, so all of this one is lost, checkpoints or not. One that the
 * job has failed by itself is no eviction. */
static void requeue(tally *self, const berth_state *state, job_record *record, const berth_event_job_requeued *event,
                    berth_time now) {
    if (!record->attempt) return;
    if (!record->attempt->blamed.reason && !event->retry)
        evict(self, state, record, berth_find_job(state, event->job), "AttemptLost");
    const blame blamed = record->attempt->blamed;
    const job_size work = end_attempt(record, now);
    if (blamed.reason) add_lost(blamed.reason, work);
    if (blamed.pool) add_lost(blamed.pool, work);
    begin_waiting(self, record, now);
}

static void finish(tally *self, job_record *record, const berth_job *job, berth_time now) {
    const berth_time limit = berth_job_wants(job)->time_limit;
    record->timed_out = record->attempt && berth_job_status(job) == BERTH_JOB_STATE_FAILED && limit &&
                        now - record->last_start >= limit;
    record->end = now;
    end_attempt(record, now);
    end_waiting(self, record, now);
}

static void on_event(void *context, const berth_state *state, berth_topic topic, const void *body) {
    tally *self = context;
    const berth_time time = ((const berth_event_header *)body)->time;
    if (!self->start) self->start = time;
    const berth_time now = time - self->start;
    self->has_changed = true;
    if (topic == BERTH_EVENT_JOB_SUBMITTED) submit(self, body, now);
    if (!event_is_about_a_job(topic) || topic == BERTH_EVENT_JOB_DEFERRED || topic == BERTH_EVENT_JOB_FORGOTTEN) return;
    const berth_job_id id = ((const berth_event_job_held *)body)->job;
    const berth_job *job = berth_find_job(state, id);
    job_record *record = record_of(self, id);
    record->state = (uint8_t)berth_job_status(job);
    record->attempts = (uint32_t)berth_job_attempt(job);
    switch (topic) {
    case BERTH_EVENT_JOB_STARTED: begin_attempt(self, state, record, job, now); break;
    case BERTH_EVENT_JOB_EVICTED:
        evict(self, state, record, job, ((const berth_event_job_evicted *)body)->reason);
        break;
    case BERTH_EVENT_JOB_REQUEUED: requeue(self, state, record, body, now); break;
    case BERTH_EVENT_JOB_FINISHED: finish(self, record, job, now); break;
    default: break;
    }
}

static void on_settled(void *context, berth_state *state, berth_time now) {
    tally *self = context;
    if (!self->start) self->start = now;
    missed_count(self, state, now);
}

static void on_ended(void *context, berth_state *state, berth_time now) {
    tally *self = context;
    self->has_changed = true;
    on_settled(self, state, now);
    self->span = now - self->start;
    for (guint i = 0; i < self->jobs->len; i++) {
        end_attempt(tally_job(self, i), self->span);
        end_waiting(self, tally_job(self, i), self->span);
    }
    curve_change(&self->waiting, self->span, 0);
    for (GTreeNode *at = g_tree_node_first(self->queues); at; at = g_tree_node_next(at)) {
        party *queue = g_tree_node_value(at);
        curve_change(queue->gpus, self->span, 0);
        curve_change(queue->cpus, self->span, 0);
    }
    self->usage = accounts_read(state, now, self->arena);
    capacity_count(self, state);
}

spectator tally_spectator(tally *self) {
    return (spectator){.context = self, .event = on_event, .settled = on_settled, .ended = on_ended};
}
