/* berth trace: what each stage has said of a job. */
#include "base/terminal.h"
#include "cli/common/common.h"

static const char *stage_of(const char *topic) {
    static const char *const STAGES[][2] = {{"round.search", "assign"},
                                            {"round.proposals", "assign"},
                                            {"round.victims", "preempt"},
                                            {"round.placements", "place"}};
    for (size_t i = 0; i < G_N_ELEMENTS(STAGES); i++)
        if (g_str_equal(STAGES[i][0], topic)) return STAGES[i][1];
    return "order";
}

static void add_remark(table *rows, const void *view, G_GNUC_UNUSED berth_arena *arena) {
    const berth_remark *remark = view;
    table_number(rows, remark->round);
    table_text(rows, stage_of(remark->topic));
    table_text(rows, remark->topic);
    table_text(rows, remark->part);
    table_text(rows, remark->said);
}

/* An array stands for the task that the stages look at next, or else for its first. */
static int choose_task(cli *self, berth_job_id *id) {
    const berth_reply_jobs *named =
        cli_ask(self, BERTH_REQUEST_JOB_LIST, &(berth_request_job_list){.jobs = {id, 1, 0}});
    if (!named) return -1;
    const berth_array *array = named->jobs.items[0]->array;
    if (!array) return 0;
    berth_request_job_list query = {.array = *id, .all = true, .limit = 1};
    if (array->pending) BERTH_PUSH(self->arena, query.states, "pending");
    const berth_reply_jobs *tasks = cli_ask(self, BERTH_REQUEST_JOB_LIST, &query);
    if (!tasks) return -1;
    if (!tasks->jobs.count) return 0;
    g_autofree char *name = phrase_id(tasks->jobs.items[0]);
    terminal_say("this is about task %s", name);
    *id = tasks->jobs.items[0]->id;
    return 0;
}

static int run(cli *self) {
    enum { PAUSE_US = 200000 };
    gboolean follow = false;
    const GOptionEntry options[] = {OPTION_FLAG("follow", 'f', &follow, "Go on with what they say from now on"), {0}};
    berth_integers ids = {0};
    if (cli_parse(self, options) || cli_expect_operands(self, 1) || cli_job_ids(self, &ids)) return -1;
    berth_request_job_trace request = {.job = ids.items[0]};
    if (choose_task(self, &request.job)) return -1;
    for (;; g_usleep(PAUSE_US)) {
        const berth_reply_trace *reply = cli_ask(self, BERTH_REQUEST_JOB_TRACE, &request);
        if (!reply) return -1;
        if (reply->remarks.count || !follow)
            cli_print_list(self, &codec_remark, &reply->remarks, "ROUND STAGE MESSAGE PART SAID", add_remark);
        if (reply->remarks.count) request.after = reply->remarks.items[reply->remarks.count - 1]->number;
        if (!follow && !request.after)
            terminal_say("the job has had no turn in the latest rounds; `berth explain` says why it waits");
        if (!follow || terminal_flush(self->err)) return follow ? -1 : 0;
    }
}

const command command_trace = {
    .name = "trace",
    .operands = "ID",
    .summary = "Show what each stage has said of a job",
    .details = "The host keeps the last 4,096 messages of rounds, or 4 MiB of them, until it restarts.",
    .examples = "berth trace 12\n"
                "berth trace 12 -o json",
    .has_json = true,
    .run = run,
};
