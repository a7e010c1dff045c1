/* Which of Berth's jobs are followed, and the walk over them and Slurm's in each poll. A job that has ended is followed
 * for as long as Slurm lists it, since a controller that crashes can forget that it was cancelled. */
#include "nodes.h"
#include "tracking.h"

#include <berth/memos.h>

static void tracked_free(void *data) {
    tracked *it = data;
    g_free(it->rejection);
    g_free(it->failed_node);
    g_free(it);
}

void jobs_start(executor *self) {
    self->jobs = g_new0(slurm_jobs, 1);
    self->jobs->script = g_string_new(NULL);
    self->jobs->tracked = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, tracked_free);
    self->jobs->refusals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (batch_kind kind = 0; kind < BATCH_KINDS; kind++)
        self->jobs->batches[kind] = g_ptr_array_new_with_free_func(g_free);
}

void jobs_stop(executor *self) {
    for (batch_kind kind = 0; kind < BATCH_KINDS; kind++) g_ptr_array_unref(self->jobs->batches[kind]);
    g_clear_pointer(&self->jobs->queue, job_listing_free);
    g_hash_table_destroy(self->jobs->refusals);
    g_hash_table_destroy(self->jobs->tracked);
    g_string_free(self->jobs->script, TRUE);
    g_free(self->jobs);
}

void jobs_note(executor *self, berth_job_id id) {
    tracked *it = g_hash_table_lookup(self->jobs->tracked, &id);
    if (!it) {
        it = g_new0(tracked, 1);
        it->id = id;
        g_hash_table_insert(self->jobs->tracked, &it->id, it);
    }
    it->explain_at = 0;
    it->unblocked = false;
}

void jobs_note_all(executor *self) {
    const berth_state *state = berth_replica(self->plugin);
    self->jobs->reconciling = berth_must_reconcile(self->plugin, NULL);
    for (const berth_job *job = berth_next_job(state, NULL); job; job = berth_next_job(state, job))
        if (berth_executes(self->plugin, job)) jobs_note(self, berth_job_number(job));
}

void jobs_retry_refused(executor *self) { g_hash_table_remove_all(self->jobs->refusals); }

void jobs_retry_refused_soon(executor *self) { self->jobs->line_has_moved = true; }

static void clear_away(executor *self, const tracked *it, const berth_job *job, const slurm_job *found) {
    if (found->phase == PHASE_ENDED || found->phase == PHASE_CHANGING) return;
    if (was_revived(found, job, berth_scratch(self->plugin))) {
        attempt_unpin(self, job, found, "Berth has yet to take it again");
        return;
    }
    const char *end = berth_job_status(job) == BERTH_JOB_STATE_CANCELLED ? "cancelled in Berth" : "ended in Berth";
    if (found->number) step_note(self, found, attempt_note(self, it, end));
    step_batch(self, CANCEL, found->id);
}

/* Returns whether the job need not be followed any more. */
static gboolean visit(void *key G_GNUC_UNUSED, void *value, void *context) {
    executor *self = context;
    tracked *it = value;
    const berth_job *job = berth_find_job(berth_replica(self->plugin), it->id);
    if (job && berth_job_attempt(job) != it->attempt) {
        g_free(it->rejection);
        g_free(it->failed_node);
        *it = (tracked){.id = it->id, .attempt = berth_job_attempt(job)};
    }
    bool over = !job || berth_job_has_ended(job) ||
                (!berth_job_origin(job) && berth_job_status(job) == BERTH_JOB_STATE_PENDING);
    slurm_job *found = job ? job_listing_find(self->jobs->queue, job, self->jobs->queue->arena) : NULL;
    if (found && was_edited(found, job)) {
        if (!over)
            attempt_report(self, it,
                           (berth_report){.outcome = BERTH_OUTCOME_CANCELLED,
                                          .message = "it was changed in Slurm, and goes on as a new job"});
        return over;
    }
    if (found) found->matched = true;
    if (!over) {
        attempt_advance(self, it, job, found);
        return false;
    }
    if (found) clear_away(self, it, job, found);
    if (it->has_files || !found) receipt_remove(self, it->id);
    it->has_files = false;
    return !found;
}

/* They are left by an sbatch that had its effect but gave no answer, or whose attempt was over by then. */
static void cancel_strays(executor *self) {
    for (uint32_t i = 0; i < self->jobs->queue->all.count; i++) {
        const slurm_job *found = self->jobs->queue->all.items[i];
        if (!found->matched && found->phase == PHASE_HELD && is_marked(found)) step_batch(self, CANCEL, found->id);
    }
}

static void on_queue(berth_plugin *plugin, const command_result *result, void *context G_GNUC_UNUSED) {
    executor *self = berth_data(plugin);
    slurm_jobs *jobs = self->jobs;
    berth_error err;
    jobs->queue = job_listing_read(result, &err);
    if (!jobs->queue && !jobs->unreachable)
        berth_log_at(plugin, BERTH_LOG_WARNING, "%s; jobs are left as they are meanwhile", err.message);
    if (jobs->queue && jobs->unreachable) berth_log(plugin, "Slurm lists its jobs again");
    jobs->unreachable = !jobs->queue;
    step_begin(self);
    if (jobs->queue && rewind_settle(self)) {
        jobs->ask = (berth_integers){0};
        g_hash_table_foreach_remove(jobs->tracked, visit, self);
        jobs->script_failed = false;
        cancel_strays(self);
        foreign_measure(self);
        nodes_report(self, longest_waiting(self));
        if (self->nodes_known) adopt_unmatched(self);
        reasons_fetch(self);
        if (jobs->reconciling) berth_reconciled(plugin, NULL);
        jobs->reconciling = false;
    }
    step_end(self);
}

void jobs_tend(executor *self) {
    commands_run(self->commands, &(command){.argv = ARGV("squeue", "--all", "--states=all", "--json")}, on_queue, NULL,
                 NULL);
}
