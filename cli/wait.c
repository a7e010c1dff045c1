/* berth wait: lists the jobs once, then follows event.job.finished from the point that the list reflects. */
#include "base/terminal.h"
#include "bus/client/client.h"
#include "cli/common/common.h"

#include <inttypes.h>

enum { RELIST_MS = 60000, MOST_TASKS_NAMED = 10 };

/* An array that has not ended. */
typedef struct {
    berth_job_id id;
    int64_t size, left;
} open_array;

typedef struct {
    cli *command;
    berth_integers ids;
    GHashTable *open; /* of pointers into `ids` */
    BERTH_LIST(open_array) arrays;
    guint unsuccessful, tasks_named;
    int status;
} tally;

static void say_ending(const char *subject, berth_job_state state, berth_optional exit_code, const char *reason) {
    const char *ending = state == BERTH_JOB_STATE_FAILED ? "failed" : "was cancelled";
    if (reason && *reason)
        terminal_say("%s %s: %s", subject, ending, reason);
    else if (exit_code.set)
        terminal_say("%s %s: exit status %" PRId64, subject, ending, exit_code.value);
    else
        terminal_say("%s %s", subject, ending);
}

static void note_status(tally *jobs, berth_optional exit_code) {
    if (exit_code.set && exit_code.value <= UINT8_MAX) jobs->status = (int)MAX(jobs->status, exit_code.value);
}

/* Returns whether this is news of an end without success. */
static bool close_entry(tally *jobs, berth_job_id id, berth_job_state state) {
    if (!cli_has_ended(state) || !g_hash_table_remove(jobs->open, &id) || state == BERTH_JOB_STATE_SUCCEEDED)
        return false;
    jobs->unsuccessful++;
    return true;
}

static void settle(tally *jobs, berth_job_id id, berth_job_state state, berth_optional exit_code, const char *reason) {
    if (!close_entry(jobs, id, state)) return;
    g_autofree char *subject = g_strdup_printf("job %" PRId64, id);
    note_status(jobs, exit_code);
    say_ending(subject, state, exit_code, reason);
}

static void name_task(const berth_job_view *task, void *context) {
    tally *jobs = context;
    note_status(jobs, task->exit_code);
    if (jobs->tasks_named++ >= MOST_TASKS_NAMED) return;
    g_autofree char *id = phrase_id(task), *subject = g_strconcat("task ", id, NULL);
    say_ending(subject, task->state, task->exit_code, task->reason);
}

static void settle_array(tally *jobs, const berth_job_view *view) {
    const berth_array *array = view->array;
    if (!cli_has_ended(view->state))
        BERTH_PUSH(jobs->command->arena, jobs->arrays,
                   (open_array){view->id, array->size, array->pending + array->running});
    if (!close_entry(jobs, view->id, view->state)) return;
    const berth_request_job_list failed = {.array = view->id, .states = {(const char *[]){"failed"}, 1, 0}};
    jobs->tasks_named = 0;
    /* The counts tell enough if this fails. */
    (void)cli_each_job(jobs->command, failed, name_task, jobs, NULL);
    g_autofree char *subject = g_strdup_printf("array %" PRId64, view->id), *counts = phrase_tasks(array);
    say_ending(subject, view->state, (berth_optional){0}, counts);
}

static void settle_view(const berth_job_view *job, void *jobs) {
    if (job->array)
        settle_array(jobs, job);
    else
        settle(jobs, job->id, job->state, job->exit_code, job->reason);
}

/* Whether that was the last task of an array. Only a fresh list can be sure, since failed ones may be requeued. */
static bool count_task(tally *jobs, berth_job_id id) {
    for (uint32_t i = 0; i < jobs->arrays.count; i++) {
        open_array *each = &jobs->arrays.items[i];
        if (id > each->id && id - each->id <= each->size) return --each->left <= 0;
    }
    return false;
}

static int watch(cli *self, tally *jobs) {
    berth_request_job_list query = {0};
    for (uint32_t i = 0; i < jobs->ids.count; i++)
        if (g_hash_table_contains(jobs->open, &jobs->ids.items[i]))
            BERTH_PUSH(self->arena, query.jobs, jobs->ids.items[i]);
    int64_t seq = 0;
    jobs->arrays.count = 0;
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
        if (count_task(jobs, end->job)) return 0;
    }
    return 0;
}

static bool may_list_again(const berth_error *err) {
    if (g_str_equal(err->code, CLIENT_REWOUND)) terminal_say("%s", err->message);
    return g_str_equal(err->code, "expired") || g_str_equal(err->code, CLIENT_REWOUND);
}

int cli_wait(cli *self, berth_integers ids, int *status) {
    g_autoptr(GHashTable) open = g_hash_table_new(g_int64_hash, g_int64_equal);
    tally jobs = {.command = self, .ids = ids, .open = open};
    for (uint32_t i = 0; i < jobs.ids.count; i++) g_hash_table_add(open, &jobs.ids.items[i]);
    const guint total = g_hash_table_size(open);
    /* A fresh list makes up for lost history. */
    while (g_hash_table_size(open))
        if (watch(self, &jobs) && !may_list_again(self->err)) return -1;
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
    .summary = "Wait for jobs or arrays to end",
    .details = "Exits 0 if all of them succeeded, and otherwise says why not. It rides out a restart of the host.\n"
               "An array ends when all of its tasks have, and succeeds if all did.",
    .examples = "berth wait 12 13\n"
                "berth wait $(berth submit --array 1-100 -- ./trial.sh)",
    .run = run,
};
