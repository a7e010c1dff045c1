/* berth usage: hours and cost by queue, user and flavor, and what pools have cost, in any period. */
#include "base/csv.h"
#include "base/money.h"
#include "base/table.h"
#include "base/terminal.h"
#include "cli/common/common.h"
#include "formats/batch/batch.h"
#include "model/core/core.h"

#include <berth/manifests.h>
#include <stdio.h>

typedef struct {
    bool queue, user, flavor;
} grouping;

static int parse_grouping(cli *self, const char *text, grouping *by) {
    g_auto(GStrv) words = g_strsplit(text ? text : "queue,user,flavor", ",", 0);
    for (char **word = words; *word; word++) {
        bool *kept = g_str_equal(*word, "queue")    ? &by->queue
                     : g_str_equal(*word, "user")   ? &by->user
                     : g_str_equal(*word, "flavor") ? &by->flavor
                                                    : NULL;
        if (!kept) return cli_usage(self, "--by: \"%s\" is not queue, user or flavor", *word);
        *kept = true;
    }
    return 0;
}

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

static berth_account_list regroup(const berth_account_list *accounts, grouping by, berth_arena *arena) {
    g_autoptr(GHashTable) sums = g_hash_table_new(g_str_hash, g_str_equal);
    berth_account_list grouped = {0};
    for (uint32_t i = 0; i < accounts->count; i++) {
        const berth_account *each = accounts->items[i];
        berth_account key = {.queue = by.queue ? each->queue : NULL,
                             .user = by.user ? each->user : NULL,
                             .flavor = by.flavor ? each->flavor : NULL};
        const char *name = berth_format(arena, "%s\n%s\n%s", by.queue ? each->queue : "", by.user ? each->user : "",
                                        by.flavor ? each->flavor : "");
        berth_account *sum = g_hash_table_lookup(sums, name);
        if (!sum) {
            sum = BERTH_ADD(arena, grouped);
            *sum = key;
            g_hash_table_insert(sums, (char *)name, sum);
        }
        sum->gpu_hours += each->gpu_hours;
        sum->cpu_hours += each->cpu_hours;
        MONEY_CHARGE(sum, MONEY_OF(each));
    }
    return grouped;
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

static void print_csv(const berth_reply_usage *usage) {
    printf("kind,queue,user,flavor,pool,gpu_hours,cpu_hours,node_hours,idle_node_hours,idle_gpu_hours,cost\n");
    for (uint32_t i = 0; i < usage->accounts.count; i++) {
        const berth_account *each = usage->accounts.items[i];
        printf("jobs");
        csv_text(stdout, each->queue);
        csv_text(stdout, each->user);
        csv_text(stdout, each->flavor);
        printf(",,%.9f,%.9f,,,,%.9f\n", each->gpu_hours, each->cpu_hours, each->cost);
    }
    for (uint32_t i = 0; i < usage->bills.count; i++) {
        const berth_bill *each = usage->bills.items[i];
        printf("%s,,,", each->prepaid ? "block" : "pool");
        csv_text(stdout, each->pool);
        printf(",,,%.9f,%.9f,%.9f,%.9f\n", each->node_hours, each->idle_node_hours, each->idle_gpu_hours, each->cost);
    }
}

static int run(cli *self) {
    const char *fields = NULL, *format = NULL, *from = NULL, *to = NULL, *month = NULL;
    berth_request_usage_read request = {0};
    grouping by = {0};
    const GOptionEntry options[] = {
        OPTION_TEXT("from", 0, &from, "TIME",
                    "The start of the period, such as 2030-01-31, 2030-01-31T16:00:00Z or 7d (ago)"),
        OPTION_TEXT("to", 0, &to, "TIME", "Its end, which is no part of it (default: now)"),
        OPTION_TEXT("month", 0, &month, "YYYY-MM", "A calendar month in UTC, as budgets count it"),
        OPTION_TEXT("user", 'u', &request.user, "USER", "Only this user's jobs"),
        OPTION_TEXT("by", 0, &fields, "FIELDS", "Any of queue, user and flavor, with commas (default: all three)"),
        OPTION_TEXT("output", 'o', &format, "FORMAT", "table (the default), json or csv"),
        {0}};
    if (cli_parse(self, options) || parse_grouping(self, fields, &by) || parse_period(self, from, to, month, &request))
        return -1;
    if (format && !g_strv_contains((const char *const[]){"table", "json", "csv", NULL}, format))
        return cli_usage(self, "--output must be table, json or csv, not \"%s\"", format);
    berth_reply_usage *usage = cli_ask(self, BERTH_REQUEST_USAGE_READ, &request);
    if (!usage) return -1;
    if (usage->dated_from) warn_of_undated(self, usage);
    usage->accounts = regroup(&usage->accounts, by, self->arena);
    usage->total = usage->accounts.count;
    if (!g_strcmp0(format, "json"))
        output_line(codec_json(&codec_reply_usage, usage));
    else
        (g_strcmp0(format, "csv") ? print_tables : print_csv)(usage);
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
