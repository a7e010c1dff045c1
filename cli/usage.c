/* berth usage: hours and cost by queue, user and flavor, and what pools have cost, in any period. */
#include "base/table.h"
#include "base/terminal.h"
#include "cli/common/common.h"
#include "formats/batch/batch.h"
#include "model/query/query.h"

#include <berth/manifests.h>
#include <stdio.h>

/* A request has 0 for no bound, so the start of 1970 is given as the millisecond after it. */
static int parse_bound(cli *self, const char *flag, const char *text, berth_time *time) {
    berth_error cause;
    if (!text) return 0;
    if (berth_time_parse(text, time, &cause) &&
        batch_parse_time(text, g_get_real_time() / 1000, BATCH_BACK, time, &cause))
        return cli_usage(self, "%s: %s", flag, cause.message);
    *time = MAX(1, *time);
    return 0;
}

static int parse_month(cli *self, const char *text, berth_request_usage_read *request) {
    g_autofree char *instant = g_strconcat(text, "-01T00:00:00Z", NULL);
    if (!g_regex_match_simple("^[0-9]{4}-[0-9]{2}$", text, G_REGEX_RAW, 0) ||
        berth_time_parse(instant, &request->from, &(berth_error){0}))
        return cli_usage(self, "--month: \"%.64s\" is not a month such as 2030-01", text);
    request->to = month_start(request->from, 1);
    request->from = MAX(1, request->from);
    return 0;
}

static int parse_period(cli *self, const char *from, const char *to, const char *month,
                        berth_request_usage_read *request) {
    if (month)
        return from || to ? cli_usage(self, "--month goes with neither --from nor --to")
                          : parse_month(self, month, request);
    if (parse_bound(self, "--from", from, &request->from) || parse_bound(self, "--to", to, &request->to)) return -1;
    return to && request->to < request->from ? cli_usage(self, "--to %.64s is before --from %.64s", to, from) : 0;
}

static void warn_of_undated(const cli *self, const berth_reply_usage *usage) {
    g_autofree char *start = phrase_clock(usage->dated_from);
    const char *warning =
        berth_format(self->arena, "the use before %s is known only as a total, and %s of that is in these figures",
                     start, usage->from ? "none" : "all");
    terminal_warn(&(berth_strings){&warning, 1, 0});
}

static void print_tables(const berth_reply_usage *usage) {
    g_autoptr(table) jobs = table_new("QUEUE USER FLAVOR GPU-HOURS CPU-HOURS COST");
    g_autoptr(table) pools = table_new("POOL PREPAID NODE-HOURS IDLE-NODE-HOURS IDLE-GPU-HOURS COST");
    for (uint32_t i = 0; i < usage->accounts.count; i++) {
        const berth_account *each = usage->accounts.items[i];
        const char *names[] = {each->queue, each->user, each->flavor};
        for (size_t k = 0; k < G_N_ELEMENTS(names); k++) table_text(jobs, names[k] ? names[k] : "(all)");
        table_format(jobs, "%.3f", each->gpu_hours);
        table_format(jobs, "%.3f", each->cpu_hours);
        table_format(jobs, "%.2f", each->cost);
    }
    for (uint32_t i = 0; i < usage->bills.count; i++) {
        const berth_bill *each = usage->bills.items[i];
        table_text(pools, each->pool);
        table_text(pools, each->prepaid ? "yes" : "no");
        table_format(pools, "%.3f", each->node_hours);
        table_format(pools, "%.3f", each->idle_node_hours);
        table_format(pools, "%.3f", each->idle_gpu_hours);
        table_format(pools, "%.2f", each->cost);
    }
    table_print(jobs);
    if (!usage->bills.count) return;
    printf("\n");
    table_print(pools);
}

static int run(cli *self) {
    const char *fields = NULL, *format = NULL, *from = NULL, *to = NULL, *month = NULL;
    berth_request_usage_read request = {0};
    usage_grouping by = {0};
    const GOptionEntry options[] = {
        OPTION_TEXT("from", 0, &from, "TIME",
                    "The start of the period, such as 2030-01-31, 2030-01-31T16:00:00Z or 7d (ago)"),
        OPTION_TEXT("to", 0, &to, "TIME", "Its end, which is no part of it (default: now)"),
        OPTION_TEXT("month", 0, &month, "YYYY-MM", "A calendar month in UTC, as budgets count it"),
        OPTION_TEXT("user", 'u', &request.user, "USER", "Only this user's jobs"),
        OPTION_TEXT("by", 0, &fields, "FIELDS", "Any of queue, user and flavor, with commas (default: all three)"),
        OPTION_TEXT("output", 'o', &format, "FORMAT", "table (the default), json or csv"),
        {0}};
    berth_error cause;
    if (cli_parse(self, options)) return -1;
    if (usage_parse_grouping(fields, &by, &cause)) return cli_usage(self, "--by: %s", cause.message);
    if (parse_period(self, from, to, month, &request)) return -1;
    if (format && !g_strv_contains((const char *const[]){"table", "json", "csv", NULL}, format))
        return cli_usage(self, "--output must be table, json or csv, not \"%s\"", format);
    berth_reply_usage *usage = cli_ask(self, BERTH_REQUEST_USAGE_READ, &request);
    if (!usage) return -1;
    if (usage->dated_from) warn_of_undated(self, usage);
    usage->accounts = usage_regroup(&usage->accounts, by, self->arena);
    usage->total = usage->accounts.count;
    if (!g_strcmp0(format, "json"))
        output_line(codec_json(&codec_reply_usage, usage));
    else if (!g_strcmp0(format, "csv"))
        (void)fputs(usage_csv(usage, self->arena), stdout);
    else
        print_tables(usage);
    return 0;
}

const command command_usage = {
    .name = "usage",
    .summary = "Show GPU-hours and cost, and the idle hours of pools",
    .details = "A job that runs across a bound of the period counts with its part, and one that is running counts so\n"
               "far. A time without a zone is local. A submitter sees their own jobs' figures.",
    .examples = "berth usage --by queue\n"
                "berth usage --month 2030-01 -o csv\n"
                "berth usage --from 2030-01-06 --to 2030-01-13 --by user",
    .run = run,
};
