/* Which of Slurm's partitions may run a job. A job that was given the nodes of another would never start. */
#include "jobs.h"
#include "nodes.h"

#include <string.h>

const berth_labels *partition_find(const executor *self, const char *name) {
    const row_list *all = &self->nodes->partitions;
    for (uint32_t i = 0; i < all->count; i++)
        if (g_str_equal(row_text(all->items[i], "PartitionName"), name)) return all->items[i];
    return NULL;
}

berth_time partition_max_time(const berth_labels *partition) { return span_read(row_text(partition, "MaxTime")); }

berth_time partition_default_time(const berth_labels *partition) {
    return span_read(row_text(partition, "DefaultTime"));
}

static bool is_open(const char *list) { return !*list || g_str_equal(list, "ALL"); }

/* A name that is not known is left for Slurm to judge. */
static bool lets_in(const berth_labels *partition, const char *allow, const char *deny, const char *name,
                    berth_arena *arena) {
    if (!name) return true;
    const bool open = is_open(row_text(partition, allow));
    const berth_strings listed = list_split(row_text(partition, open ? deny : allow), arena);
    return list_has(&listed, name) != open;
}

static bool exceeds(const berth_labels *partition, const char *key, int64_t amount) {
    const berth_optional most = row_number(partition, key);
    return most.set && amount > most.value;
}

const char *partition_objection(const berth_labels *partition, const partition_use *use, berth_arena *arena) {
    const berth_strings groups = list_split(row_text(partition, "AllowGroups"), arena);
    if (use->time_limit > partition_max_time(partition)) return "MaxTime";
    if (exceeds(partition, "MaxNodes", use->nodes)) return "MaxNodes";
    if (use->nodes < row_number(partition, "MinNodes").value) return "MinNodes";
    if (exceeds(partition, "MaxCPUsPerNode", use->cpus)) return "MaxCPUsPerNode";
    if (exceeds(partition, "MaxMemPerNode", use->megabytes)) return "MaxMemPerNode";
    if (!lets_in(partition, "AllowAccounts", "DenyAccounts", use->account, arena)) return "list of accounts";
    if (!lets_in(partition, "AllowQos", "DenyQos", use->qos, arena)) return "list of QOS";
    if (!use->uid) return NULL;
    if (g_str_equal(row_text(partition, "RootOnly"), "YES")) return "RootOnly";
    return is_open(row_text(partition, "AllowGroups")) || berth_identity_in_groups(use->uid, &groups) ? NULL
                                                                                                      : "AllowGroups";
}

static bool has_all(const node_listing *listing, const char *partition, const berth_strings *names) {
    for (uint32_t i = 0; i < names->count; i++) {
        const slurm_node *node = g_hash_table_lookup(listing->by_name, names->items[i]);
        if (!node || !list_has(&node->partitions, partition)) return false;
    }
    return true;
}

const char *partition_choose(const executor *self, const berth_strings *allowed, const berth_strings *nodes) {
    const char *closed = NULL;
    for (uint32_t i = 0; i < allowed->count; i++) {
        const berth_labels *partition = partition_find(self, allowed->items[i]);
        if (!partition || !has_all(&self->nodes->listing, allowed->items[i], nodes)) continue;
        if (g_str_equal(row_text(partition, "State"), "UP")) return allowed->items[i];
        closed = allowed->items[i];
    }
    return closed;
}

static void on_shown(berth_plugin *plugin, const command_result *result, void *context G_GNUC_UNUSED) {
    executor *self = berth_data(plugin);
    if (!result->failure) {
        berth_arena_free(self->nodes->partition_arena);
        self->nodes->partition_arena = berth_arena_new();
        self->nodes->partitions = rows_read(result->output, "PartitionName=", self->nodes->partition_arena);
        reservations_tend(self);
    }
    jobs_tend(self);
}

void partitions_read(executor *self) {
    commands_run(self->commands, &(command){.argv = ARGV("scontrol", "--all", "--oneliner", "show", "partition")},
                 on_shown, NULL, NULL);
}
