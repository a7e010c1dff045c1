/* The hooks that narrow what a waiting job can have, by name. */
#include "model/query/query.h"

static void note_closed_nodes(const berth_state *state, berth_strings *notes, berth_arena *arena) {
    const berth_node *first = NULL;
    uint32_t count = 0;
    for (uint32_t i = 0; g_tree_nnodes(state->node_rulings) && i < state->nodes.all.count; i++)
        if (state->nodes.all.items[i]->closure && !count++) first = state->nodes.all.items[i];
    if (first)
        BERTH_PUSH(arena, *notes,
                   berth_format(arena, "hook \"%s\" has closed node %s: %s (nodes that hooks have closed: %u)",
                                first->closure->hook, first->name, first->closure->closed, count));
}

static const berth_job *first_spared(const berth_job *waiting) {
    const berth_queues *queues = &job_home(waiting)->tree->leaves;
    const berth_job *first = NULL;
    for (uint32_t i = 0; i < queues->count; i++) {
        const berth_optional ceiling = berth_victim_ceiling(waiting, queues->items[i]);
        for (uint32_t k = 0; ceiling.set && k < queues->items[i]->running.count; k++) {
            const berth_job *job = queues->items[i]->running.items[k];
            if (job->rare->spared && job->priority <= ceiling.value && (!first || job->id < first->id)) first = job;
        }
    }
    return first;
}

void explain_hooks(const berth_job *job, berth_strings *notes, berth_arena *arena) {
    if (!hooks_exist(job->state) || job->status != BERTH_JOB_STATE_PENDING || !job_home(job)) return;
    for (uint32_t i = 0; job->rare->rulings && i < job->rare->rulings->all.count; i++) {
        const berth_ruling *each = job->rare->rulings->all.items[i];
        const char *deed = each->node_filter ? "limits the nodes that it can have"
                           : each->order     ? "sets its place in line"
                                             : NULL;
        if (deed) BERTH_PUSH(arena, *notes, berth_format(arena, "hook \"%s\" %s", each->hook, deed));
        if (each->error && !each->awaited)
            BERTH_PUSH(arena, *notes,
                       berth_format(arena, "it goes on without hook \"%s\": %s", each->hook, each->error));
    }
    if (job_home(job)->tree->on_nodes) note_closed_nodes(job->state, notes, arena);
    const berth_job *spared = first_spared(job);
    for (uint32_t i = 0; spared && i < spared->rare->rulings->all.count; i++)
        if (spared->rare->rulings->all.items[i]->spared)
            BERTH_PUSH(arena, *notes,
                       berth_format(arena, "hook \"%s\" spares %s from eviction",
                                    spared->rare->rulings->all.items[i]->hook, lookup_mention(spared, arena)));
}
