/* berth run: submits a job that only holds its room, enters it as `berth exec` does, and ends it. A signal that ends
 * this process at any point leaves the last step to the guardian. */
#include "base/clock.h"
#include "base/terminal.h"
#include "cli/entry.h"
#include "cli/foreground.h"
#include "cli/guardian.h"
#include "cli/submission.h"

#include <inttypes.h>
#include <signal.h>

/* As a container's first process, a shell takes only the signals that it traps. */
#define PLACEHOLDER "trap 'exit 143' TERM; command -p sleep 2147483647 & wait $!"

enum { FIRST_PAUSE_MS = 10, LONGEST_PAUSE_MS = 500, QUIET_MS = 500, EXPLAIN_EVERY_MS = 2000 };

typedef struct {
    cli *cli;
    berth_job_id id;
    berth_arena *arena; /* holds the latest view */
    berth_time pause;
    char *said; /* why it waits, as last shown */
} watch;

static berth_time uptime(void) { return g_get_monotonic_time() / G_TIME_SPAN_MILLISECOND; }

/* The command stays among the arguments, where `berth show` and `ps` have it. */
static void hold_room(cli *self, berth_submission *job) {
    berth_command *held = job->commands.count ? job->commands.items[0] : BERTH_ADD(self->arena, job->commands);
    berth_strings argv = {0};
    entry_add(self, &argv, ENTRY_WORDS("/bin/sh", "-c", PLACEHOLDER, "berth-run"));
    for (uint32_t i = 0; i < self->operands.count; i++) BERTH_PUSH(self->arena, argv, self->operands.items[i]);
    held->argv = argv;
    if (!job->name) job->name = "shell";
}

static const berth_job_view *look(watch *self) {
    berth_arena_clear(self->arena);
    return entry_look_up(self->cli, self->id, self->arena);
}

static void rest(watch *self) {
    g_usleep((gulong)self->pause * G_TIME_SPAN_MILLISECOND);
    self->pause = MIN(self->pause + self->pause / 4, LONGEST_PAUSE_MS);
}

/* `detail` may differ each time, so it is not compared. */
static void say_once(watch *self, const char *text, const char *detail) {
    if (g_strcmp0(text, self->said) == 0) return;
    g_free(self->said);
    self->said = g_strdup(text);
    terminal_say("job %" PRId64 " %s%s", self->id, text, detail);
}

static void explain(watch *self) {
    berth_arena *arena = self->arena;
    const berth_reply_explanation *answer =
        client_request(self->cli->host, BERTH_REQUEST_JOB_EXPLAIN, &(berth_request_job_explain){.job = self->id}, arena,
                       self->cli->err);
    if (!answer || answer->state == BERTH_JOB_STATE_RUNNING || cli_has_ended(answer->state)) return;
    const bool has_time = g_strcmp0(answer->estimate, "at") == 0;
    g_autofree char *clock = has_time ? phrase_clock(answer->start) : g_strdup(answer->estimate);
    const berth_time left = MAX(answer->start - clock_wall(), 0) / 1000 * 1000;
    say_once(self, berth_format(arena, "waits: %s%s%s", answer->reason, clock ? "; start: " : "", clock ? clock : ""),
             has_time ? berth_format(arena, " (in %s)", berth_duration_text(arena, left)) : "");
}

static const char *describe_end(const berth_job_view *job, berth_arena *arena) {
    const char *what = job->state == BERTH_JOB_STATE_FAILED      ? "failed"
                       : job->state == BERTH_JOB_STATE_CANCELLED ? "was cancelled"
                                                                 : "was stopped";
    const bool has_reason = job->reason && *job->reason;
    return berth_format(arena, "job %" PRId64 " %s%s%s", job->id, what, has_reason ? ": " : "",
                        has_reason ? job->reason : "");
}

/* Rides out a restart of the host. */
static const berth_job_view *await_start(watch *self) {
    bool checked = false;
    for (berth_time explain_at = uptime() + QUIET_MS;; rest(self)) {
        const berth_job_view *job = look(self);
        if (!job && !client_host_is_away(self->cli->err)) return NULL;
        if (!job) {
            say_once(self, "waits for the host to return", "");
            continue;
        }
        if (!checked && entry_check(self->cli, job)) return NULL;
        checked = true;
        if (job->state == BERTH_JOB_STATE_RUNNING) return job;
        if (cli_has_ended(job->state)) {
            berth_fail(self->cli->err, "%s", describe_end(job, self->arena));
            return NULL;
        }
        if (uptime() < explain_at) continue;
        explain(self);
        explain_at = uptime() + EXPLAIN_EVERY_MS;
    }
}

static bool was_interrupted(int status) {
    return status == 128 + SIGHUP || status == 128 + SIGINT || status == 128 + SIGTERM;
}

static int attend(watch *self, berth_optional *exit_code) {
    const berth_job_view *job = await_start(self);
    char **argv = job ? entry_command(self->cli, (entry){.job = job, .command = self->cli->operands}) : NULL;
    if (!argv) return -1;
    g_autofree char *nodes = phrase_nodes(&job->pod_sets);
    if (self->said || job->pod_sets.items[0]->count > 1)
        terminal_say("job %" PRId64 " runs%s%s", job->id, *nodes ? " on " : "", nodes);
    client_hang_up(self->cli->host); /* the host may restart meanwhile */
    if (foreground_run(argv, &self->cli->status, self->cli->err)) return -1;
    if (!was_interrupted(self->cli->status)) *exit_code = (berth_optional){true, self->cli->status};
    job = look(self);
    if (job && job->state != BERTH_JOB_STATE_RUNNING) terminal_say("%s", describe_end(job, self->arena));
    return self->cli->status ? berth_fail(self->cli->err, "%s", "") : 0;
}

static void release(watch *self, const guardian *keeper) {
    if (guardian_finish(self->cli, keeper)) {
        terminal_say("job %" PRId64 " will be ended once the host can be reached: %s", self->id,
                     self->cli->err->message);
        return;
    }
    self->pause = FIRST_PAUSE_MS;
    for (const berth_job_view *job; (job = look(self)) && !cli_has_ended(job->state); rest(self))
        if (self->pause == LONGEST_PAUSE_MS) say_once(self, "is stopping; Ctrl-C leaves it to that", "");
}

static int run(cli *self) {
    berth_request_job_submit request = {0};
    guardian keeper;
    if (submission_read(self, SUBMISSION_ATTENDED, NULL, &request)) return -1;
    hold_room(self, request.submissions.items[0]);
    (void)signal(SIGCHLD, SIG_DFL);
    if (guardian_start(self, &request, &keeper)) return -1;
    watch job = {.cli = self, .id = keeper.job, .arena = berth_arena_new(), .pause = FIRST_PAUSE_MS};
    const int result = attend(&job, &keeper.exit_code);
    const berth_error outcome = *self->err;
    release(&job, &keeper);
    *self->err = outcome;
    berth_arena_free(job.arena);
    g_free(job.said);
    return result;
}

const command command_run = {
    .name = "run",
    .operands = "[[--] COMMAND...]",
    .summary = "Wait for room, and run a shell or a command there on this terminal",
    .details = "Says why it waits and when it should start. Input, output, signals and the exit status are passed on,\n"
               "and the job ends when the command or this process does. Without a command it starts a\n"
               "shell. Of several pods it enters the first; `berth exec` enters the others.",
    .examples = "berth run -r nvidia.com/gpu=1 --time-limit 2h -- bash\n"
                "berth run -r cpu=8 -- sort < names.txt > sorted.txt\n"
                "berth run --image busybox",
    .options_first = true,
    .run = run,
};
