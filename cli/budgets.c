/* berth budgets: what queues and cohorts may spend, and how much of that is left. */
#include "cli/common/common.h"

static void add_time(table *rows, berth_time time) {
    g_autofree char *text = time ? phrase_clock(time) : NULL;
    table_value(rows, text);
}

static void add_budget(table *rows, const void *view, berth_arena *arena) {
    const berth_budget_view *budget = view;
    const double amounts[] = {budget->amount, budget->spent, budget->held, budget->left};
    table_text(rows, berth_format(arena, "%s/%s", budget->is_cohort ? "cohort" : "queue", budget->owner));
    table_text(rows, budget->grant ? berth_format(arena, "grant/%s", budget->grant) : "month");
    table_text(rows, codec_words_budget_unit[budget->unit]);
    for (size_t i = 0; i < G_N_ELEMENTS(amounts); i++)
        table_format(rows, "%.*f", budget->unit == BERTH_BUDGET_UNIT_COST ? 2 : 3, amounts[i]);
    table_text(rows, codec_words_budget_standing[budget->standing]);
    add_time(rows, budget->stops);
    add_time(rows, budget->renews);
}

static int run(cli *self) {
    berth_request_budget_list request = {0};
    const GOptionEntry options[] = {
        OPTION_TEXT("queue", 'q', &request.queue, "QUEUE", "Only those that hold for this queue, with its cohorts'"),
        {0}};
    if (cli_parse(self, options)) return -1;
    const berth_reply_budgets *reply = cli_ask(self, BERTH_REQUEST_BUDGET_LIST, &request);
    if (!reply) return -1;
    cli_print_list(self, &codec_budget_view, &reply->budgets,
                   "OWNER PERIOD UNIT AMOUNT SPENT HELD LEFT STANDING STOPS RENEWS", add_budget);
    return 0;
}

const command command_budgets = {
    .name = "budgets",
    .summary = "Show the budgets of queues and cohorts, and what is left of them",
    .details = "HELD is what admitted jobs may yet use; what they do not use returns. At STOPS the budget will stop\n"
               "jobs, unless some end before. Months are those of UTC, and times are shown as local.",
    .examples = "berth budgets\n"
                "berth budgets -q vision -o json",
    .has_json = true,
    .run = run,
};
