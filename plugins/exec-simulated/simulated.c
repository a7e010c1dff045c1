/* An executor that starts nothing: a job runs for its stated duration, or else until it is stopped.
 * An attempt's end follows from the state alone, so the timers are a cache that `synced` rebuilds. The exception is
 * the work that jobs have saved under `checkpoint_interval`, which is forgotten when the plugin stops. */
#include <berth/fleet.h>
#include <berth/plugin.h>
#include <glib.h>

typedef struct {
    berth_job_id job;
    berth_time due;
} timer;

typedef struct {
    berth_job_id job;
    int64_t attempt; /* the last that has added to `work` */
    berth_time work, before;
} checkpoint;

typedef struct {
    berth_time checkpoint_interval; /* 0 if every attempt starts over */
    GHashTable *checkpoints;        /* by job id */
    GSequence *timers;              /* soonest first */
    GHashTable *by_job;             /* a job's id to its place in `timers` */
} simulation;

static int compare_timers(const void *left, const void *right, void *unused G_GNUC_UNUSED) {
    const timer *a = left, *b = right;
    if (a->due != b->due) return a->due < b->due ? -1 : 1;
    return (a->job > b->job) - (a->job < b->job);
}

/* What the present attempt has to do; 0 if it has no end. */
static berth_time duration_of(berth_plugin *self, const berth_job *job) {
    const simulation *sim = berth_data(self);
    const checkpoint *saved = g_hash_table_lookup(sim->checkpoints, &(berth_job_id){berth_job_number(job)});
    return berth_job_wants(job)->duration - (!saved                                     ? 0
                                             : saved->attempt == berth_job_attempt(job) ? saved->before
                                                                                        : saved->work);
}

static void save_work(berth_plugin *self, const berth_job *job) {
    simulation *sim = berth_data(self);
    const berth_job_spec *spec = berth_job_wants(job);
    if (!sim->checkpoint_interval || !spec->checkpoints || !spec->duration || !berth_job_started(job)) return;
    const berth_time ran = MAX(0, berth_now(self) - berth_job_started(job)),
                     before = spec->duration - duration_of(self, job);
    const checkpoint next = {berth_job_number(job), berth_job_attempt(job),
                             before + ran - ran % sim->checkpoint_interval, before};
    checkpoint *kept = g_memdup2(&next, sizeof next);
    g_hash_table_replace(sim->checkpoints, &kept->job, kept);
}

static bool outlasts_limit(berth_plugin *self, const berth_job *job) {
    const berth_time limit = berth_job_wants(job)->time_limit, duration = duration_of(self, job);
    return limit && (!duration || duration > limit);
}

static berth_time natural_end(berth_plugin *self, const berth_job *job) {
    berth_time span = outlasts_limit(self, job) ? berth_job_wants(job)->time_limit : duration_of(self, job);
    return span ? berth_add(berth_job_started(job), span) : BERTH_NEVER;
}

static void report(berth_plugin *self, const berth_job *job, berth_outcome outcome) {
    berth_report seen = {.job = berth_job_number(job), .attempt = berth_job_attempt(job), .outcome = outcome};
    seen.exit_code.set = outcome == BERTH_OUTCOME_SUCCEEDED;
    if (outcome == BERTH_OUTCOME_TIMED_OUT)
        seen.message = berth_format(berth_scratch(self), "it reached its time limit of %s",
                                    berth_duration_text(berth_scratch(self), berth_job_wants(job)->time_limit));
    berth_report_attempt(self, &seen);
}

static void report_natural_end(berth_plugin *self, const berth_job *job) {
    report(self, job, outlasts_limit(self, job) ? BERTH_OUTCOME_TIMED_OUT : BERTH_OUTCOME_SUCCEEDED);
}

static void drop_timer(simulation *sim, berth_job_id job) {
    GSequenceIter *place = g_hash_table_lookup(sim->by_job, &job);
    if (!place) return;
    g_hash_table_remove(sim->by_job, &job);
    g_sequence_remove(place);
}

static void set_timer(berth_plugin *self, const berth_job *job) {
    simulation *sim = berth_data(self);
    timer wanted = {.job = berth_job_number(job), .due = natural_end(self, job)};
    if (wanted.due == BERTH_NEVER) return;
    timer *kept = g_memdup2(&wanted, sizeof wanted);
    GSequenceIter *place = g_sequence_insert_sorted(sim->timers, kept, compare_timers, NULL);
    g_hash_table_insert(sim->by_job, &kept->job, place);
    if (g_sequence_iter_is_begin(place)) berth_wake_at(self, wanted.due);
}

static void reconcile(berth_plugin *self, const berth_job *job) {
    if (berth_job_may_start(job)) {
        report(self, job, BERTH_OUTCOME_STARTED);
    } else if (berth_job_status(job) == BERTH_JOB_STATE_RUNNING) {
        set_timer(self, job);
    } else if (berth_job_status(job) == BERTH_JOB_STATE_STOPPING) {
        if (berth_job_started(job) && natural_end(self, job) <= berth_now(self)) {
            report_natural_end(self, job);
            return;
        }
        save_work(self, job);
        report(self, job, BERTH_OUTCOME_STOPPED);
    }
}

static int job_changed(berth_plugin *self, const berth_job *job, berth_error *err G_GNUC_UNUSED) {
    drop_timer(berth_data(self), berth_job_number(job));
    reconcile(self, job);
    return 0;
}

static int wake(berth_plugin *self, berth_error *err G_GNUC_UNUSED) {
    simulation *sim = berth_data(self);
    berth_time now = berth_now(self);
    while (!g_sequence_is_empty(sim->timers)) {
        const timer *first = g_sequence_get(g_sequence_get_begin_iter(sim->timers));
        if (first->due > now) {
            berth_wake_at(self, first->due);
            break;
        }
        report_natural_end(self, berth_find_job(berth_replica(self), first->job));
        drop_timer(sim, first->job);
    }
    return 0;
}

/* Nothing has to join a cluster here, so a machine is ready as soon as it runs. If the report is lost, `synced` repeats
 * it. */
static void confirm(berth_plugin *self, const berth_instance *instance) {
    const berth_pool_spec *pool = berth_find_pool(berth_replica(self), instance->pool);
    if (instance->phase != BERTH_INSTANCE_PHASE_RUNNING || !pool || !berth_executes_flavor(self, pool->flavor)) return;
    berth_instance ready = {.node = instance->node, .phase = BERTH_INSTANCE_PHASE_READY, .id = instance->id},
                   *each = &ready;
    berth_request(self, BERTH_REQUEST_INSTANCE_REPORT, &(berth_request_instance_report){.instances = {&each, 1, 0}},
                  NULL, NULL);
}

static int on_instance(berth_plugin *self, const berth_event_instance_changed *event, berth_error *err G_GNUC_UNUSED) {
    confirm(self, event->instance);
    return 0;
}

static int synced(berth_plugin *self, berth_error *err G_GNUC_UNUSED) {
    simulation *sim = berth_data(self);
    g_hash_table_remove_all(sim->by_job);
    g_sequence_remove_range(g_sequence_get_begin_iter(sim->timers), g_sequence_get_end_iter(sim->timers));
    berth_wake_at(self, BERTH_NEVER);
    const berth_state *state = berth_replica(self);
    for (const berth_job *job = berth_next_job(state, NULL); job; job = berth_next_job(state, job))
        if (berth_executes(self, job)) reconcile(self, job);
    berth_instance_list instances = berth_all_instances(state, berth_scratch(self));
    for (uint32_t i = 0; i < instances.count; i++) confirm(self, instances.items[i]);
    return 0;
}

static int check(berth_plugin *self, berth_error *err) {
    return berth_setting_duration(self, "checkpoint_interval", "0", &(berth_time){0}, err);
}

static int start(berth_plugin *self, berth_error *err) {
    berth_time interval = 0;
    if (berth_setting_duration(self, "checkpoint_interval", "0", &interval, err)) return -1;
    simulation *sim = g_new(simulation, 1);
    sim->checkpoint_interval = interval;
    sim->checkpoints = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    sim->timers = g_sequence_new(g_free);
    sim->by_job = g_hash_table_new(g_int64_hash, g_int64_equal);
    berth_set_data(self, sim);
    return 0;
}

static void stop(berth_plugin *self) {
    simulation *sim = berth_data(self);
    g_hash_table_destroy(sim->by_job);
    g_hash_table_destroy(sim->checkpoints);
    g_sequence_free(sim->timers);
    g_free(sim);
}

BERTH_PLUGIN(.name = "exec-simulated", .provides = BERTH_PROVIDES_SIMULATION, .kind = BERTH_PLUGIN_KIND_EXECUTES,
             .settings = BERTH_SETTINGS("checkpoint_interval"), .check = check, .admitted_only = true, .start = start,
             .stop = stop, .synced = synced, .wake = wake, .job_changed = job_changed,
             .handlers = BERTH_HANDLERS(BERTH_ON(event_instance_changed, on_instance)));
