/* Checks what a submission says of arrays, dependencies, retries and times. */
#include "host/ledger/rules.h"

#include <inttypes.h>

enum { MOST_DEPENDENCIES = 1000, MOST_RETRIES = 1000, MOST_EXIT_CODES = 255 };

static int check_array(const berth_submission *job, berth_error *err) {
    const berth_integers *indices = &job->array->indices;
    if (job->copies > 1) return berth_fail(err, "an array cannot have copies too");
    if (job->imported) return berth_fail(err, "an array cannot be running already");
    if (!indices->count) return berth_fail(err, "an array needs an index at least");
    for (uint32_t i = 1; i < indices->count; i++)
        if (indices->items[i] <= indices->items[i - 1])
            return berth_fail(err, "the indices of an array must ascend, but %" PRId64 " follows %" PRId64,
                              indices->items[i], indices->items[i - 1]);
    return 0;
}

static int check_retry(const berth_retry *retry, berth_error *err) {
    if (retry->most > MOST_RETRIES)
        return berth_fail_as(err, "limit", "a job may have at most %d retries", MOST_RETRIES);
    if (retry->exit_codes.count > MOST_EXIT_CODES)
        return berth_fail_as(err, "limit", "a retry may name at most %d exit codes", MOST_EXIT_CODES);
    for (uint32_t i = 0; i < retry->exit_codes.count; i++)
        if (retry->exit_codes.items[i] < 1 || retry->exit_codes.items[i] > MOST_EXIT_CODES)
            return berth_fail(err, "a failure's exit code is from 1 to 255, not %" PRId64, retry->exit_codes.items[i]);
    return 0;
}

static int fit_time_limit(const ledger *self, berth_job_spec *spec, berth_error *err) {
    bool stopped = false;
    const berth_queue *home = spec_queue(self->state, spec, &stopped);
    if (!home) return 0;
    const berth_queue_spec *queue = home->spec;
    if (!spec->time_limit)
        spec->time_limit = queue->default_time_limit ? queue->default_time_limit : queue->max_time_limit;
    if (!queue->max_time_limit || spec->time_limit <= queue->max_time_limit) return 0;
    return berth_fail_as(err, "denied",
                         "queue \"%s\" allows a time limit of at most %s (max_time_limit), and the job has %s",
                         queue->name, berth_duration_text(self->scratch, queue->max_time_limit),
                         berth_duration_text(self->scratch, spec->time_limit));
}

/* A signal at the very start would kill the job before it could trap it. */
static int check_signal(const ledger *self, const berth_submission *job, berth_strings *warnings, berth_error *err) {
    static const char IDLE[] = "--signal is never sent, since the job has no time limit";
    const berth_time limit = job->spec->time_limit;
    for (uint32_t i = 0; i < job->commands.count; i++) {
        const berth_warning_signal *warning = job->commands.items[i]->warning;
        if (warning && !limit && !strings_have(warnings, IDLE)) BERTH_PUSH(self->scratch, *warnings, IDLE);
        if (warning && limit && warning->before >= limit)
            return berth_fail(
                err, "--signal would come %s before a time limit of only %s; give a shorter span, as in USR1@10s",
                berth_duration_text(self->scratch, warning->before), berth_duration_text(self->scratch, limit));
    }
    return 0;
}

int conditions_check(const ledger *self, berth_submission *job, const submitter *from, berth_strings *warnings,
                     berth_error *err) {
    if (from->origin && (job->array || job->after.count || job->retry))
        return berth_fail(err, "its engine keeps its arrays, dependencies and retries");
    if (job->after.count > MOST_DEPENDENCIES)
        return berth_fail_as(err, "limit", "a job may depend on at most %d jobs or arrays", MOST_DEPENDENCIES);
    if ((job->array && check_array(job, err)) || (job->retry && check_retry(job->retry, err))) return -1;
    if (job->imported) {
        job->after.count = 0;
        job->begin = 0;
        return 0;
    }
    return fit_time_limit(self, job->spec, err) ? -1 : check_signal(self, job, warnings, err);
}

/* The id of a user's latest job of each name. A request reads the state's jobs once, and only as far back as it must.
 */
typedef struct {
    const char *user;
    GHashTable *ids; /* 0 for a job of the request that has copies */
    const berth_job *unread;
} job_names;

static bool find_name(job_names *self, const char *name, berth_job_id *id) {
    void *found = NULL;
    while (!g_hash_table_lookup_extended(self->ids, name, NULL, &found)) {
        while (self->unread && !g_str_equal(self->unread->user, self->user)) self->unread = self->unread->older;
        const berth_job *job = self->unread;
        if (!job) return false;
        if (!g_hash_table_contains(self->ids, job->name))
            g_hash_table_insert(self->ids, (char *)job->name,
                                GSIZE_TO_POINTER(berth_job_task(job) ? job->rare->task.array : job->id));
        self->unread = job->older;
    }
    *id = (berth_job_id)GPOINTER_TO_SIZE(found);
    return true;
}

static int resolve(const ledger *self, berth_dependency *each, job_names *names, berth_error *err) {
    if (!each->job == !each->name) return berth_fail(err, "a dependency needs either a job or a name");
    if (each->job)
        return lookup_first(self->state, each->job) || ledger_job(self, each->job, err)
                   ? 0
                   : berth_fail(err, "it cannot depend on that job: %s", err->message);
    const bool is_known = find_name(names, each->name, &each->job);
    if (!each->job)
        return berth_fail_as(err, "not-found", "it depends on \"%.253s\", but %s", each->name,
                             is_known ? "that has copies; make it an array"
                                      : "no earlier job of this user has that name");
    each->name = NULL;
    return 0;
}

static bool any_depends(const berth_submission_list *jobs) {
    for (uint32_t i = 0; i < jobs->count; i++)
        if (jobs->items[i]->after.count) return true;
    return false;
}

const berth_submission *conditions_resolve(const ledger *self, const berth_submission_list *jobs, const char *user,
                                           berth_error *err) {
    if (!any_depends(jobs)) return NULL;
    g_autoptr(GHashTable) earlier = g_hash_table_new(g_str_hash, g_str_equal);
    job_names names = {user, earlier, self->state->newest};
    berth_job_id next = self->state->last_job + 1;
    for (uint32_t i = 0; i < jobs->count; i++) {
        const berth_submission *job = jobs->items[i];
        for (uint32_t k = 0; k < job->after.count; k++)
            if (resolve(self, job->after.items[k], &names, err)) return job;
        g_hash_table_insert(earlier, (char *)job->name, GSIZE_TO_POINTER(job->copies > 1 ? 0 : next));
        next += submission_copies(job) + (job->array != NULL);
    }
    return NULL;
}
