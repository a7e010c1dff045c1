/* Has the controller end a Job that draws on a budget in time, should the host be down by then. That fails the Job for
 * good, so while the host is up the deadline is kept ahead, and the Job is suspended instead. */
#include "executor.h"
#include "job_placement.h"

#include <berth/fleet.h>

enum { NOTICE_MS = 10000, SECOND = 1000 };

/* When its controller began to count. 0 if that has yet to see it resumed, and so may show an earlier attempt's. */
static berth_time start_of(const tie *self) {
    if (berth_manifest_test(self->object, self->kind->row->suspended)) return 0;
    return job_time(JSON_TEXT(self->object, "status", "startTime"));
}

static berth_time after(berth_time start, const json_t *seconds) {
    return json_is_integer(seconds) ? berth_add(start, berth_multiply(json_integer_value(seconds), SECOND))
                                    : BERTH_NEVER;
}

static berth_time present_in(const tie *self, const json_t *object, berth_time start) {
    return after(start, berth_manifest_at(object, self->kind->row->deadline));
}

static berth_time users_in(const tie *self, const json_t *object, berth_time start) {
    json_auto_t *seconds = placement_own_deadline(self->kind->row, object);
    return after(start, seconds);
}

/* The first whole second after the time limit of a job that runs. */
static berth_time end_of_limit(const berth_job *job) {
    return berth_add(berth_add(berth_job_started(job), berth_job_wants(job)->time_limit), SECOND) / SECOND * SECOND;
}

/* A time limit starts only once the pods are ready, but the host may not live to see that. */
static berth_time next_of(const tie *self, const berth_job *job, berth_time present, berth_time users) {
    const berth_time now = berth_now(self->owner->plugin), limit = berth_job_wants(job)->time_limit;
    berth_deadline terms = {present, berth_allowance_ends(job, now), users, NOTICE_MS};
    if (limit && berth_job_funded_until(job, now)) {
        if (berth_job_status(job) == BERTH_JOB_STATE_RUNNING)
            terms.limit = MIN(users, end_of_limit(job));
        else
            terms.ends = MIN(terms.ends, berth_add(now, limit));
    }
    return berth_deadline_next(&terms, now);
}

static void put(const tie *self, json_t *object, berth_time start, berth_time end) {
    const int64_t seconds = CLAMP((end - start) / SECOND, 1, INT32_MAX);
    placement_set_deadline(self->kind->row, object, end == BERTH_NEVER ? NULL : json_integer(seconds));
}

void deadline_admit(const tie *self, const berth_job *job, json_t *wanted) {
    if (!self->kind->row->deadline) return;
    const berth_time now = berth_now(self->owner->plugin), users = users_in(self, wanted, now);
    const berth_time end = next_of(self, job, BERTH_NEVER, users);
    if (end != users) put(self, wanted, now, end);
}

void deadline_keep(tie *self, const berth_job *job) {
    const berth_time start = self->kind->row->deadline && !self->rejection ? start_of(self) : 0;
    if (!start) return;
    berth_allowances_note(self->owner->allowances, job);
    self->deadline = present_in(self, self->object, start);
    self->users_deadline = users_in(self, self->object, start);
    const berth_time end = next_of(self, job, self->deadline, self->users_deadline);
    if (end == self->deadline) return;
    json_auto_t *wanted = json_deep_copy(self->object);
    put(self, wanted, start, end);
    work_write(self, wanted, false);
}

/* A pod that the kubelet ends has merely failed, so the host gets a second to be first. */
void deadline_pass_to_pods(const tie *self, const berth_job *job) {
    const berth_job_spec *spec = berth_job_wants(job);
    if (!self->kind->row->deadline && spec->time_limit && berth_job_funded_until(job, berth_now(self->owner->plugin)))
        job_pods_limit(self->owner->pods, spec->namespace_, executor_tag(self->owner, self->job),
                       berth_add(end_of_limit(job), SECOND));
}

void deadline_review(void *context, const berth_job *job, berth_time ends G_GNUC_UNUSED,
                     berth_time *told G_GNUC_UNUSED) {
    tie *self = tie_of_job(context, job);
    if (self->deadline && next_of(self, job, self->deadline, self->users_deadline) != self->deadline)
        work_first_on(self);
}

bool deadline_has_struck(const tie *self, const berth_job *job) {
    const berth_time start = job_time(JSON_TEXT(self->object, "status", "startTime"));
    if (!start || !self->kind->row->deadline || !berth_job_holds_quota(job)) return false;
    const berth_time end = present_in(self, self->object, start), limit = berth_job_wants(job)->time_limit;
    return end < users_in(self, self->object, start) &&
           (!limit || end < berth_add(MAX(start, berth_job_started(job)), limit));
}
