/* Runs the host, its clock and its jobs. A job ends after its duration, which is within its time limit. */
#include "formats/config/config.h"
#include "tests/oracle/run.h"

enum { MOST_ROUNDS = 5000 };
static const berth_time start = INT64_C(1767225600000);

void drive_open(run *self, const char *config) {
    berth_error err;
    input *in = self->options.input = input_new();
    if (input_read_config(in, config, &err) || input_finish(in, &err) ||
        (in->config.pools.count && !(self->options.cloud = input_simulated_cloud(in, start, &err))))
        fail(self, "%s", err.message);
    in->settings.executor = NULL;
    if (!(self->host = virtual_open(&self->options, start, &err))) fail(self, "%s", err.message);
    self->host->ledger->observer = watch_event;
    self->host->ledger->observer_context = self;
    if (virtual_load(self->host, &err)) fail(self, "%s", err.message);
}

void drive_close(run *self) {
    virtual_close(self->host);
    input_free(self->options.input);
}

static berth_time end_of(const berth_job *job) {
    return job->status == BERTH_JOB_STATE_RUNNING ? job->started + berth_job_wants(job)->duration : BERTH_NEVER;
}

static void report(ledger *books, const berth_job *job, berth_outcome outcome) {
    ledger_report(books, NULL, &(berth_report){.job = job->id, .attempt = job->attempts, .outcome = outcome});
}

/* Returns whether there was anything to report. */
static bool execute(ledger *books) {
    const int64_t before = books->state->seq;
    for (const berth_job *job = books->state->oldest; job; job = job->newer)
        if (job->status == BERTH_JOB_STATE_STOPPING)
            report(books, job, BERTH_OUTCOME_STOPPED);
        else if (berth_job_may_start(job))
            report(books, job, BERTH_OUTCOME_STARTED);
        else if (end_of(job) <= books->now)
            report(books, job, BERTH_OUTCOME_SUCCEEDED);
    return books->state->seq != before;
}

static void publish(host *server) {
    server->upkeep_at = ledger_upkeep(server->ledger);
    host_commit(server);
    host_pump(server);
}

void drive_settle(run *self) {
    host *server = self->host;
    berth_error err;
    for (int count = 0;; count++) {
        if (count == MOST_ROUNDS) fail(self, "rounds go on without end");
        publish(server);
        if (self->step && has_fault(self, "no-rounds")) server->rounds.since = server->ledger->state->seq;
        if (host_has_round_due(server)) {
            if (virtual_round(server, &err)) fail(self, "%s", err.message);
        } else if (!execute(server->ledger) && virtual_next_timer(server) > server->ledger->now) {
            break;
        }
    }
    if (*server->failure.code) fail(self, "%s", server->failure.message);
    watch_quiet(self);
}

void drive_advance(run *self) {
    ledger *books = self->host->ledger;
    berth_time next = virtual_next_timer(self->host);
    for (const berth_job *job = books->state->oldest; job; job = job->newer) next = MIN(next, end_of(job));
    if (next != BERTH_NEVER) books->now = MAX(books->now, next);
    execute(books);
}
