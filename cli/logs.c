/* berth logs: the host says which attempt is which and when one is over. */
#include "base/terminal.h"
#include "bus/client/client.h"
#include "cli/common/common.h"

#include <inttypes.h>
#include <stdio.h>

enum { POLL_MS = 100 };

typedef struct {
    const berth_job_view *job;
    int64_t seq; /* that `job` reflects */
    int64_t attempt;
    bool only_this_attempt;
    log_reader *reader;
} reading;

static int64_t count_pods(const berth_job_spec *spec) {
    int64_t pods = 0;
    for (uint32_t i = 0; i < spec->pod_sets.count; i++) pods = berth_add(pods, spec->pod_sets.items[i]->count);
    return pods;
}

static bool is_over(const reading *logs) {
    const berth_job_view *job = logs->job;
    const int64_t attempts_over = job->state == BERTH_JOB_STATE_PENDING ? job->attempts : job->attempts - 1;
    return cli_has_ended(job->state) || (logs->only_this_attempt && logs->attempt <= attempts_over);
}

static int print_once(cli *self, const reading *logs) {
    const berth_job_view *job = logs->job;
    if (logs->only_this_attempt && logs->attempt > job->attempts)
        return berth_fail(self->err, "job %" PRId64 " has no attempt %" PRId64 " (it has had %" PRId64 ")", job->id,
                          logs->attempt, job->attempts);
    const int count = log_reader_finish(logs->reader, logs->attempt, self->err);
    if (count == 0)
        terminal_say("job %" PRId64 " has no log%s (state: %s)", job->id, cli_has_ended(job->state) ? "" : " yet",
                     codec_words_job_state[job->state]);
    return count < 0 ? -1 : 0;
}

/* Returns 1 if there is nothing more to follow, else 0 or -1. */
static int take_event(cli *self, reading *logs, berth_event event) {
    const berth_event_job_finished *finished = event.body;
    const berth_event_job_requeued *requeued = event.body;
    const berth_event_job_admitted *admitted = event.body;
    if (event.topic == BERTH_EVENT_JOB_FINISHED) return finished->job == logs->job->id;
    if (logs->only_this_attempt)
        return event.topic == BERTH_EVENT_JOB_REQUEUED && requeued->job == logs->job->id &&
               requeued->attempt == logs->attempt;
    if (event.topic != BERTH_EVENT_JOB_ADMITTED || admitted->job != logs->job->id || admitted->attempt == logs->attempt)
        return 0;
    if (log_reader_finish(logs->reader, logs->attempt, self->err) < 0) return -1;
    logs->attempt = admitted->attempt;
    terminal_say("job %" PRId64 " begins attempt %" PRId64, admitted->job, admitted->attempt);
    return 0;
}

static int follow(cli *self, reading *logs) {
    g_autoptr(follower) events = follower_new(self->host, "event.job.", logs->seq + 1, self->err);
    if (!events) return -1;
    int over = 0;
    for (int64_t copy_at = 0; over == 0;) {
        if (g_get_monotonic_time() >= copy_at) {
            copy_at = g_get_monotonic_time() + POLL_MS * G_TIME_SPAN_MILLISECOND;
            if (log_reader_copy(logs->reader, logs->attempt, self->err) < 0) return -1;
        }
        berth_event event;
        const int got = follower_next(events, POLL_MS, &event, self->err);
        over = got > 0 ? take_event(self, logs, event) : got;
    }
    return over < 0 || log_reader_finish(logs->reader, logs->attempt, self->err) < 0 ? -1 : 0;
}

/* What the options ask for. */
typedef struct {
    cli *command;
    int64_t attempt, rank;
    gboolean following;
    berth_integers tasks;
} wish;

static const berth_reply_jobs *look_up(cli *self, berth_job_id id) {
    const berth_request_job_list query = {.jobs = {&id, 1, 0}};
    return client_insist(self->host, BERTH_REQUEST_JOB_LIST, &query, CLI_PATIENCE_MS, self->arena, self->err);
}

static int read_job(cli *self, const wish *asked, const berth_reply_jobs *reply) {
    const berth_job_view *job = reply->jobs.items[0];
    const int64_t pods = count_pods(job->spec), rank = asked->rank;
    if (rank >= pods)
        return berth_fail(self->err, "job %" PRId64 " has no rank %" PRId64 " (its ranks are 0 to %" PRId64 ")",
                          job->id, rank, pods - 1);
    g_autoptr(log_reader) output = log_reader_new(self->host, job->id, rank, rank == EVERY_RANK && pods > 1);
    reading logs = {.job = job,
                    .seq = reply->seq,
                    .attempt = asked->attempt ? asked->attempt : MAX(job->attempts, 1),
                    .only_this_attempt = asked->attempt != 0,
                    .reader = output};
    return asked->following && !is_over(&logs) ? follow(self, &logs) : print_once(self, &logs);
}

static void note_task(const berth_job_view *task, void *context) {
    wish *asked = context;
    if (task->attempts >= MAX(asked->attempt, 1) || (asked->following && !cli_has_ended(task->state)))
        BERTH_PUSH(asked->command->arena, asked->tasks, task->id);
}

/* One task after another, each under a heading as `tail` writes it. */
static int read_array(cli *self, wish *asked, berth_job_id array) {
    if (cli_each_job(self, (berth_request_job_list){.array = array, .all = true}, note_task, asked, NULL)) return -1;
    if (!asked->tasks.count) terminal_say("no task of array %" PRId64 " has a log", array);
    for (uint32_t i = 0; i < asked->tasks.count; i++) {
        const berth_reply_jobs *task = look_up(self, asked->tasks.items[i]);
        if (!task) return -1;
        g_autofree char *id = phrase_id(task->jobs.items[0]);
        printf("%s==> %s <==\n", i ? "\n" : "", id);
        if (terminal_flush(self->err) || read_job(self, asked, task)) return -1;
    }
    return 0;
}

static int run(cli *self) {
    const char *attempt = NULL, *rank = NULL;
    wish asked = {.command = self, .rank = EVERY_RANK};
    const GOptionEntry options[] = {
        OPTION_FLAG("follow", 'f', &asked.following, "Go on printing, through later attempts, until the job ends"),
        OPTION_TEXT("attempt", 0, &attempt, "N", "Only this attempt, from 1 (default: the latest)"),
        OPTION_TEXT("rank", 0, &rank, "N", "Only this pod, from 0"),
        {0}};
    berth_integers ids = {0};
    if (cli_parse(self, options) || cli_job_ids(self, &ids) ||
        cli_integer(self, "--attempt", attempt, 1, &asked.attempt) || cli_integer(self, "--rank", rank, 0, &asked.rank))
        return -1;
    if (ids.count > 1) return cli_usage(self, "only one job can be read at a time");
    const berth_reply_jobs *reply = look_up(self, ids.items[0]);
    if (!reply) return -1;
    return reply->jobs.items[0]->array ? read_array(self, &asked, ids.items[0]) : read_job(self, &asked, reply);
}

const command command_logs = {
    .name = "logs",
    .operands = "ID",
    .summary = "Print a job's output",
    .details = "The output of one pod is printed as it is. With several, each line starts with its pod's rank.\n"
               "The tasks of an array come one after another, and ID_INDEX names one.",
    .examples = "berth logs 12\n"
                "berth logs --follow $(berth submit -- make test)\n"
                "berth logs 12 --attempt 1 --rank 0",
    .run = run,
};
