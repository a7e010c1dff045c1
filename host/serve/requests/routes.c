/* The handler of each request. Most only hand its fields to the ledger. */
#include "host/serve/call.h"
#include "model/core/core.h"

#include <unistd.h>

static berth_strings *warnings(const call *self) { return &((berth_reply_done *)self->reply)->warnings; }

static int submit(const call *self, berth_error *err) {
    berth_request_job_submit *request = self->body;
    request->ignore_image |= self->host->options->ignore_image;
    submitter from;
    if (permit_submission(self, &from, err)) return -1;
    from.metered = true;
    return ledger_submit(self->host->ledger, request, &from, self->reply, err);
}

static int cancel(const call *self, berth_error *err) {
    return ledger_cancel(self->host->ledger, &((berth_request_job_cancel *)self->body)->jobs, warnings(self), err);
}

static int hold(const call *self, berth_error *err) {
    return ledger_hold(self->host->ledger, &((berth_request_job_hold *)self->body)->jobs, true, err);
}

static int release(const call *self, berth_error *err) {
    return ledger_hold(self->host->ledger, &((berth_request_job_release *)self->body)->jobs, false, err);
}

static int prioritize(const call *self, berth_error *err) {
    const berth_request_job_prioritize *request = self->body;
    return ledger_prioritize(self->host->ledger, &request->jobs, request->priority, err);
}

static int hold_queues(const call *self, berth_error *err) {
    return ledger_hold_queues(self->host->ledger, &((berth_request_queue_hold *)self->body)->queues, true, err);
}

static int release_queues(const call *self, berth_error *err) {
    return ledger_hold_queues(self->host->ledger, &((berth_request_queue_release *)self->body)->queues, false, err);
}

static int apply_objects(const call *self, berth_error *err) {
    return ledger_apply(self->host->ledger, ((berth_request_config_apply *)self->body)->config, warnings(self), err);
}

static int delete_objects(const call *self, berth_error *err) {
    return ledger_delete(self->host->ledger, &((berth_request_config_delete *)self->body)->objects, warnings(self),
                         err);
}

static const char *executor_of(const call *self) {
    return executor_of_plugin(self->host->ledger->settings, hub_peer(self->host->hub, self->from)->post);
}

static int adopt(const call *self, G_GNUC_UNUSED berth_error *err) {
    ((berth_reply_adopted *)self->reply)->results =
        ledger_adopt(self->host->ledger, executor_of(self), &((berth_request_job_adopt *)self->body)->adoptions);
    return 0;
}

static int report_nodes(const call *self, G_GNUC_UNUSED berth_error *err) {
    ledger_report_nodes(self->host->ledger, executor_of(self), &((berth_request_node_report *)self->body)->nodes,
                        warnings(self));
    return 0;
}

static berth_job_id reported_job(const void *reports, uint32_t index) {
    return ((const berth_report_list *)reports)->items[index]->job;
}

static int report(const call *self, G_GNUC_UNUSED berth_error *err) {
    const berth_report_list *reports = &((berth_request_job_report *)self->body)->reports;
    const char *executor = executor_of(self);
    ledger *books = self->host->ledger;
    for (uint32_t i = 0; i < reports->count; i++) {
        prefetch_ahead(books->state, reports, reports->count, i, reported_job);
        ledger_report(books, executor, reports->items[i]);
    }
    return 0;
}

static int query(const call *self, berth_error *err) {
    const ledger *books = self->host->ledger;
    return view_answer(&(view_context){books->state, books->now, books->scratch}, self->topic, self->body, self->reply,
                       err);
}

static int list_jobs(const call *self, berth_error *err) {
    berth_request_job_list *request = self->body;
    const char *only = permit_only_user(&self->who);
    if (only && request->user && !g_str_equal(request->user, only))
        return berth_fail_as(err, "denied", "user %s may list only their own jobs", only);
    if (only) request->user = only;
    return query(self, err);
}

static int explain(const call *self, berth_error *err) {
    berth_request_job_explain *request = self->body;
    if (!request->job == !request->submission) return berth_fail(err, "give either a job or a submission");
    if (request->job) return query(self, err);
    request->ignore_image |= self->host->options->ignore_image;
    if (ledger_dry_run(self->host->ledger, request, self->reply, err)) return -1;
    if (!self->who.key) return 0;
    return submitter_check_queue(&self->who.key->queues, ((berth_reply_explanation *)self->reply)->queue, err);
}

static int change_nodes(const call *self, berth_error *err) {
    return ledger_change_nodes(self->host->ledger, self->body, err);
}

static int report_pool(const call *self, berth_error *err) {
    return ledger_report_pool(self->host->ledger, self->body, err);
}

static int plan_launch(const call *self, berth_error *err) {
    return ledger_plan_launch(self->host->ledger, ((berth_request_launch_plan *)self->body)->launch, err);
}

static int end_launch(const call *self, berth_error *err) {
    return ledger_end_launch(self->host->ledger, self->body, err);
}

static int report_instances(const call *self, G_GNUC_UNUSED berth_error *err) {
    ledger_report_instances(self->host->ledger, self->body);
    return 0;
}

static int report_block(const call *self, G_GNUC_UNUSED berth_error *err) {
    ledger_report_block(self->host->ledger, ((berth_request_block_report *)self->body)->block);
    return 0;
}

static int list_plugins(const call *self, G_GNUC_UNUSED berth_error *err) {
    ((berth_reply_plugins *)self->reply)->plugins = roster_view(self->host->roster, self->host->ledger->scratch);
    return 0;
}

static int read_history(const call *self, berth_error *err) {
    return history_read(self->host->ledger, self->body, permit_only_user(&self->who), self->reply, err);
}

static int status(const call *self, G_GNUC_UNUSED berth_error *err) {
    const host *server = self->host;
    const berth_state *state = server->ledger->state;
    *(berth_reply_status *)self->reply =
        (berth_reply_status){BERTH_VERSION,
                             getpid(),
                             state->epoch,
                             state->seq,
                             server->journal ? journal_oldest(server->journal) : state->seq + 1,
                             server->rounds.completed,
                             server->rounds.open || server->rounds.deadline || rounds_due(server),
                             server->hub->tcp_requests,
                             server->hub->tcp_events};
    return 0;
}

static int fetch_record(const call *self, berth_error *err) {
    const ledger *books = self->host->ledger;
    const berth_job *job = ledger_job(books, ((berth_request_record_fetch *)self->body)->job, err);
    if (!job) return -1;
    if (!executors_agree(executor_of(self), berth_job_executor(job)))
        return berth_fail_as(err, "denied", "%s runs under executor %s", ledger_mention(books, job),
                             berth_job_executor(job));
    if (!job->record || job_has_ended(job))
        return berth_fail_as(err, "not-found", "%s %s", ledger_mention(books, job),
                             job->record ? "has ended" : "has no command");
    g_autoptr(GBytes) bytes = journal_record(books->journal, job->record, err);
    berth_reply_record *reply = self->reply;
    reply->job = job->id;
    if (bytes)
        reply->record =
            codec_decode(books->scratch, &codec_record, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), err);
    return reply->record ? 0 : -1;
}

static int sift(const call *self, G_GNUC_UNUSED berth_error *err) {
    const ledger *books = self->host->ledger;
    const berth_integers *jobs = &((berth_request_job_sift *)self->body)->jobs;
    for (uint32_t i = 0; i < jobs->count; i++)
        if (!berth_find_job(books->state, jobs->items[i]))
            BERTH_PUSH(books->scratch, ((berth_reply_sifted *)self->reply)->unknown, jobs->items[i]);
    return 0;
}

const route routes[CODEC_TOPICS] = {
    [BERTH_REQUEST_JOB_SUBMIT] = {submit, BETWEEN_ROUNDS, ANYONE},
    [BERTH_REQUEST_JOB_EXPLAIN] = {explain, BETWEEN_ROUNDS, ANYONE},
    [BERTH_REQUEST_JOB_CANCEL] = {cancel, BETWEEN_ROUNDS, ANYONE},
    [BERTH_REQUEST_JOB_HOLD] = {hold, BETWEEN_ROUNDS, ANYONE},
    [BERTH_REQUEST_JOB_RELEASE] = {release, BETWEEN_ROUNDS, ANYONE},
    [BERTH_REQUEST_JOB_PRIORITIZE] = {prioritize, BETWEEN_ROUNDS, ANYONE},
    [BERTH_REQUEST_QUEUE_HOLD] = {hold_queues, BETWEEN_ROUNDS, ANYONE},
    [BERTH_REQUEST_QUEUE_RELEASE] = {release_queues, BETWEEN_ROUNDS, ANYONE},
    [BERTH_REQUEST_CONFIG_APPLY] = {apply_objects, BETWEEN_ROUNDS, ANYONE},
    [BERTH_REQUEST_CONFIG_DELETE] = {delete_objects, BETWEEN_ROUNDS, ANYONE},
    [BERTH_REQUEST_NODE_CHANGE] = {change_nodes, BETWEEN_ROUNDS, ANYONE},
    [BERTH_REQUEST_NODE_LIST] = {query, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_FLEET_LIST] = {query, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_JOB_REPORT] = {report, BETWEEN_ROUNDS, EXECUTORS},
    [BERTH_REQUEST_JOB_ADOPT] = {adopt, BETWEEN_ROUNDS, EXECUTORS},
    [BERTH_REQUEST_NODE_REPORT] = {report_nodes, BETWEEN_ROUNDS, EXECUTORS},
    [BERTH_REQUEST_POOL_REPORT] = {report_pool, BETWEEN_ROUNDS, PLUGINS},
    [BERTH_REQUEST_LAUNCH_PLAN] = {plan_launch, BETWEEN_ROUNDS, PLUGINS},
    [BERTH_REQUEST_LAUNCH_END] = {end_launch, BETWEEN_ROUNDS, PLUGINS},
    [BERTH_REQUEST_INSTANCE_REPORT] = {report_instances, BETWEEN_ROUNDS, PLUGINS},
    [BERTH_REQUEST_BLOCK_REPORT] = {report_block, BETWEEN_ROUNDS, PLUGINS},
    [BERTH_REQUEST_JOB_LIST] = {list_jobs, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_USAGE_READ] = {query, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_QUEUE_LIST] = {query, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_PLUGIN_LIST] = {list_plugins, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_HISTORY_READ] = {read_history, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_HOST_STATUS] = {status, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_LOG_LIST] = {logs_list, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_LOG_READ] = {logs_read, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_KEY_LIST] = {keys_list, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_KEY_REVOKE] = {keys_revoke, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_KEY_RELOAD] = {keys_reload, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_RECORD_FETCH] = {fetch_record, ONCE_STARTED, EXECUTORS},
    [BERTH_REQUEST_JOB_SIFT] = {sift, ONCE_STARTED, EXECUTORS},
    [BERTH_REQUEST_PLUGIN_LOAD] = {membership_load, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_PLUGIN_UNLOAD] = {membership_unload, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_PLUGIN_SWAP] = {membership_swap, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_PLUGIN_SCALE] = {membership_scale, ONCE_STARTED, ANYONE},
    [BERTH_REQUEST_NOTICE_PUBLISH] = {notices_publish, ANY_TIME, PLUGINS},
    [BERTH_REQUEST_PLUGIN_JOIN] = {membership_join, ANY_TIME, ANYONE},
    [BERTH_REQUEST_PLUGIN_READY] = {membership_ready, ANY_TIME, PLUGINS},
    [BERTH_REQUEST_PLUGIN_ALIVE] = {membership_alive, ANY_TIME, PLUGINS},
    [BERTH_REQUEST_PLUGIN_RESIGN] = {membership_resign, ANY_TIME, ANYONE},
    [BERTH_REQUEST_PLUGIN_FAULT] = {membership_fault, ANY_TIME, PLUGINS},
};
