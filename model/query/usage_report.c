/* Use and cost summed by queue, user or flavor, and as CSV. */
#include "base/csv.h"
#include "base/money.h"
#include "model/query/query.h"

#include <berth/query.h>

int usage_parse_grouping(const char *text, usage_grouping *by, berth_error *err) {
    g_auto(GStrv) words = g_strsplit(text ? text : "queue,user,flavor", ",", 0);
    *by = (usage_grouping){0};
    for (char **word = words; *word; word++) {
        bool *kept = g_str_equal(*word, "queue")    ? &by->queue
                     : g_str_equal(*word, "user")   ? &by->user
                     : g_str_equal(*word, "flavor") ? &by->flavor
                                                    : NULL;
        if (!kept) return berth_fail(err, "\"%.64s\" is not queue, user or flavor", *word);
        *kept = true;
    }
    return 0;
}

berth_account_list usage_regroup(const berth_account_list *accounts, usage_grouping by, berth_arena *arena) {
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

static void write_csv(FILE *file, const berth_reply_usage *usage) {
    fprintf(file, "kind,queue,user,flavor,pool,gpu_hours,cpu_hours,node_hours,idle_node_hours,idle_gpu_hours,cost\n");
    for (uint32_t i = 0; i < usage->accounts.count; i++) {
        const berth_account *each = usage->accounts.items[i];
        fprintf(file, "jobs");
        csv_text(file, each->queue);
        csv_text(file, each->user);
        csv_text(file, each->flavor);
        fprintf(file, ",,%.9f,%.9f,,,,%.9f\n", each->gpu_hours, each->cpu_hours, each->cost);
    }
    for (uint32_t i = 0; i < usage->bills.count; i++) {
        const berth_bill *each = usage->bills.items[i];
        fprintf(file, "%s,,,", each->prepaid ? "block" : "pool");
        csv_text(file, each->pool);
        fprintf(file, ",,,%.9f,%.9f,%.9f,%.9f\n", each->node_hours, each->idle_node_hours, each->idle_gpu_hours,
                each->cost);
    }
}

const char *usage_csv(const berth_reply_usage *usage, berth_arena *arena) {
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    if (!file) g_error("out of memory");
    write_csv(file, usage);
    if (fclose(file)) g_error("out of memory");
    const char *copy = berth_format(arena, "%s", text);
    free(text);
    return copy;
}

const char *berth_usage_csv(const berth_reply_usage *usage, const char *by, berth_arena *arena, berth_error *err) {
    usage_grouping fields;
    if (usage_parse_grouping(by, &fields, err)) return NULL;
    berth_reply_usage grouped = *usage;
    grouped.accounts = usage_regroup(&usage->accounts, fields, arena);
    return usage_csv(&grouped, arena);
}
