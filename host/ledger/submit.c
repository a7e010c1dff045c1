/* Takes in jobs. A request is vetted whole before its first job is queued. */
#include "host/ledger/rules.h"

berth_command_list ledger_outline(const berth_command_list *commands, berth_arena *arena) {
    berth_command_list outline = {0};
    for (uint32_t i = 0; i < commands->count; i++) {
        berth_command *each = BERTH_ADD(arena, outline);
        *each = *commands->items[i];
        each->environment = (berth_strings){0};
        each->manifest = each->script = NULL;
    }
    return outline;
}

static void put_record(ledger *self, int64_t id, const berth_record *record) {
    GString *bytes = g_string_new(NULL);
    codec_encode(bytes, &codec_record, record, CODEC_SPARSE);
    g_hash_table_insert(self->new_records, GSIZE_TO_POINTER(id), g_string_free_to_bytes(bytes));
}

/* A record has the first id that its submission takes. */
static int64_t keep_record(ledger *self, const berth_request_job_submit *request, const submitter *from,
                           const berth_submission *job) {
    if (!job->commands.count || !self->store) return 0;
    const int64_t id = self->state->last_job + 1;
    put_record(self, id,
               &(berth_record){.commands = job->commands,
                               .environment = request->environment,
                               .directory = request->directory,
                               .umask = request->umask,
                               .limits = request->limits,
                               .user = from->user,
                               .uid = from->uid});
    put_record(
        self, ledger_outline_id(id),
        &(berth_record){.commands = ledger_outline(&job->commands, self->scratch), .directory = request->directory});
    return id;
}

static berth_conditions *conditions_of(const ledger *self, const berth_submission *job) {
    const berth_conditions all = {
        .after = job->after, .begin = job->begin, .retry = job->retry && job->retry->most ? job->retry : NULL};
    return codec_conditions.filled(&all) ? memcpy(berth_alloc(self->scratch, sizeof all), &all, sizeof all) : NULL;
}

/* What all the jobs of a submission have in common. */
static berth_event_job_submitted pattern_of(ledger *self, const berth_request_job_submit *request,
                                            const submitter *from, const berth_submission *job,
                                            const berth_queue *queue) {
    const berth_time not_before = MAX(job->not_before, job->begin);
    return (berth_event_job_submitted){.name = job->name,
                                       .user = from->user,
                                       .queue = queue ? queue->spec->name : NULL,
                                       .priority = job->priority.value,
                                       .spec = job->spec,
                                       .labels = job->labels,
                                       .annotations = job->annotations,
                                       .queued = job->queued,
                                       .held = job->held,
                                       .not_before = not_before > self->now ? not_before : 0,
                                       .record = keep_record(self, request, from, job),
                                       .priority_class =
                                           job->priority_class ? job->priority_class : job->pod_priority_class,
                                       .pod_class = job->pod_priority_class != NULL,
                                       .origin = from->origin,
                                       .conditions = conditions_of(self, job),
                                       .dependent = job->after.count};
}

/* From its first job's on. */
static int64_t ids_taken(const berth_request_job_submit *request) {
    int64_t ids = submitted_jobs(request);
    for (uint32_t i = 1; i < request->submissions.count; i++) ids += request->submissions.items[i]->array != NULL;
    return ids;
}

static void enqueue(ledger *self, const berth_request_job_submit *request, const submitter *from,
                    const berth_submission *job, berth_integers *ids) {
    bool stopped = false, is_first = !ids->count;
    const berth_queue *queue = spec_queue(self->state, job->spec, &stopped);
    const berth_event_job_submitted pattern = pattern_of(self, request, from, job, queue);
    teammate *heaviest = teammates_heaviest(self, queue, from->user);
    berth_job_id next = self->state->last_job + 1;
    berth_task task = {0};
    if (job->array) {
        task = (berth_task){.array = next++, .size = job->array->indices.count, .limit = job->array->limit};
        job->spec->throttled = task.limit && task.limit < task.size ? task.array : 0;
        BERTH_PUSH(self->scratch, *ids, task.array);
    }
    for (int64_t copy = 0; copy < submission_copies(job); copy++, is_first = false) {
        berth_event_job_submitted event = pattern;
        event.job = next++;
        event.key = is_first ? request->key : NULL;
        event.key_jobs = event.key ? ids_taken(request) : 0;
        event.place =
            teammates_place(self, heaviest, from->user, job->queued ? job->queued : MAX(self->now, self->state->time));
        event.task = job->array ? &task : NULL;
        if (job->array) task.index = job->array->indices.items[copy];
        ledger_emit(self, BERTH_EVENT_JOB_SUBMITTED, &event);
        if (job->imported) import_admit(self, event.job, job->imported);
        if (!job->array) BERTH_PUSH(self->scratch, *ids, event.job);
    }
}

static void answer_again(const ledger *self, const berth_job *first, berth_integers *ids) {
    const berth_job_id end = first->id + first->rare->key_jobs;
    for (berth_job_id id = berth_job_task(first) ? first->rare->task.array : first->id; id < end; id++) {
        const job_array *array = array_find(self->state, id);
        BERTH_PUSH(self->scratch, *ids, id);
        if (array) id += array->counts.size;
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
        answer_again(self, first, &reply->jobs);
        return 0;
    }
    limits_meet(self, from->user);
    if (vet_request(self, request, from, &reply->warnings, err) ||
        submit_rate_charge(self, from, submitted_jobs(request), err))
        return -1;
    for (uint32_t i = 0; i < request->submissions.count; i++)
        enqueue(self, request, from, request->submissions.items[i], &reply->jobs);
    return 0;
}
