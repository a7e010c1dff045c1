/* Measures what the jobs that are not Berth's have of each node. */
#include "nodes.h"
#include "tracking.h"

/* Until 24.05 a job's cores on a node are keys under its sockets. */
static int64_t count_cores(const json_t *share) {
    int64_t cores = 0;
    const char *key = NULL;
    json_t *socket = NULL;
    json_object_foreach(json_object_get(share, "sockets"), key, socket) cores +=
        (int64_t)json_object_size(json_object_get(socket, "cores"));
    return cores;
}

static void add_job(const node_listing *listing, const json_t *record) {
    const json_t *resources = json_object_get(record, "job_resources");
    const json_t *current = json_object_get(json_object_get(resources, "nodes"), "allocation");
    const json_t *shares = current ? current : json_object_get(resources, "allocated_nodes");
    for (size_t i = 0; i < json_array_size(shares); i++) {
        const json_t *share = json_array_get(shares, i);
        slurm_node *node = g_hash_table_lookup(listing->by_name, member_text(share, current ? "name" : "nodename"));
        if (!node) continue;
        const char *gres = json_string_value(json_array_get(json_object_get(record, "gres_detail"), i));
        const int64_t cpus =
            current ? member_number(json_object_get(share, "cpus"), "count") : count_cores(share) * node->cpus_per_core;
        const int64_t megabytes = current ? member_number(json_object_get(share, "memory"), "allocated")
                                          : member_number(share, "memory_allocated");
        node->foreign.cpu += cpus * berth_resource_scale("cpu");
        node->foreign.memory += megabytes << 20;
        node->foreign.gpu += gpus_in(listing, gres ? gres : "");
    }
}

void foreign_measure(const executor *self) {
    const node_listing *listing = &self->nodes->listing;
    const job_listing *queue = self->jobs->queue;
    for (uint32_t i = 0; i < listing->all.count; i++) listing->all.items[i]->foreign = (node_amounts){0};
    for (uint32_t i = 0; i < queue->all.count; i++) {
        const slurm_job *found = queue->all.items[i];
        if (!found->matched && found->phase != PHASE_HELD && found->phase != PHASE_QUEUED &&
            found->phase != PHASE_ENDED)
            add_job(listing, found->record);
    }
}

berth_time longest_waiting(const executor *self) {
    const job_listing *queue = self->jobs->queue;
    berth_time longest = 0;
    for (uint32_t i = 0; i < queue->all.count; i++) {
        const slurm_job *found = queue->all.items[i];
        if ((found->phase != PHASE_HELD && found->phase != PHASE_QUEUED) || !is_gated(found) || is_marked(found))
            continue;
        longest = MAX(longest, eligible_run_time(self, found->record));
    }
    return longest;
}
