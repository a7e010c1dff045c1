/* Brings a Job in step with its job in Berth, one write or report at a time. Each step follows from the two as they are
 * now, so any may be repeated. An attempt is reported as ended only when none of its pods is left. */
#include "executor.h"
#include "job_placement.h"

#include <inttypes.h>
#include <string.h>

#define STOPPING "stopping: "

typedef enum { GOES_ON, STOPPED, UNLABELLED, SUSPENDED, NOT_READY, NO_IMAGE, DISRUPTED, STARVED, TIMED_OUT } stop_cause;

static const struct {
    const char *word; /* as it is kept on the Job */
    berth_outcome outcome;
    const char *message;
} causes[] = {
    [STOPPED] = {"by-berth", BERTH_OUTCOME_STOPPED, "it was evicted or cancelled"},
    [UNLABELLED] = {"unlabelled", BERTH_OUTCOME_CANCELLED, "its Job lost its queue label"},
    [SUSPENDED] = {"by-another", BERTH_OUTCOME_LOST, "someone else suspended or changed its Job"},
    [NOT_READY] = {"not-ready", BERTH_OUTCOME_REJECTED, "its pods were not all ready within ready_timeout"},
    [NO_IMAGE] = {"no-image", BERTH_OUTCOME_REJECTED, "its image cannot be pulled"},
    [DISRUPTED] = {"disrupted", BERTH_OUTCOME_DISRUPTED, "Kubernetes took away one of its pods"},
    [STARVED] = {"starved", BERTH_OUTCOME_LOST, "a kubelet that ran short evicted one of its pods"},
    [TIMED_OUT] = {"time-limit", BERTH_OUTCOME_TIMED_OUT, "it reached its time limit"},
};

static berth_arena *scratch(const tie *self) { return berth_scratch(self->owner->plugin); }

static const berth_job_kind *row(const tie *self) { return self->kind->row; }

static pod_tally pods_of(const tie *self, const berth_job *job) {
    return job_pods_of(self->owner->pods, berth_job_wants(job)->namespace_, executor_tag(self->owner, self->job));
}

static bool is_gone(const tie *self) {
    return !self->object || self->deleted || JSON_AT(self->object, "metadata", "deletionTimestamp");
}

/* Attempt 0 ends the job even if it waits. */
static void report(const tie *self, int64_t attempt, berth_outcome outcome, const char *message) {
    berth_report_attempt(self->owner->plugin,
                         &(berth_report){.job = self->job, .attempt = attempt, .outcome = outcome, .message = message});
}

/* Only the Job controller is known to wait for the pods before it says that a Job has finished. */
static berth_time time_since_end(const tie *self) {
    enum { ROUNDING_MS = 1000, USUAL_DELAY_MS = 1000 };
    const json_t *failed = job_condition(self->object, "Failed");
    const berth_time end =
        job_time(JSON_TEXT(failed ? failed : job_condition(self->object, "Complete"), "lastTransitionTime"));
    const berth_time ago = berth_now(self->owner->plugin) - end - ROUNDING_MS;
    return job_is_batch(row(self)) && end && ago > USUAL_DELAY_MS ? ago : 0;
}

/* Only a Job from `berth submit` can be made again. */
static void blame_budget(const berth_job *job, berth_report *seen) {
    const bool returns = !berth_job_origin(job) || berth_job_is_cancelled(job);
    seen->outcome = returns ? BERTH_OUTCOME_DISRUPTED : BERTH_OUTCOME_FAILED;
    seen->message = returns ? "its budget ran out" : "its budget ran out, so Kubernetes ended it, and cannot resume it";
}

static void report_finished(const tie *self, const berth_job *job, int64_t attempt) {
    const char *test = berth_manifest_test(self->object, row(self)->failed);
    berth_report seen = {.job = self->job,
                         .attempt = attempt,
                         .outcome = BERTH_OUTCOME_SUCCEEDED,
                         .exit_code.set = true,
                         .ended_ago = time_since_end(self)};
    if (test) {
        const json_t *failed = job_condition(self->object, test);
        if (!failed) failed = JSON_AT(self->object, "status");
        const bool late = !g_strcmp0(JSON_TEXT(failed, "reason"), "DeadlineExceeded");
        seen.outcome = late ? BERTH_OUTCOME_TIMED_OUT : BERTH_OUTCOME_FAILED;
        seen.exit_code = pods_of(self, job).exit_code;
        seen.message = json_string_value(row(self)->message ? berth_manifest_at(self->object, row(self)->message)
                                                            : JSON_AT(failed, "message"));
        const char *failure = late ? NULL : pods_of(self, job).failure;
        if (failure) seen.message = failure;
        seen.out_of_memory = pods_of(self, job).out_of_memory;
        seen.node = late ? NULL : pods_of(self, job).failed_node;
        if (late && deadline_has_struck(self, job)) blame_budget(job, &seen);
    }
    berth_report_attempt(self->owner->plugin, &seen);
}

static bool suspend(tie *self) {
    json_auto_t *wanted = json_deep_copy(self->object);
    job_put_at(wanted, row(self)->suspend, json_true());
    return work_write(self, wanted, false);
}

/* Whether the pod template can be changed, which takes a suspended Job without a start time. If not, works on that. */
static bool make_editable(tie *self) {
    if (suspend(self) || !job_is_at_rest(row(self), self->object)) return false;
    if (!job_is_batch(row(self))) return true;
    json_auto_t *wanted = json_deep_copy(self->object);
    JOB_PUT(wanted, NULL, "status", "startTime");
    return !work_write(self, wanted, true);
}

static json_t *as_written(const tie *self, const char *status) {
    json_t *wanted = json_deep_copy(self->object);
    placement_undo(row(self), wanted);
    job_set_mark(wanted, ATTEMPT_MARK, NULL);
    job_set_mark(wanted, STOPPED_MARK, NULL);
    job_set_mark(wanted, STATUS_MARK, status);
    job_set_mark(wanted, JOB_MARK, status && self->job ? berth_format(scratch(self), "%" PRId64, self->job) : NULL);
    return wanted;
}

/* Whether it is suspended, as its user wrote it, and shows this status. If not, works on that. */
static bool park(tie *self, const char *status) {
    if (job_mark(self->object, ORIGINAL_MARK) ? !make_editable(self) : suspend(self)) return false;
    json_auto_t *wanted = as_written(self, status);
    return !work_write(self, wanted, false);
}

static void keep_waiting(tie *self) {
    reasons_follow(self);
    if (self->note)
        park(self, self->note);
    else
        suspend(self);
}

static const char *uncharged(const berth_amounts *asked, const berth_amounts *queued) {
    for (uint32_t i = 0; i < asked->count; i++) {
        const berth_amount *charged = berth_amount_of(queued, asked->items[i].name);
        if (asked->items[i].value > (charged ? *charged : 0)) return asked->items[i].name;
    }
    return NULL;
}

/* A Job can be edited while it waits, and a client can send a manifest that differs from the spec beside it. */
static int check_charged(const tie *self, const berth_job *job, berth_error *err) {
    json_auto_t *defaulted = limit_ranges_apply(self->owner->limits, self->object);
    const berth_submission *found = job_read(row(self), defaulted, scratch(self), err);
    if (!found) return -1;
    const berth_pod_set_list *asked = &found->spec->pod_sets, *queued = &berth_job_wants(job)->pod_sets;
    const char *more = asked->count != queued->count ? "pod sets" : NULL;
    for (uint32_t i = 0; !more && i < asked->count; i++)
        more = !job_is_batch(row(self)) && asked->items[i]->count > queued->items[i]->count
                   ? "pods"
                   : uncharged(&asked->items[i]->requests, &queued->items[i]->requests);
    if (!more) return 0;
    return berth_fail(err,
                      "its Job, with the defaults of any LimitRange, asks for %s %s than the job was queued with; "
                      "submit it again, asking for all of it",
                      asked->count < queued->count ? "fewer" : "more", more);
}

static void admit(tie *self, const berth_job *job) {
    const executor *owner = self->owner;
    if (!nodes_are_reported(owner->nodes) || !make_editable(self) || pods_of(self, job).live || !gang_has_service(self))
        return;
    berth_error err;
    const char *queue = berth_queue_config(berth_job_queue(job))->name;
    json_auto_t *wanted = as_written(self, berth_format(scratch(self), "admitted to queue %s", queue));
    if (check_charged(self, job, &err) || terms_begin_output(self->terms, job, &err)) {
        report(self, berth_job_attempt(job), BERTH_OUTCOME_FAILED, err.message);
    } else if (placement_apply(row(self), wanted, owner->plugin, owner->nodes, job, executor_tag(owner, self->job),
                               &err)) {
        report(self, berth_job_attempt(job), BERTH_OUTCOME_REJECTED, err.message);
    } else {
        job_set_mark(wanted, ATTEMPT_MARK, executor_attempt_tag(self->owner, job));
        job_put_at(wanted, row(self)->suspend, json_false());
        deadline_admit(self, job, wanted);
        self->resumed = 0;
        work_write(self, wanted, false);
    }
}

static bool has_started(const tie *self, const berth_job *job) {
    const berth_assignment_list given = berth_job_assignments(job, scratch(self));
    int64_t pods = 0;
    for (uint32_t i = 0; i < given.count; i++) pods += given.items[i]->count;
    return job_is_batch(row(self)) ? job_has_started(self->object, pods) : pods_of(self, job).up >= pods;
}

/* Returns when there is next something to do. */
static berth_time warn_in_time(const tie *self, const berth_job *job, berth_time deadline) {
    const berth_warning_signal *warning = terms_warning(self->terms);
    if (!warning || deadline == BERTH_NEVER) return deadline;
    if (berth_now(self->owner->plugin) < deadline - warning->before) return deadline - warning->before;
    job_pods_warn(self->owner->pods, berth_job_wants(job)->namespace_, executor_tag(self->owner, self->job),
                  warning->number);
    return deadline;
}

/* Looks after an attempt that was resumed, and says whether it has run out of time. */
static stop_cause oversee(tie *self, const berth_job *job) {
    const berth_time now = berth_now(self->owner->plugin);
    const bool running = berth_job_status(job) == BERTH_JOB_STATE_RUNNING;
    const pod_tally pods = pods_of(self, job);
    if (pods.disruption) return pods.was_starved ? STARVED : DISRUPTED;
    if (pods.is_hopeless) return NO_IMAGE;
    if (!running && has_started(self, job)) {
        report(self, berth_job_attempt(job), BERTH_OUTCOME_STARTED, NULL);
        return GOES_ON;
    }
    if (!self->resumed) self->resumed = now;
    const berth_time span = running ? berth_job_wants(job)->time_limit : self->owner->ready_timeout;
    const berth_time deadline = span ? berth_add(running ? berth_job_started(job) : self->resumed, span) : BERTH_NEVER;
    if (deadline <= now) return running ? TIMED_OUT : NOT_READY;
    if (running) deadline_pass_to_pods(self, job);
    work_at(self, running ? warn_in_time(self, job, deadline) : deadline);
    return GOES_ON;
}

bool steer_is_late(tie *self, const berth_job *job, berth_report *why) {
    const stop_cause cause = oversee(self, job);
    *why = (berth_report){.outcome = causes[cause].outcome, .message = causes[cause].message};
    return cause != GOES_ON;
}

static stop_cause cause_to_stop(tie *self, const berth_job *job, bool resumed) {
    if (!job_is_labelled(self->object)) return UNLABELLED;
    if (berth_job_status(job) == BERTH_JOB_STATE_STOPPING) return STOPPED;
    if (!resumed) return berth_job_status(job) == BERTH_JOB_STATE_RUNNING ? SUSPENDED : GOES_ON;
    return job_is_suspended(row(self), self->object) ? SUSPENDED : oversee(self, job);
}

static stop_cause recorded_cause(const tie *self) {
    for (stop_cause cause = STOPPED; cause <= TIMED_OUT; cause++)
        if (!g_strcmp0(job_mark(self->object, STOPPED_MARK), causes[cause].word)) return cause;
    return GOES_ON;
}

/* The pods say more than the cause does. The Job's status keeps that for when they are gone. */
static const char *stop_message(const tie *self, const berth_job *job, stop_cause cause) {
    const char *status = job_mark(self->object, STATUS_MARK);
    if (cause == recorded_cause(self) && status && g_str_has_prefix(status, STOPPING)) return status + strlen(STOPPING);
    const pod_tally pods = pods_of(self, job);
    const char *detail = cause == DISRUPTED || cause == STARVED    ? pods.disruption
                         : cause == NOT_READY || cause == NO_IMAGE ? pods.obstacle
                         : cause == TIMED_OUT                      ? pods.unwarned
                                                                   : NULL;
    return detail ? berth_format(scratch(self), "%s: %.600s", causes[cause].message, detail) : causes[cause].message;
}

/* The cause is written even on a Job that looks suspended. That changes its version, so an admission whose answer was
 * lost cannot land afterwards. */
static void stop(tie *self, const berth_job *job, stop_cause cause) {
    json_auto_t *wanted = json_deep_copy(self->object);
    job_put_at(wanted, row(self)->suspend, json_true());
    job_set_mark(wanted, ATTEMPT_MARK, executor_attempt_tag(self->owner, job));
    job_set_mark(wanted, STOPPED_MARK, causes[cause].word);
    const char *message = stop_message(self, job, cause);
    job_set_mark(wanted, STATUS_MARK, berth_format(scratch(self), STOPPING "%s", message));
    if (!work_write(self, wanted, false) && job_is_at_rest(row(self), self->object) && !pods_of(self, job).live)
        report(self, berth_job_attempt(job), causes[cause].outcome, message);
}

static void steer_attempt(tie *self, const berth_job *job) {
    const bool marked = !g_strcmp0(job_mark(self->object, ATTEMPT_MARK), executor_attempt_tag(self->owner, job));
    stop_cause cause = marked ? recorded_cause(self) : GOES_ON;
    if (!cause) cause = cause_to_stop(self, job, marked);
    if (!cause && !marked && !berth_job_may_start(job)) {
        keep_waiting(self);
        return;
    }
    reasons_drop(self);
    if (cause) {
        stop(self, job, cause);
    } else if (!marked && self->rejection) {
        report(self, berth_job_attempt(job), BERTH_OUTCOME_REJECTED, self->rejection);
    } else if (!marked) {
        admit(self, job);
    } else {
        deadline_keep(self, job);
    }
}

/* A Job from `berth submit` that has never been seen, for a job that has not run, is yet to be created. */
static void steer_absent(tie *self, const berth_job *job) {
    const pod_tally pods = pods_of(self, job);
    const berth_job_state state = berth_job_status(job);
    const bool has_run = pods.current || (state != BERTH_JOB_STATE_PENDING && berth_job_started(job));
    if (self->object || berth_job_origin(job) || has_run) {
        if (!pods.live) report(self, berth_job_attempt(job), BERTH_OUTCOME_CANCELLED, "its Job was deleted");
    } else if (state == BERTH_JOB_STATE_STOPPING) {
        report(self, berth_job_attempt(job), BERTH_OUTCOME_STOPPED, NULL);
    } else if (self->rejection) {
        report(self, 0, BERTH_OUTCOME_FAILED,
               berth_format(scratch(self), "its Job cannot be created: %s", self->rejection));
    } else if (self->is_name_taken) {
        rerun_look_up(self, job);
    } else if (nodes_are_reported(self->owner->nodes)) { /* and so the LimitRanges are known */
        create_job(self);
    }
}

static void steer_rerun(tie *self, const berth_job *job) {
    reasons_drop(self);
    if (self->deleted) {
        tie_forget_object(self);
        work_first_on(self);
    } else if (berth_job_holds_quota(job) && self->rejection) {
        report(self, berth_job_attempt(job), BERTH_OUTCOME_REJECTED, self->rejection);
    } else if (berth_job_holds_quota(job) && !is_gone(self)) {
        rerun_clear_away(self, job);
    }
}

static void steer_lost_attempt(tie *self, const berth_job *job, int64_t attempt) {
    if (job_has_finished(row(self), self->object)) {
        if (!pods_of(self, job).live) report_finished(self, job, attempt);
    } else if (!job_is_decided(row(self), self->object) && !suspend(self) && job_is_at_rest(row(self), self->object) &&
               !pods_of(self, job).live) {
        report(self, attempt, BERTH_OUTCOME_STOPPED, NULL);
    }
}

static void steer_live(tie *self, const berth_job *job) {
    const int64_t lost = rewind_lost_attempt(self, job);
    if (lost) {
        steer_lost_attempt(self, job, lost);
    } else if (berth_job_holds_quota(job) && !berth_job_origin(job) && !self->terms) {
        create_terms(self);
    } else if (rerun_is_due(self, job)) {
        steer_rerun(self, job);
    } else if (job_has_finished(row(self), self->object)) {
        if (!pods_of(self, job).live)
            report_finished(self, job, berth_job_holds_quota(job) ? berth_job_attempt(job) : 0);
    } else if (is_gone(self)) {
        steer_absent(self, job);
    } else if (job_is_decided(row(self), self->object)) {
        reasons_drop(self);
    } else if (berth_job_status(job) != BERTH_JOB_STATE_PENDING) {
        steer_attempt(self, job);
    } else if (job_is_labelled(self->object)) {
        keep_waiting(self);
    } else {
        report(self, berth_job_attempt(job), BERTH_OUTCOME_CANCELLED, causes[UNLABELLED].message);
    }
}

/* Given this condition, the Job controller fails the Job. So it is never adopted again, and its owner sees an end. */
static void fail_job(tie *self) {
    json_auto_t *wanted = json_deep_copy(self->object);
    g_autoptr(GDateTime) now = g_date_time_new_from_unix_utc(berth_now(self->owner->plugin) / 1000);
    g_autofree char *time = g_date_time_format_iso8601(now);
    g_autofree char *message = g_utf8_make_valid(self->ending, -1);
    json_array_append_new(JSON_AT(wanted, "status", "conditions"),
                          json_pack("{s:s, s:s, s:s, s:s, s:s}", "type", "FailureTarget", "status", "True", "reason",
                                    "EndedByBerth", "message", message, "lastTransitionTime", time));
    if (!JSON_AT(wanted, "status", "startTime")) JOB_PUT(wanted, json_string(time), "status", "startTime");
    work_write(self, wanted, true);
}

/* The status of another kind is its controller's alone, so it stays suspended, with a mark. */
static void retire(tie *self) {
    json_auto_t *wanted = json_deep_copy(self->object);
    job_set_mark(wanted, STOPPED_MARK, STOPPED_FOR_GOOD);
    job_set_mark(wanted, STATUS_MARK, self->ending);
    work_write(self, wanted, false);
}

/* For a Job without a job that waits or runs. Whether Berth is done with it. */
static bool steer_without_job(tie *self) {
    if (is_gone(self)) return true;
    if (job_is_decided(row(self), self->object)) {
        json_auto_t *wanted = json_deep_copy(self->object);
        placement_release(row(self), wanted);
        if (g_strcmp0(job_mark(wanted, STOPPED_MARK), STOPPED_FOR_GOOD) != 0) job_set_mark(wanted, STATUS_MARK, NULL);
        return !work_write(self, wanted, false);
    }
    if (!job_is_labelled(self->object)) {
        if (job_mark(self->object, ORIGINAL_MARK) && job_is_suspended(row(self), self->object)) return park(self, NULL);
        json_auto_t *wanted = json_deep_copy(self->object);
        job_set_mark(wanted, STATUS_MARK, NULL);
        return !work_write(self, wanted, false);
    }
    if (self->ending && !job_is_batch(row(self))) {
        if (!suspend(self)) retire(self);
    } else if (self->ending) {
        if (!suspend(self) && job_is_at_rest(row(self), self->object)) fail_job(self);
    } else if (self->refused <= berth_now(self->owner->plugin)) {
        adopt_later(self);
    } else if (park(self, self->note)) {
        work_at(self, self->refused);
    }
    return false;
}

void steer(tie *self) {
    const berth_job *job = berth_find_job(berth_replica(self->owner->plugin), self->job);
    if (job && !berth_job_has_ended(job)) {
        set_text(&self->ending, NULL); /* it may have been requeued after its end */
        steer_live(self, job);
        return;
    }
    if (job && !self->ending) tie_end(self, berth_job_status(job), NULL);
    reasons_drop(self);
    /* The answer to an adoption can come before its event. */
    if (self->job && !self->ending) return;
    if (steer_without_job(self)) tie_free(self);
}
