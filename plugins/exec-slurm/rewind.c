/* After the journal has lost its end, Slurm may have released jobs for attempts that the state does not know. Their
 * notes tell, which only Berth can write. If such an attempt has ended, its outcome counts. If not, it is stopped at
 * once, and its job waits for the next; one from sbatch whose job is lost is then adopted anew. */
#include "tracking.h"

enum { CLOCKS_DIFFER_S = 60 };

/* The mark has the time of the admission by Berth's own clock. Slurm's counts too, in case that has been set since. */
static berth_time made_after(const slurm_job *found) {
    return MAX(marked_admission(found),
               berth_multiply(member_number(found->record, "submit_time") - CLOCKS_DIFFER_S, 1000));
}

/* Ids are used again by a Berth that has started afresh, so the Slurm job must not be older than the job. */
static const berth_job *job_of(const executor *self, const slurm_job *found) {
    berth_arena *scratch = berth_scratch(self->plugin);
    const berth_job *job = berth_find_job(berth_replica(self->plugin), noted_job(found));
    if (!job || !berth_executes(self->plugin, job)) return NULL;
    if (job_listing_find(self->jobs->queue, job, scratch) == found) return job;
    const bool is_its = !berth_job_origin(job) && is_made_for(found, job, noted_attempt(found), scratch) &&
                        made_after(found) >= berth_job_queued(job);
    return is_its ? job : NULL;
}

static void take_back(executor *self, const slurm_job *found) {
    if (found->phase == PHASE_QUEUED) {
        step_batch(self, HOLD, found->id);
    } else if (is_marked(found) || !json_is_true(json_object_get(found->record, "batch_flag"))) {
        step_batch(self, CANCEL, found->id);
    } else {
        const tracked lost = {.id = noted_job(found), .attempt = noted_attempt(found)};
        step_update(self, found, ARGV("Requeue=1"), attempt_note(self, &lost, "admitted in a history that is lost"));
        step_batch(self, REQUEUE, found->id);
    }
}

static bool settle(executor *self, const slurm_job *found) {
    const berth_job *job = job_of(self, found);
    if (job && (berth_job_has_ended(job) || noted_attempt(found) <= berth_job_attempt(job))) return true;
    if (found->phase == PHASE_HELD || found->phase == PHASE_ENDED) {
        if (job) ending_report_lost(self, job, noted_attempt(found), found);
        return !job;
    }
    if (found->phase != PHASE_CHANGING) take_back(self, found);
    return false;
}

bool rewind_settle(executor *self) {
    const job_listing *queue = self->jobs->queue;
    if (!self->jobs->reconciling) return true;
    bool is_settled = true;
    for (uint32_t i = 0; i < queue->all.count; i++)
        if (is_pinned(queue->all.items[i])) is_settled &= settle(self, queue->all.items[i]);
    return is_settled;
}
