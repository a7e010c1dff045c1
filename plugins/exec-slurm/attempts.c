/* Takes a job that has not ended one step toward what the state says. A Slurm job is released only once it is
 * pinned, and an attempt is reported as over only once Slurm has it held or ended. */
#include "nodes.h"
#include "tracking.h"

#include <inttypes.h>

void attempt_report(executor *self, const tracked *it, berth_report report) {
    report.job = it->id;
    report.attempt = it->attempt;
    berth_report_attempt(self->plugin, &report);
}

void attempt_reject(executor *self, tracked *it, const char *cause) {
    if (!it->rejection) it->rejection = g_utf8_make_valid(cause, -1);
    poll_by(self, berth_now(self->plugin));
}

const char *attempt_note(const executor *self, const tracked *it, const char *text) {
    berth_arena *scratch = berth_scratch(self->plugin);
    return it->attempt
               ? berth_format(scratch, "Berth job %" PRId64 ", attempt %" PRId64 ": %s", it->id, it->attempt, text)
               : berth_format(scratch, "Berth job %" PRId64 ": %s", it->id, text);
}

berth_strings attempt_places(const berth_job *job, berth_arena *arena) {
    const berth_assignment_list given = berth_job_assignments(job, arena);
    berth_strings nodes = {0};
    for (uint32_t i = 0; i < given.count; i++)
        for (uint32_t k = 0; k < given.items[i]->places.count; k++)
            BERTH_PUSH(arena, nodes, given.items[i]->places.items[k]->node);
    return nodes;
}

int attempt_nodes(const executor *self, const berth_job *job, const berth_strings *allowed, berth_strings *nodes,
                  const char **partition, berth_error *err) {
    *nodes = attempt_places(job, berth_scratch(self->plugin));
    if (!nodes->count) return berth_fail(err, "no node of Slurm's was known to have the labels of its flavor");
    *partition = partition_choose(self, allowed, nodes);
    return *partition ? 0 : berth_fail(err, "no partition that it may use has all the nodes that it was given");
}

/* Slurm would release a job that it has held for its constraints as soon as those change. */
void attempt_unpin(executor *self, const berth_job *job, const slurm_job *found, const char *note) {
    berth_arena *scratch = berth_scratch(self->plugin);
    const berth_strings nodes = job ? eligible_nodelist(job) : (berth_strings){0};
    const char *limit = job ? deadline_for_waiting(self, job, found) : NULL;
    if (found->phase == PHASE_QUEUED || member_has(found->record, "state_reason", "BadConstraints"))
        step_batch(self, HOLD, found->id);
    else
        step_update(self, found, ARGV(berth_format(scratch, "ReqNodeList=%s", list_join(&nodes, scratch)), limit),
                    note);
}

static void on_pinned(executor *self, tracked *it, const berth_job *job G_GNUC_UNUSED, const command_result *result) {
    if (result->unanswered) {
        berth_log_at(self->plugin, BERTH_LOG_WARNING, "job %" PRId64 ": %s; trying again", it->id, result->failure);
    } else if (result->failure) {
        attempt_reject(self, it, result->failure);
    } else {
        it->pin = PINNED_ALONE;
        poll_by(self, berth_now(self->plugin));
    }
}

/* The gate refuses changes to a pinned job, so one that is listed as pinned is released as Berth has charged it.
 * Where a batch has failed, a command for each job tells which it was. */
static int pin_or_release(executor *self, tracked *it, const berth_job *job, const slurm_job *found, berth_error *err) {
    berth_arena *scratch = berth_scratch(self->plugin);
    const char *note = attempt_note(self, it, "admitted"), *partition = NULL;
    const bool in_doubt = it->pin == UNPINNED || (it->pin == PINNED_WITH_OTHERS && self->jobs->script_failed);
    if (has_note(found, note) && !in_doubt) {
        if (receipt_is_kept(job, found)) step_batch(self, RELEASE, found->id);
        return 0;
    }
    berth_strings nodes = {0}, allowed = list_split(member_text(found->record, "partition"), scratch);
    if (attempt_nodes(self, job, &allowed, &nodes, &partition, err) < 0) return -1;
    /* Without an upper bound Slurm would add other nodes to a job that can spread. Giving one has scontrol read all the
     * tasks of an array. Slurm chooses among the job's partitions itself. */
    const bool spreads = nodes.count > 1 || member_number(found->record, "node_count") != 1 ||
                         member_number(found->record, "tasks") > 1 || *member_text(found->record, "tres_per_job");
    const char *changes[5] = {berth_format(scratch, "ReqNodeList=%s", list_join(&nodes, scratch))},
               **next = changes + 1;
    if (spreads) *next++ = berth_format(scratch, "NumNodes=%u-%u", nodes.count, nodes.count);
    if ((*next = deadline_for_release(self, job, found, partition))) next++;
    if (it->pin != UNPINNED) {
        /* 22.05 changes no job whose first partition is closed to its owner, unless that is dropped. */
        const berth_strings usable = eligible_partitions(job, scratch);
        if (usable.count && usable.count < allowed.count)
            *next = berth_format(scratch, "Partition=%s", list_join(&usable, scratch));
        it->pin = PINNED_WITH_OTHERS;
        step_update_alone(self, it, found, changes, note, on_pinned);
        return 0;
    }
    it->pin = PINNED_WITH_OTHERS;
    step_update(self, found, changes, note);
    poll_by(self, berth_now(self->plugin));
    return 0;
}

static const char *slurms_reason(const executor *self, const slurm_job *found) {
    return berth_format(berth_scratch(self->plugin), "Slurm would not start it on its nodes (%s)",
                        member_text(found->record, "state_reason"));
}

/* After a requeue, Slurm makes a job wait until its credential has expired. */
static void await_start(executor *self, tracked *it, const slurm_job *found) {
    berth_time now = berth_now(self->plugin);
    if (!it->waiting_since) it->waiting_since = now;
    berth_time since = MAX(it->waiting_since, berth_multiply(member_number(found->record, "eligible_time"), 1000));
    if (now - since >= self->config.start_timeout) attempt_reject(self, it, slurms_reason(self, found));
}

static void start_held(executor *self, tracked *it, const berth_job *job, const slurm_job *found) {
    berth_error err;
    bool pinned = has_note(found, attempt_note(self, it, "admitted"));
    if (pinned && g_str_equal(member_text(found->record, "state_reason"), "BadConstraints"))
        attempt_reject(self, it, slurms_reason(self, found));
    if (pinned) await_start(self, it, found);
    if (!it->rejection && self->nodes_known && pin_or_release(self, it, job, found, &err) < 0)
        attempt_reject(self, it, err.message);
}

/* The host takes a repeat of either report for nothing. Returns whether Slurm would not start the job. */
static bool tell_obstacle(executor *self, tracked *it, const berth_job *job, const slurm_job *found) {
    const char *obstacle = berth_job_origin(job) ? obstacle_of(self, found) : NULL;
    if (obstacle || !it->unblocked)
        attempt_report(
            self, it,
            (berth_report){.outcome = obstacle ? BERTH_OUTCOME_BLOCKED : BERTH_OUTCOME_UNBLOCKED, .message = obstacle});
    it->unblocked = !obstacle;
    return obstacle;
}

static void advance_unstarted(executor *self, tracked *it, const berth_job *job, const slurm_job *found) {
    const bool blocked = found->phase == PHASE_HELD && tell_obstacle(self, it, job, found);
    if (found->phase == PHASE_QUEUED && (it->rejection || !berth_job_may_start(job)))
        step_batch(self, HOLD, found->id);
    else if (found->phase == PHASE_QUEUED)
        await_start(self, it, found);
    else if (berth_job_status(job) == BERTH_JOB_STATE_RUNNING)
        attempt_report(self, it, (berth_report){.outcome = BERTH_OUTCOME_LOST, .message = "Slurm has requeued it"});
    else if (berth_job_status(job) == BERTH_JOB_STATE_PENDING && is_pinned(found))
        attempt_unpin(self, job, found, attempt_note(self, it, "waiting: it is in line"));
    else if (blocked || !berth_job_may_start(job))
        reason_want(self, it, found);
    else if (it->rejection)
        attempt_report(self, it, (berth_report){.outcome = BERTH_OUTCOME_REJECTED, .message = it->rejection});
    else
        start_held(self, it, job, found);
}

/* What a job will get is only an estimate while it waits. */
static void compare_size(const executor *self, const berth_job *job, const slurm_job *found) {
    const berth_amount *each = berth_amount_of(&berth_job_wants(job)->pod_sets.items[0]->requests, "cpu");
    int64_t got = member_number(found->record, "cpus");
    if (each && got > (*each + 999) / 1000 * member_number(found->record, "node_count"))
        berth_log_at(self->plugin, BERTH_LOG_WARNING,
                     "job %" PRId64 ": Slurm has given job %s %" PRId64 " CPUs, more than it is charged",
                     berth_job_number(job), found->id, got);
}

static void advance_unlisted(executor *self, tracked *it, const berth_job *job) {
    if (ending_look_up(self, it, job)) return;
    if (berth_job_status(job) == BERTH_JOB_STATE_STOPPING)
        attempt_report(self, it, (berth_report){.outcome = BERTH_OUTCOME_STOPPED});
    else if (berth_job_status(job) == BERTH_JOB_STATE_RUNNING)
        attempt_report(self, it,
                       (berth_report){.outcome = BERTH_OUTCOME_FAILED, .message = "Slurm no longer lists it"});
    else if (it->rejection)
        attempt_report(self, it, (berth_report){.outcome = BERTH_OUTCOME_REJECTED, .message = it->rejection});
    else if (berth_job_may_start(job) && self->nodes_known)
        submission_begin(self, it);
}

void attempt_advance(executor *self, tracked *it, const berth_job *job, const slurm_job *found) {
    if (found && ending_is_past(job, found)) {
        step_batch(self, REVIVE, found->id);
        return;
    }
    const bool ran = found && found->phase != PHASE_HELD && found->phase != PHASE_QUEUED && berth_job_holds_quota(job);
    if (found) receipt_write(self, it, job, found);
    if (ran && !output_files_recall(self, it, job)) return;
    if (ran && !output_copy(self, it, job, found)) {
        poll_by(self, berth_now(self->plugin));
        /* `berth logs --follow` stops at the report of the end. */
        if (found->phase == PHASE_ENDED && berth_job_status(job) != BERTH_JOB_STATE_STOPPING) return;
    }
    if (!found) {
        advance_unlisted(self, it, job);
    } else if (berth_job_status(job) == BERTH_JOB_STATE_STOPPING) {
        stopping_advance(self, it, job, found);
    } else if (found->phase == PHASE_ENDED) {
        ending_report(self, it, job, found);
    } else if (found->phase == PHASE_HELD || found->phase == PHASE_QUEUED) {
        advance_unstarted(self, it, job, found);
    } else if (found->phase == PHASE_RUNNING && berth_job_holds_quota(job)) {
        deadline_keep(self, it, job, found);
        if (!berth_job_may_start(job)) return;
        compare_size(self, job, found);
        attempt_report(self, it, (berth_report){.outcome = BERTH_OUTCOME_STARTED});
    }
}
