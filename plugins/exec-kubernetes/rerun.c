/* Kubernetes never resumes a Job that has ended, nor an index that has succeeded. So when a job from `berth submit` is
 * admitted again, such a Job is deleted with its pods and its Service, and created anew under the same name. Until then
 * its owner can look at it. */
#include "executor.h"

#include <inttypes.h>

static const char *job_path(const tie *self, const berth_job *job) {
    berth_arena *scratch = berth_scratch(self->owner->plugin);
    return berth_format(scratch, "/apis/batch/v1/namespaces/%s/jobs/%s",
                        api_escape(scratch, berth_job_wants(job)->namespace_), created_name(self->owner, job));
}

/* One that was made during this attempt counts too, or a Job that ends at once would be replaced for ever. */
static bool is_of_attempt(const tie *self, const berth_job *job) {
    const char *own = executor_attempt_tag(self->owner, job);
    return berth_job_holds_quota(job) && (!g_strcmp0(job_mark(self->object, ATTEMPT_MARK), own) ||
                                          !g_strcmp0(job_mark(self->object, CREATED_MARK), own));
}

bool rerun_is_due(const tie *self, const berth_job *job) {
    if (berth_job_origin(job) || berth_job_status(job) == BERTH_JOB_STATE_RUNNING || is_of_attempt(self, job))
        return false;
    const bool lacks_a_pod =
        job_mark(self->object, TOGETHER_MARK) && json_integer_value(JSON_AT(self->object, "status", "succeeded"));
    return job_is_decided(self->kind->row, self->object) ||
           (lacks_a_pod && (berth_job_holds_quota(job) || self->deleted));
}

static void on_deleted(void *context, const api_reply *reply) {
    tie *self = context;
    if (reply->stopping) return;
    if (reply->failure && reply->status != 404 && reply->status != 409) {
        work_refused(self, "the Job of its earlier attempt cannot be deleted", reply);
        return;
    }
    tie_forget_object(self);
    work_done(self);
}

void rerun_clear_away(tie *self, const berth_job *job) {
    json_auto_t *options = json_pack("{s:s, s:{s:s}}", "propagationPolicy", "Background", "preconditions", "uid",
                                     JSON_TEXT(self->object, "metadata", "uid"));
    work_begin(self);
    api_send(self->owner->server, &(api_request){.method = "DELETE", .path = job_path(self, job), .body = options},
             on_deleted, self);
}

void rerun_look_up(tie *self, const berth_job *job) {
    self->is_name_taken = false;
    work_begin(self);
    work_send(self, &(api_request){.path = job_path(self, job)});
}
