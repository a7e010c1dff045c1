/* Takes in jobs. Every submission of a request is checked, and completed in place, before the first is queued. */
#include "host/ledger/ledger.h"

#include <unistd.h>

/* A record has the id of the first job that uses it. */
static int64_t keep_record(ledger *self, const berth_request_job_submit *request, const submitter *from,
                           const berth_submission *job) {
    if (!job->commands.count || !self->journal) return 0;
    GString *bytes = g_string_new(NULL);
    codec_encode(bytes, &codec_record,
                 &(berth_record){.commands = job->commands,
                                 .environment = request->environment,
                                 .directory = request->directory,
                                 .user = from->user,
                                 .uid = from->uid},
                 CODEC_SPARSE);
    g_hash_table_insert(self->new_records, GSIZE_TO_POINTER(self->state->last_job + 1), g_string_free_to_bytes(bytes));
    return self->state->last_job + 1;
}

static int64_t jobs_of(const berth_request_job_submit *request) {
    int64_t total = 0;
    for (uint32_t i = 0; i < request->submissions.count; i++) total += submission_copies(request->submissions.items[i]);
    return total;
}

static void enqueue(ledger *self, const berth_request_job_submit *request, const submitter *from, berth_integers *ids) {
    const int64_t total = jobs_of(request);
    for (uint32_t i = 0; i < request->submissions.count; i++) {
        const berth_submission *job = request->submissions.items[i];
        bool stopped = false;
        const berth_queue *queue = spec_queue(self->state, job->spec, &stopped);
        int64_t record = keep_record(self, request, from, job);
        for (int64_t copy = 0; copy < submission_copies(job); copy++) {
            berth_job_id id = self->state->last_job + 1;
            const char *key = ids->count ? NULL : request->key;
            EMIT(self, job_submitted, .job = id, .name = job->name, .user = from->user,
                 .queue = queue ? queue->spec->name : NULL, .priority = job->priority.value, .spec = job->spec,
                 .queued = job->queued, .held = job->held,
                 .not_before = job->not_before > self->now ? job->not_before : 0, .record = record, .key = key,
                 .origin = from->origin, .key_jobs = key ? total : 0);
            if (job->imported) import_admit(self, id, job->imported);
            BERTH_PUSH(self->scratch, *ids, id);
        }
    }
}

int submitter_check_queue(const berth_strings *allowed, const char *queue, berth_error *err) {
    if (!allowed->count) return 0;
    g_autoptr(GString) names = g_string_new(NULL);
    for (uint32_t i = 0; i < allowed->count; i++) {
        if (g_str_equal(allowed->items[i], queue)) return 0;
        g_string_append_printf(names, "%s%s", i ? ", " : "", allowed->items[i]);
    }
    return berth_fail_as(err, "denied", "this key may not submit to queue \"%s\" (its queues: %s)", queue, names->str);
}

static int check_queue(const ledger *self, const submitter *from, const berth_submission *job, berth_error *err) {
    bool stopped = false;
    if (!from->queues.count) return 0;
    return submitter_check_queue(&from->queues, spec_queue(self->state, job->spec, &stopped)->spec->name, err);
}

/* Commands run as their submitter, which only root can arrange for another user. */
static int check_account(const ledger *self, const berth_request_job_submit *request, const submitter *from,
                         berth_error *err) {
    for (uint32_t i = 0; !from->trusted && !from->origin && i < request->submissions.count; i++) {
        const char *executor = request->submissions.items[i]->spec->executor;
        if (!executor_needs_of(self, executor ? executor : self->settings->executor).command) continue;
        if (!from->uid.set)
            return berth_fail_as(err, "denied", "user \"%s\" has no account on the host's machine", from->user);
        if (geteuid() && from->uid.value != geteuid())
            return berth_fail_as(
                err, "denied",
                "the host runs as %s, so it cannot run commands as %s; only a host that runs as root can",
                g_get_user_name(), from->user);
    }
    return 0;
}

int ledger_submit(ledger *self, berth_request_job_submit *request, const submitter *from, berth_reply_submitted *reply,
                  berth_error *err) {
    /* Each user has keys of their own. */
    if (request->key && !g_str_equal(from->user, g_get_user_name()))
        request->key = berth_format(self->scratch, "%s/%s", from->user, request->key);
    const berth_job *first = request->key ? g_hash_table_lookup(self->keys, request->key) : NULL;
    if (first && !from->trusted && !g_str_equal(first->user, from->user))
        return berth_fail_as(err, "conflict", "another user has submitted with the key \"%s\"; choose another",
                             request->key);
    if (first) {
        for (int64_t i = 0; i < first->rare->key_jobs; i++) BERTH_PUSH(self->scratch, reply->jobs, first->id + i);
        return 0;
    }
    for (uint32_t i = 0; i < request->submissions.count; i++)
        if (submission_vet(self, request->submissions.items[i], from, request->ignore_image, &reply->warnings, err) ||
            check_queue(self, from, request->submissions.items[i], err))
            return -1;
    if (submission_check_size(self, request, err) || check_account(self, request, from, err)) return -1;
    if (from->metered && submit_rate_charge(self, from->user, jobs_of(request), err)) return -1;
    enqueue(self, request, from, &reply->jobs);
    return 0;
}
