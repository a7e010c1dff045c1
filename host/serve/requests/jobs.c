/* What users ask about jobs and do to them: each handler checks that the sender may, then asks the ledger. */
#include "host/serve/requests/call.h"

#include <unistd.h>

/* Commands run as their submitter, which only root can arrange for another user. */
static const char *obstacle_to_commands(const call *self, berth_optional uid) {
    const char *user = self->who.user;
    berth_arena *arena = self->ledger->scratch;
    if (!uid.set) return berth_format(arena, "user \"%s\" has no account on the host's machine", user);
    if (!geteuid() || uid.value == geteuid()) return NULL;
    return berth_format(arena,
                        "the host runs as %s, so it cannot run commands as %s; only a host that runs as root can",
                        g_get_user_name(), user);
}

submitter call_submitter(const call *self) {
    const principal *who = &self->who;
    return (submitter){.user = who->user,
                       .hears_refusals = true,
                       .uid = principal_uid(who),
                       .runs_the_host = g_str_equal(who->user, g_get_user_name()),
                       .is_limited = who->role != BERTH_ROLE_ADMIN,
                       .queues = who->key ? who->key->queues : (berth_strings){0},
                       .asked_at = g_get_monotonic_time()};
}

static int permit_rank(const call *self, int64_t priority, berth_error *err) {
    return permit_priority(&self->who, self->ledger->state, priority, self->ledger->scratch, err);
}

static int permit_dependencies(const call *self, const berth_submission *job, berth_error *err) {
    for (uint32_t i = 0; i < job->after.count; i++)
        if (permit_job(&self->who, self->ledger->state, job->after.items[i]->job, err)) return -1;
    return 0;
}

int jobs_submit(const call *self, berth_error *err) {
    berth_request_job_submit *request = self->body;
    submitter from = call_submitter(self);
    from.cannot_run = obstacle_to_commands(self, from.uid);
    for (uint32_t i = 0; i < request->submissions.count; i++) {
        const berth_submission *job = request->submissions.items[i];
        if (permit_rank(self, job->priority.value, err) || permit_dependencies(self, job, err) ||
            (job->commands.count && permit_commands(&self->who, from.uid, err)))
            return -1;
    }
    request->ignore_image |= self->host->options->ignore_image;
    return ledger_submit(self->ledger, request, &from, self->reply, err);
}

int call_query(const call *self, berth_error *err) {
    const ledger *books = self->ledger;
    const view_context at = {books->state, books->now, books->scratch, permit_only_user(&self->who)};
    return view_answer(&at, self->message->topic, self->body, self->reply, err);
}

static int explain_job(const call *self, berth_job_id job, berth_error *err) {
    if (call_query(self, err)) return -1;
    explain_hooks(lookup_first(self->ledger->state, job), &((berth_reply_explanation *)self->reply)->notes,
                  self->ledger->scratch);
    const char *trouble = host_trouble(self->host);
    if (trouble) BERTH_PUSH(self->ledger->scratch, ((berth_reply_explanation *)self->reply)->notes, trouble);
    return 0;
}

int jobs_trace(const call *self, berth_error *err) {
    const berth_request_job_trace *request = self->body;
    if (!lookup_job(self->ledger->state, request->job, err) ||
        permit_job(&self->who, self->ledger->state, request->job, err))
        return -1;
    ((berth_reply_trace *)self->reply)->remarks = rounds_trace(&self->host->rounds, request, self->ledger->scratch);
    return 0;
}

int jobs_explain(const call *self, berth_error *err) {
    berth_request_job_explain *request = self->body;
    if (!request->job == !request->submission) return berth_fail(err, "give either a job or a submission");
    if (request->job) return explain_job(self, request->job, err);
    if (permit_rank(self, request->submission->priority.value, err) ||
        permit_dependencies(self, request->submission, err))
        return -1;
    request->ignore_image |= self->host->options->ignore_image;
    const submitter from = call_submitter(self);
    return ledger_dry_run(self->ledger, request, &from, self->reply, err);
}

int jobs_list(const call *self, berth_error *err) {
    if (call_query(self, err)) return -1;
    const berth_job_view_list *jobs = &((berth_reply_jobs *)self->reply)->jobs;
    const char *trouble = host_trouble(self->host);
    for (uint32_t i = 0; trouble && i < jobs->count; i++)
        if (jobs->items[i]->in_line)
            jobs->items[i]->reason =
                berth_format(self->ledger->scratch, "%s; otherwise: %s", trouble, jobs->items[i]->reason);
    return 0;
}
