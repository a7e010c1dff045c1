/* What executors report of attempts and of their engines, and the records that only they may fetch. */
#include "host/serve/requests/call.h"

static const char *executor_of(const call *self) {
    return executor_of_plugin(self->ledger->settings, self->plugin->post);
}

int executor_adopt(const call *self, G_GNUC_UNUSED berth_error *err) {
    ((berth_reply_adopted *)self->reply)->results =
        ledger_adopt(self->ledger, executor_of(self), &((berth_request_job_adopt *)self->body)->adoptions);
    return 0;
}

int executor_report_nodes(const call *self, G_GNUC_UNUSED berth_error *err) {
    ledger_report_nodes(self->ledger, executor_of(self), &((berth_request_node_report *)self->body)->nodes,
                        call_warnings(self));
    return 0;
}

static berth_job_id reported_job(const void *reports, uint32_t index) {
    return ((const berth_report_list *)reports)->items[index]->job;
}

int executor_report(const call *self, G_GNUC_UNUSED berth_error *err) {
    const berth_report_list *reports = &((berth_request_job_report *)self->body)->reports;
    const char *executor = executor_of(self);
    ledger *books = self->ledger;
    for (uint32_t i = 0; i < reports->count; i++) {
        prefetch_ahead(books->state, reports, reports->count, i, reported_job);
        ledger_report(books, executor, reports->items[i]);
    }
    return 0;
}

int executor_fetch(const call *self, berth_error *err) {
    const ledger *books = self->ledger;
    const berth_job *job = lookup_job(books->state, ((berth_request_record_fetch *)self->body)->job, err);
    if (!job) return -1;
    if (!executors_agree(executor_of(self), berth_job_executor(job)))
        return berth_fail_as(err, "denied", "%s runs under executor %s", lookup_mention(job, books->scratch),
                             berth_job_executor(job));
    if (!job->record || job_has_ended(job))
        return berth_fail_as(err, "not-found", "%s %s", lookup_mention(job, books->scratch),
                             job->record ? "has ended" : "has no command");
    g_autoptr(GBytes) bytes = books->store->record(books->store, job->record, err);
    berth_reply_record *reply = self->reply;
    reply->job = job->id;
    if (bytes)
        reply->record =
            codec_decode(books->scratch, &codec_record, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), err);
    return reply->record ? 0 : -1;
}

int executor_sift(const call *self, G_GNUC_UNUSED berth_error *err) {
    const ledger *books = self->ledger;
    const berth_integers *jobs = &((berth_request_job_sift *)self->body)->jobs;
    for (uint32_t i = 0; i < jobs->count; i++)
        if (!berth_find_job(books->state, jobs->items[i]))
            BERTH_PUSH(books->scratch, ((berth_reply_sifted *)self->reply)->unknown, jobs->items[i]);
    return 0;
}

/* The key of an executor need not name the topic for what is about its own jobs. */
int executor_write_memo(const call *self, berth_error *err) {
    const berth_request_memo_write *request = self->body;
    const berth_plugin_kind kind = self->plugin->said->kind;
    if (kind == BERTH_PLUGIN_KIND_DECIDES) return berth_fail_as(err, "denied", "a plugin that decides keeps no memos");
    const char *executor = kind == BERTH_PLUGIN_KIND_EXECUTES ? executor_of(self) : NULL;
    g_autofree char *own = memos_name_reconciling(executor, NULL);
    const bool is_own = executor && (request->job || !g_strcmp0(request->name, own));
    if (!is_own && permit_topic(&self->who, "send", codec_topics[BERTH_REQUEST_MEMO_WRITE].name, BY_PREFIX, err))
        return -1;
    return takeover_write_memo(self->ledger, executor, request, err);
}
