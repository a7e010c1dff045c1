/* The failures on each node since a job last succeeded there. The ledger judges them. */
#include "model/core/state.h"

enum { MOST_STRIKES = 16, MOST_OF_A_FAMILY = 4 };

/* A shell exits with 126 or 127 if it cannot run a program. */
static bool never_ran(berth_optional exit_code) {
    return !exit_code.set || exit_code.value == 126 || exit_code.value == 127;
}

/* The failures of a sweep must not push out all the others. */
void strikes_add(const berth_job *job, const char *node, berth_optional exit_code) {
    berth_state *state = job->state;
    const berth_strikes *known = records_get(state->strikes, node);
    const berth_job_id family = job->rare->task.array ? job->rare->task.array : job->record ? job->record : job->id;
    berth_strikes fresh = {.node = node};
    int relatives = 0;
    for (uint32_t i = known && known->all.count == MOST_STRIKES; known && i < known->all.count; i++) {
        berth_strike *each = known->all.items[i];
        if (each->job != job->id && (each->family != family || ++relatives < MOST_OF_A_FAMILY))
            BERTH_PUSH(state->scratch, fresh.all, each);
    }
    *BERTH_ADD(state->scratch, fresh.all) =
        (berth_strike){.job = job->id, .family = family, .user = job->user, .unstarted = never_ran(exit_code)};
    records_put(state->strikes, g_strdup(node), &codec_strikes, &fresh);
    berth_arena_clear(state->scratch);
}

void strikes_clear(const berth_job *job) {
    for (uint32_t i = 0; job->grant && i < job->grant->place_count && g_tree_nnodes(job->state->strikes); i++)
        g_tree_remove(job->state->strikes, job->grant->places[i].node->name);
}
