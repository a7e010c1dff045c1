/* After the journal has lost its end, Slurm may have released jobs for attempts that the state does not know. Their
 * notes tell, which only Berth can write. If such an attempt has ended, its outcome counts. If not, it is stopped at
 * once, and its job waits for the next; one from sbatch whose job is lost is then adopted anew. */
#include "tracking.h"

#include <inttypes.h>

enum { CLOCKS_DIFFER_S = 60 };

/* Ids are used again by a Berth that has started afresh, so the Slurm job must not be older than the job. */
static bool is_of(const executor *self, const slurm_job *found, const berth_job *job) {
    berth_arena *scratch = berth_scratch(self->plugin);
    if (!job || !berth_executes(self->plugin, job)) return false;
    if (berth_job_origin(job)) return job_listing_find(self->jobs->queue, job, scratch) == found;
    return is_made_for(found, job, noted_attempt(found), scratch) &&
           member_number(found->record, "submit_time") + CLOCKS_DIFFER_S >= berth_job_queued(job) / 1000;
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

static const berth_job *job_of(const executor *self, const slurm_job *found) {
    const berth_job *job = berth_find_job(berth_replica(self->plugin), noted_job(found));
    return is_pinned(found) && is_of(self, found, job) ? job : NULL;
}

static char *attempt_key(const slurm_job *found) {
    return g_strdup_printf("%" PRId64 ".%" PRId64, noted_job(found), noted_attempt(found));
}

/* The allowance for clocks lets in what an earlier Berth made just before, so of two for one attempt the newer counts.
 */
static GHashTable *newest_by_attempt(const executor *self) {
    const job_listing *queue = self->jobs->queue;
    GHashTable *newest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0; i < queue->all.count; i++) {
        slurm_job *found = queue->all.items[i];
        if (!job_of(self, found)) continue;
        g_autofree char *key = attempt_key(found);
        const slurm_job *other = g_hash_table_lookup(newest, key);
        if (!other || other->number < found->number) g_hash_table_insert(newest, g_steal_pointer(&key), found);
    }
    return newest;
}

static bool settle(executor *self, const slurm_job *found, GHashTable *newest) {
    g_autofree char *key = attempt_key(found);
    const berth_job *job = g_hash_table_lookup(newest, key) == found ? job_of(self, found) : NULL;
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
    g_autoptr(GHashTable) newest = newest_by_attempt(self);
    bool is_settled = true;
    for (uint32_t i = 0; i < queue->all.count; i++)
        if (is_pinned(queue->all.items[i])) is_settled &= settle(self, queue->all.items[i], newest);
    return is_settled;
}
