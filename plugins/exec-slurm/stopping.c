/* Stops an attempt: a warning, the grace, and then a requeue or a cancellation. The end of the grace is kept in the
 * job's AdminComment, so it survives a restart.
 * An adopted job that exits on its warning has ended as far as Slurm is concerned, and is revived. Slurm lets only a
 * job that has not ended become requeueable, which tells it from one that ended by itself just before. So one
 * that is requeueable already is first made not to be. */
#include "tracking.h"

#include <inttypes.h>
#include <string.h>

#define WARNED "warned; its grace ends at "

/* 0 if it has not been warned. */
static berth_time end_of_grace(const executor *self, const tracked *it, const slurm_job *found) {
    const char *note = note_of(found), *start = attempt_note(self, it, WARNED);
    if (!g_str_has_prefix(note, start) || !json_is_true(json_object_get(found->record, "requeue"))) return 0;
    g_autofree char *time = g_strndup(note + strlen(start), strcspn(note + strlen(start), "\""));
    g_autoptr(GDateTime) end = g_date_time_new_from_iso8601(time, NULL);
    return end ? g_date_time_to_unix(end) * 1000 : 0;
}

static bool is_kept(const berth_job *job, const slurm_job *found) {
    return berth_job_origin(job) && !berth_job_is_cancelled(job) &&
           json_is_true(json_object_get(found->record, "batch_flag"));
}

/* Slurm would take a job's exit on the warning for the end that others depend on. */
static bool gets_grace(const executor *self, const berth_job *job, const slurm_job *found) {
    return found->phase == PHASE_RUNNING && !(is_kept(job, found) && has_dependents(self->jobs->queue, found));
}

/* The script of a job from `berth submit` is srun, which would answer a signal by killing the pods. */
static void on_noted(executor *self, tracked *it, const berth_job *job, const command_result *result) {
    const slurm_job *found = job_listing_find(self->jobs->queue, job, berth_scratch(self->plugin));
    if (result->failure) {
        berth_log_at(self->plugin, BERTH_LOG_WARNING, "job %" PRId64 ": %s", it->id, result->failure);
        return;
    }
    if (found && gets_grace(self, job, found)) step_batch(self, berth_job_origin(job) ? WARN : WARN_STEPS, found->id);
    poll_by(self, berth_now(self->plugin));
}

static void warn(executor *self, tracked *it, const berth_job *job, const slurm_job *found) {
    const berth_time longest = (berth_time)365 * 24 * 3600 * 1000;
    berth_arena *scratch = berth_scratch(self->plugin);
    berth_optional own = berth_job_wants(job)->grace;
    berth_time grace = !gets_grace(self, job, found) ? 0 : own.set ? MIN(own.value, longest) : self->config.grace;
    g_autoptr(GDateTime) end =
        g_date_time_new_from_unix_utc((berth_now(self->plugin) + (grace ? grace + 999 : 0)) / 1000);
    g_autofree char *time = g_date_time_format_iso8601(end);
    const char *changes[4] = {"Requeue=1"};
    deadline_for_grace(self, job, found, g_date_time_to_unix(end) * 1000, changes + 1);
    step_update_alone(self, it, found, changes, attempt_note(self, it, berth_format(scratch, WARNED "%s", time)),
                      on_noted);
}

static void stop_running(executor *self, tracked *it, const berth_job *job, const slurm_job *found) {
    berth_time end = end_of_grace(self, it, found);
    if (!end && json_is_true(json_object_get(found->record, "requeue"))) {
        step_update(self, found, ARGV("Requeue=0"), attempt_note(self, it, "admitted, and about to be warned"));
        if (!self->jobs->script_failed) poll_by(self, berth_now(self->plugin));
    } else if (!end) {
        warn(self, it, job, found);
    } else if (berth_now(self->plugin) < end) {
        poll_by(self, end);
    } else {
        step_batch(self, is_kept(job, found) ? REQUEUE : CANCEL, found->id);
    }
}

static void settle_ended(executor *self, const tracked *it, const berth_job *job, const slurm_job *found) {
    const char *state = member_text(found->record, "job_state");
    bool cancelled = g_str_equal(state, "CANCELLED");
    if (!end_of_grace(self, it, found) || g_str_equal(state, "TIMEOUT") ||
        (berth_job_origin(job) && !berth_job_is_cancelled(job) && (cancelled || !is_kept(job, found))))
        ending_report(self, it, job, found);
    else if (is_kept(job, found))
        step_batch(self, REVIVE, found->id);
    else
        attempt_report(self, it, (berth_report){.outcome = BERTH_OUTCOME_STOPPED});
}

void stopping_advance(executor *self, tracked *it, const berth_job *job, const slurm_job *found) {
    if (found->phase == PHASE_HELD)
        attempt_report(self, it, (berth_report){.outcome = BERTH_OUTCOME_STOPPED});
    else if (found->phase == PHASE_QUEUED)
        step_batch(self, HOLD, found->id);
    else if (found->phase == PHASE_ENDED)
        settle_ended(self, it, job, found);
    else if (found->phase != PHASE_CHANGING)
        stop_running(self, it, job, found);
}
