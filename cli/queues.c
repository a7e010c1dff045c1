/* berth queues: the trees of cohorts and queues, with a row for each flavor and resource. */
#include "base/table.h"
#include "cli/common/common.h"

#include <float.h>

enum { INDENT = 2, QUEUE_COLUMNS = 4, QUOTA_COLUMNS = 6 };

/* A tree without nodes or maxima has a quota of 2^60, and nearly all of that is free. */
#define BOUNDLESS (INT64_C(1) << 59)

static void skip(table *rows, int cells) {
    for (int i = 0; i < cells; i++) table_text(rows, NULL);
}

static void add_quota(cli *self, table *rows, const berth_quota_view *quota) {
    table_text(rows, quota->flavor);
    table_text(rows, quota->resource);
    const berth_amount amounts[] = {quota->quota, quota->used, quota->borrowed, quota->free};
    for (size_t i = 0; i < G_N_ELEMENTS(amounts); i++)
        table_text(rows,
                   amounts[i] >= BOUNDLESS ? "unlimited" : berth_amount_text(self->arena, quota->resource, amounts[i]));
}

static void add_queue(cli *self, table *rows, const berth_queue_view *queue) {
    table_format(rows, "%*s%s%s", (int)queue->depth * INDENT, "", queue->name, queue->cohort ? "/" : "");
    table_number(rows, queue->pending);
    table_number(rows, queue->running);
    if (queue->share < DBL_MAX)
        table_format(rows, "%.3g", queue->share);
    else
        table_text(rows, "inf");
    if (queue->quotas.count)
        add_quota(self, rows, queue->quotas.items[0]);
    else
        skip(rows, QUOTA_COLUMNS);
    table_text(rows, queue->inactive);
    for (uint32_t i = 1; i < queue->quotas.count; i++) {
        skip(rows, QUEUE_COLUMNS);
        add_quota(self, rows, queue->quotas.items[i]);
        skip(rows, 1);
    }
}

static void print_table(cli *self, const berth_queue_view_list *queues) {
    g_autoptr(table) rows = table_new("QUEUE PENDING RUNNING SHARE FLAVOR RESOURCE QUOTA USED BORROWED FREE NOTE");
    for (uint32_t i = 0; i < queues->count; i++) add_queue(self, rows, queues->items[i]);
    table_print(rows);
}

static void print_json(const berth_queue_view_list *queues, bool with_cohorts) {
    output_array array = {0};
    for (uint32_t i = 0; i < queues->count; i++)
        if (with_cohorts || !queues->items[i]->cohort) output_element(&array, &codec_queue_view, queues->items[i]);
    output_end(&array);
}

static int run(cli *self) {
    gboolean cohorts = false;
    const GOptionEntry options[] = {OPTION_FLAG("cohorts", 0, &cohorts, "Include cohorts in JSON too"), {0}};
    if (cli_parse(self, options)) return -1;
    const berth_reply_queues *reply = cli_ask(self, BERTH_REQUEST_QUEUE_LIST, &(berth_request_queue_list){0});
    if (!reply) return -1;
    if (self->json)
        print_json(&reply->queues, cohorts);
    else
        print_table(self, &reply->queues);
    return 0;
}

const command command_queues = {
    .name = "queues",
    .summary = "Show the queues, with their quota and use",
    .details = "A name that ends in / is a cohort, whose members are indented below it. FREE is what a queue could\n"
               "take now, borrowing included. Under fair sharing, the lowest SHARE goes first.",
    .examples = "berth queues\n"
                "berth queues -o json --cohorts",
    .has_json = true,
    .run = run,
};
