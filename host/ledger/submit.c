/* Takes in jobs. A request is vetted whole before its first job is queued. */
#include "host/ledger/rules.h"

/* A record has the id of the first job that uses it. */
static int64_t keep_record(ledger *self, const berth_request_job_submit *request, const submitter *from,
                           const berth_submission *job) {
    if (!job->commands.count || !self->store) return 0;
    GString *bytes = g_string_new(NULL);
    codec_encode(bytes, &codec_record,
                 &(berth_record){.commands = job->commands,
                                 .environment = request->environment,
                                 .directory = request->directory,
                                 .umask = request->umask,
                                 .limits = request->limits,
                                 .user = from->user,
                                 .uid = from->uid},
                 CODEC_SPARSE);
    g_hash_table_insert(self->new_records, GSIZE_TO_POINTER(self->state->last_job + 1), g_string_free_to_bytes(bytes));
    return self->state->last_job + 1;
}

static void enqueue(ledger *self, const berth_request_job_submit *request, const submitter *from, berth_integers *ids) {
    const int64_t total = submitted_jobs(request);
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
                 .labels = job->labels, .annotations = job->annotations, .queued = job->queued, .held = job->held,
                 .not_before = job->not_before > self->now ? job->not_before : 0, .record = record, .key = key,
                 .priority_class = job->priority_class ? job->priority_class : job->pod_priority_class,
                 .pod_class = job->pod_priority_class != NULL, .origin = from->origin, .key_jobs = key ? total : 0);
            if (job->imported) import_admit(self, id, job->imported);
            BERTH_PUSH(self->scratch, *ids, id);
        }
    }
}

static const char *own_key(const ledger *self, const submitter *from, const char *key) {
    return key && !from->runs_the_host ? berth_format(self->scratch, "%s/%s", from->user, key) : key;
}

bool ledger_knows_key(const ledger *self, const submitter *from, const char *key) {
    return key && g_hash_table_contains(self->keys, own_key(self, from, key));
}

int ledger_submit(ledger *self, berth_request_job_submit *request, const submitter *from, berth_reply_submitted *reply,
                  berth_error *err) {
    request->key = own_key(self, from, request->key);
    const berth_job *first = request->key ? g_hash_table_lookup(self->keys, request->key) : NULL;
    if (first && !from->trusted && !g_str_equal(first->user, from->user))
        return berth_fail_as(err, "conflict", "another user has submitted with the key \"%s\"; choose another",
                             request->key);
    if (first) {
        for (int64_t i = 0; i < first->rare->key_jobs; i++) BERTH_PUSH(self->scratch, reply->jobs, first->id + i);
        return 0;
    }
    if (vet_request(self, request, from, &reply->warnings, err) ||
        submit_rate_charge(self, from, submitted_jobs(request), err))
        return -1;
    enqueue(self, request, from, &reply->jobs);
    return 0;
}
