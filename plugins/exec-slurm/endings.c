/* Tells the ledger how a Slurm job ended. Slurm lists an ended job only for MinJobAge; after that its completion log
 * is asked, by an id that the job's origin or its receipt holds. A receipt is the attempt's memo, and is durable
 * before a job from `berth submit` is released, so no host makes such a job again for the same attempt. Earlier
 * releases kept it in the file STATE/slurm/JOB. */
#include "tracking.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char *receipt_path(const executor *self, berth_job_id id) {
    const char *state = berth_state_dir(self->plugin);
    return state ? g_strdup_printf("%s/slurm/%" PRId64, state, id) : NULL;
}

static bool needs_receipt(const berth_job *job, const slurm_job *found) {
    return found->number && (!berth_job_origin(job) || strchr(found->id, '_'));
}

bool receipt_is_kept(const berth_job *job, const slurm_job *found) {
    return !needs_receipt(job, found) || receipt_of(job) == found->number;
}

static void on_kept(berth_plugin *plugin, const void *reply, const berth_error *refusal G_GNUC_UNUSED,
                    void *context G_GNUC_UNUSED) {
    executor *self = berth_data(plugin);
    if (reply) poll_by(self, berth_now(plugin));
    step_end(self);
}

void receipt_write(executor *self, const tracked *it, const berth_job *job, const slurm_job *found) {
    if (!berth_job_holds_quota(job) || found->phase == PHASE_ENDED || receipt_is_kept(job, found)) return;
    const berth_request_memo_write memo = {.job = it->id,
                                           .attempt = it->attempt,
                                           .value =
                                               berth_format(berth_scratch(self->plugin), "%" PRId64, found->number)};
    step_begin(self);
    berth_request(self->plugin, BERTH_REQUEST_MEMO_WRITE, &memo, on_kept, NULL);
}

/* 0 if there is none for this attempt. */
static int64_t receipt_read(const executor *self, const tracked *it) {
    g_autofree char *path = receipt_path(self, it->id), *text = NULL;
    char *rest = NULL;
    if (!path || !g_file_get_contents(path, &text, NULL, NULL)) return 0;
    return g_ascii_strtoll(text, &rest, 10) == it->attempt ? g_ascii_strtoll(rest, NULL, 10) : 0;
}

void receipt_remove(const executor *self, berth_job_id id) {
    g_autofree char *path = receipt_path(self, id);
    if (path) unlink(path);
    output_files_remove(self, id);
}

/* A job that waits has no attempt to fail, and can only be cancelled. */
static void report_end(executor *self, const tracked *it, const berth_job *job, berth_report end) {
    if (berth_job_status(job) == BERTH_JOB_STATE_PENDING) end.outcome = BERTH_OUTCOME_CANCELLED;
    attempt_report(self, it, end);
}

/* Only a job from `berth submit` can be made again. */
static berth_outcome when_lost(const berth_job *job) {
    return berth_job_origin(job) && !berth_job_is_cancelled(job) ? BERTH_OUTCOME_FAILED : BERTH_OUTCOME_LOST;
}

static berth_report end_of(const executor *self, const berth_job *job, const char *state, int64_t code) {
    berth_report end = {.outcome = BERTH_OUTCOME_FAILED,
                        .message = berth_format(berth_scratch(self->plugin), "Slurm ended it as %s", state)};
    if (g_str_equal(state, "COMPLETED")) {
        end = (berth_report){.outcome = BERTH_OUTCOME_SUCCEEDED, .exit_code = {true, 0}};
    } else if (g_str_equal(state, "CANCELLED")) {
        end = (berth_report){.outcome = BERTH_OUTCOME_CANCELLED, .message = "it was cancelled in Slurm"};
    } else if (g_str_equal(state, "TIMEOUT")) {
        end = (berth_report){.outcome = BERTH_OUTCOME_TIMED_OUT};
    } else if (g_strv_contains(ARGV("NODE_FAIL", "BOOT_FAIL", "PREEMPTED"), state)) {
        end.outcome = when_lost(job);
    } else {
        end.exit_code = (berth_optional){code != 0, code};
    }
    return end;
}

/* Until 23.11 it is a wait status. */
static int64_t exit_code_of(const json_t *record) {
    const json_t *parts = json_object_get(record, "exit_code");
    const int64_t signal = member_number(json_object_get(parts, "signal"), "id");
    if (json_object_get(parts, "status")) return signal ? 128 + signal : member_number(parts, "return_code");
    const int status = (int)member_number(record, "exit_code");
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static bool can_revive(const slurm_job *found) {
    return json_is_true(json_object_get(found->record, "requeue")) &&
           json_is_true(json_object_get(found->record, "batch_flag"));
}

/* `found` is NULL if it is no longer listed. */
static berth_report end_by_budget(const berth_job *job, const slurm_job *found) {
    if ((found && can_revive(found)) || when_lost(job) == BERTH_OUTCOME_LOST)
        return (berth_report){.outcome = BERTH_OUTCOME_DISRUPTED, .message = "its budget ran out"};
    return (berth_report){.outcome = BERTH_OUTCOME_FAILED,
                          .message = "its budget ran out, so Slurm ended it as TIMEOUT, and cannot requeue it"};
}

/* Had that attempt reached its own limit, the job would have ended. */
bool ending_is_past(const berth_job *job, const slurm_job *found) {
    return found->phase == PHASE_ENDED && member_has(found->record, "job_state", "TIMEOUT") && berth_job_origin(job) &&
           is_pinned(found) && can_revive(found) &&
           (!berth_job_holds_quota(job) || noted_attempt(found) < berth_job_attempt(job));
}

/* What a poll is late by is the job's to pay for. Slurm cuts its times to the second. */
static berth_time time_since(const executor *self, berth_time end) {
    const berth_time ago = berth_now(self->plugin) - berth_add(end, 1000);
    return end && ago > self->config.poll ? ago : 0;
}

void ending_report(executor *self, const tracked *it, const berth_job *job, const slurm_job *found) {
    berth_report end = end_of(self, job, member_text(found->record, "job_state"), exit_code_of(found->record));
    if (end.outcome == BERTH_OUTCOME_FAILED && !berth_job_origin(job)) output_explain(self, it, job, found, &end);
    if (end.outcome == BERTH_OUTCOME_TIMED_OUT && deadline_has_struck(self, job, found, 0))
        end = end_by_budget(job, found);
    end.ended_ago = time_since(self, berth_multiply(member_number(found->record, "end_time"), 1000));
    if (*member_text(found->record, "failed_node")) end.node = member_text(found->record, "failed_node");
    report_end(self, it, job, end);
}

/* One that was warned may have exited on that. */
void ending_report_lost(executor *self, const berth_job *job, int64_t attempt, const slurm_job *found) {
    berth_report end = {.outcome = BERTH_OUTCOME_STOPPED};
    if (found->phase == PHASE_ENDED && strstr(note_of(found), ": admitted"))
        end = end_of(self, job, member_text(found->record, "job_state"), exit_code_of(found->record));
    attempt_report(self, &(tracked){.id = berth_job_number(job), .attempt = attempt}, end);
}

static void report_unknown(executor *self, const tracked *it, const berth_job *job, berth_outcome outcome) {
    const char *message = "Slurm no longer lists it, and its completion log does not say how it ended";
    report_end(self, it, job, (berth_report){.outcome = outcome, .message = message});
}

static void report_logged(executor *self, const tracked *it, const berth_job *job, char **fields) {
    const int64_t signal = g_ascii_strtoll(fields[2], NULL, 10);
    const berth_time ran = span_read(fields[3]), start = MAX(berth_job_started(job), berth_job_admitted(job));
    berth_report end = end_of(self, job, fields[0], signal ? 128 + signal : g_ascii_strtoll(fields[1], NULL, 10));
    if (end.outcome == BERTH_OUTCOME_TIMED_OUT && deadline_has_struck(self, job, NULL, ran))
        end = end_by_budget(job, NULL);
    end.ended_ago = time_since(self, berth_add(start, ran));
    report_end(self, it, job, end);
}

/* A job has a line such as "FAILED|3:0|00:01:05" for each time that it was requeued, and one for its end. */
static void on_logged(executor *self, tracked *it, const berth_job *job, const command_result *result) {
    if (result->failure) berth_log_at(self->plugin, BERTH_LOG_WARNING, "job %" PRId64 ": %s", it->id, result->failure);
    if (result->unanswered) return;
    g_autofree char *text = g_strchomp(g_strdup(result->output));
    const char *last = strrchr(text, '\n');
    g_auto(GStrv) fields = g_strsplit_set(last ? last + 1 : text, "|:", 4);
    if (g_strv_length(fields) == 4 && phase_of(fields[0], false) == PHASE_ENDED) {
        report_logged(self, it, job, fields);
    } else {
        /* Without a log it may have run to its end, and must not run again. */
        report_unknown(self, it, job, result->failure ? BERTH_OUTCOME_FAILED : when_lost(job));
    }
}

bool ending_look_up(executor *self, tracked *it, const berth_job *job) {
    berth_arena *scratch = berth_scratch(self->plugin);
    const char *origin = berth_job_origin(job);
    const int64_t receipt = receipt_of(job) ? receipt_of(job) : receipt_read(self, it);
    if (!origin && !receipt) return false;
    const char *id = receipt ? berth_format(scratch, "%" PRId64, receipt) : id_in_origin(origin, scratch);
    if (strchr(id, '_'))
        report_unknown(self, it, job, when_lost(job));
    else
        step_run(self, it,
                 &(command){.argv = ARGV("sacct", "--completion", "--noheader", "--parsable2", "--allusers",
                                         "--format=state,exitcode,elapsed", "--jobs", id)},
                 on_logged);
    return true;
}
