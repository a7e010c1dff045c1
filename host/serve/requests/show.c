/* All that is known of one job. Only its owner and admins get what it runs. */
#include "host/serve/requests/call.h"

static const berth_record *read_record(const ledger *books, int64_t id) {
    berth_error ignored;
    g_autoptr(GBytes) bytes = books->store->record(books->store, id, &ignored);
    if (!bytes) return NULL;
    const berth_record *record =
        codec_decode(books->scratch, &codec_record, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &ignored);
    return record ? codec_copy(books->scratch, &codec_record, record) : NULL;
}

/* A job from before outlines were kept has only its record, until it ends. */
static void add_commands(const ledger *books, const berth_job *job, berth_reply_job *reply) {
    const berth_record *record = read_record(books, ledger_outline_id(job->record));
    if (!record) record = read_record(books, job->record);
    if (!record) return;
    reply->commands = ledger_outline(&record->commands, books->scratch);
    reply->directory = record->directory;
}

int jobs_show(const call *self, berth_error *err) {
    const ledger *books = self->ledger;
    berth_job_id id = ((const berth_request_job_show *)self->body)->job;
    berth_reply_job *reply = self->reply;
    berth_reply_jobs listed = {0};
    if (permit_job(&self->who, books->state, id, err) ||
        view_jobs(&(view_context){books->state, books->now, books->scratch, NULL},
                  &(berth_request_job_list){.jobs = {&id, 1, 0}}, &listed, err))
        return -1;
    const berth_job *job = lookup_first(books->state, id);
    reply->job = listed.jobs.items[0];
    if (job->id == id) reply->attempts = history_describe(job, books->scratch);
    const bool is_owner = self->who.role == BERTH_ROLE_SUBMITTER && g_str_equal(job->user, self->who.user);
    if (job->record && books->store && (is_owner || self->who.role == BERTH_ROLE_ADMIN))
        add_commands(books, job, reply);
    return 0;
}
