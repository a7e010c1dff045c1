/* How the jobs and arrays stand that a job depends on. */
#include "model/core/state.h"

#include <inttypes.h>

/* The ledger judges an end before it forgets the job, so one that is gone has ended as it should. */
dependency_standing dependency_judge(const berth_state *state, const berth_dependency *self) {
    const berth_job *job = berth_find_job(state, self->job);
    const job_array *array = job ? NULL : array_find(state, self->job);
    if (!job && !array) return DEPENDENCY_MET;
    const berth_job_state status = job ? job->status : array_status(array);
    if (status < BERTH_JOB_STATE_SUCCEEDED) return DEPENDENCY_OPEN;
    const bool as_wanted =
        self->on == BERTH_ENDING_ANY || (self->on == BERTH_ENDING_SUCCESS) == (status == BERTH_JOB_STATE_SUCCEEDED);
    return as_wanted ? DEPENDENCY_MET : DEPENDENCY_BROKEN;
}

static const char *mention(const berth_state *state, berth_job_id id, berth_arena *arena) {
    const berth_job *first = lookup_first(state, id);
    return first->id == id ? lookup_mention(first, arena)
                           : berth_format(arena, "array %" PRId64 " (%s)", id, first->name);
}

static const char *wish(const berth_state *state, const berth_dependency *self, berth_arena *arena) {
    static const char *const verbs[] = {
        [BERTH_ENDING_SUCCESS] = "succeed", [BERTH_ENDING_FAILURE] = "fail", [BERTH_ENDING_ANY] = "end"};
    return berth_format(arena, "%s to %s", mention(state, self->job, arena), verbs[self->on]);
}

const char *dependency_breach(const berth_state *state, const berth_dependency *self, berth_arena *arena) {
    const berth_job *job = berth_find_job(state, self->job);
    const berth_job_state status = job ? job->status : array_status(array_find(state, self->job));
    return berth_format(arena, "its dependency can no longer be met: it needs %s, and that %s %s",
                        wish(state, self, arena), status == BERTH_JOB_STATE_CANCELLED ? "was" : "has",
                        codec_words_job_state[status]);
}

const char *dependency_reason(const berth_job *job, berth_arena *arena) {
    const berth_dependency_list *all = &job->rare->conditions->after;
    const berth_dependency *first = NULL;
    int open = 0;
    for (uint32_t i = 0; i < all->count; i++)
        if (dependency_judge(job->state, all->items[i]) != DEPENDENCY_MET && !open++) first = all->items[i];
    if (!first) return "its dependencies have just been met";
    return berth_format(arena, "dependency: waiting for %s%s", wish(job->state, first, arena),
                        open > 1 ? berth_format(arena, ", and for %d more", open - 1) : "");
}
