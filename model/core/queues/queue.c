/* What a plugin can read of a queue, apart from its quota. */
#include "model/core/state.h"

const berth_queue_spec *berth_queue_config(const berth_queue *queue) { return queue->spec; }

bool berth_queue_is_cohort(const berth_queue *queue) { return queue->is_cohort; }

bool berth_queue_is_active(const berth_queue *queue) { return !queue->inactive; }

berth_queue *berth_queue_parent(const berth_queue *queue) { return queue->parent; }

berth_queue *berth_queue_root(const berth_queue *queue) { return queue->tree->root; }

const berth_queues *berth_queue_children(const berth_queue *queue) { return &queue->children; }

const berth_jobs *berth_queue_running(const berth_queue *queue) { return &queue->running; }

int berth_queue_group(const berth_queue *queue, const char *resource) {
    const berth_resource_group_list *groups = &queue->spec->groups;
    for (uint32_t i = 0; i < groups->count; i++)
        for (uint32_t k = 0; k < groups->items[i]->resources.count; k++)
            if (g_str_equal(groups->items[i]->resources.items[k], resource)) return (int)i;
    return -1;
}
