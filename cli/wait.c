/* berth wait: lists the jobs once, then follows event.job.finished from the point that the list reflects. */
#include "base/terminal.h"
#include "bus/client/client.h"
#include "cli/common/common.h"

#include <inttypes.h>

enum { RELIST_MS = 60000 };

typedef struct {
    berth_integers ids;
    GHashTable *open; /* of pointers into `ids` */
    guint unsuccessful;
    int status;
} tally;

static void settle(tally *jobs, berth_job_id id, berth_job_state state, berth_optional exit_code, const char *reason) {
    if (!cli_has_ended(state) || !g_hash_table_remove(jobs->open, &id) || state == BERTH_JOB_STATE_SUCCEEDED) return;
    jobs->unsuccessful++;
    if (exit_code.set && exit_code.value <= UINT8_MAX) jobs->status = (int)MAX(jobs->status, exit_code.value);
    const char *ending = state == BERTH_JOB_STATE_FAILED ? "failed" : "was cancelled";
    if (reason && *reason)
        terminal_say("job %" PRId64 " %s: %s", id, ending, reason);
    else if (exit_code.set)
        terminal_say("job %" PRId64 " %s: exit status %" PRId64, id, ending, exit_code.value);
    else
        terminal_say("job %" PRId64 " %s", id, ending);
}

static void settle_view(const berth_job_view *job, void *jobs) {
    settle(jobs, job->id, job->state, job->exit_code, job->reason);
}

static int watch(cli *self, tally *jobs) {
    berth_request_job_list query = {0};
    for (uint32_t i = 0; i < jobs->ids.count; i++)
        if (g_hash_table_contains(jobs->open, &jobs->ids.items[i]))
            BERTH_PUSH(self->arena, query.jobs, jobs->ids.items[i]);
    int64_t seq = 0;
    if (cli_each_job(self, query, settle_view, jobs, &seq)) return -1;
    if (g_hash_table_size(jobs->open) == 0) return 0;
    g_autoptr(follower) events =
        follower_new(self->host, codec_topics[BERTH_EVENT_JOB_FINISHED].name, seq + 1, self->err);
    if (!events) return -1;
    /* A submitter is not shown the end of a job that is already forgotten, but a fresh list reveals that. */
    const berth_time patience = client_may_subscribe(self->host) ? BERTH_NEVER : RELIST_MS;
    while (g_hash_table_size(jobs->open)) {
        berth_event event;
        const int got = follower_next(events, patience, &event, self->err);
        if (got <= 0) return got;
        const berth_event_job_finished *end = event.body;
        settle(jobs, end->job, end->state, end->exit_code, end->message);
    }
    return 0;
}

int cli_wait(cli *self, berth_integers ids, int *status) {
    g_autoptr(GHashTable) open = g_hash_table_new(g_int64_hash, g_int64_equal);
    tally jobs = {.ids = ids, .open = open};
    for (uint32_t i = 0; i < jobs.ids.count; i++) g_hash_table_add(open, &jobs.ids.items[i]);
    const guint total = g_hash_table_size(open);
    /* A fresh list makes up for lost history. */
    while (g_hash_table_size(open))
        if (watch(self, &jobs) && !g_str_equal(self->err->code, "expired")) return -1;
    if (jobs.unsuccessful == 0) return 0;
    *status = jobs.status;
    return berth_fail(self->err, "%u of %u job%s did not succeed", jobs.unsuccessful, total, total == 1 ? "" : "s");
}

static int run(cli *self) {
    berth_integers ids = {0};
    int status = 0;
    return cli_parse(self, NULL) || cli_job_ids(self, &ids) ? -1 : cli_wait(self, ids, &status);
}

const command command_wait = {
    .name = "wait",
    .operands = "ID...",
    .summary = "Wait for jobs to end",
    .details = "Exits 0 if all of them succeeded, and otherwise says why not. It rides out a restart of the host.",
    .examples = "berth wait 12 13\n"
                "berth wait $(berth submit --copies 100 -- ./trial.sh)",
    .run = run,
};
