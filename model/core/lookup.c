/* Finding what a request names, and naming it in a message. */
#include "model/core/state.h"

#include <inttypes.h>

berth_job *lookup_job(const berth_state *state, berth_job_id id, berth_error *err) {
    berth_job *job = berth_find_job(state, id);
    if (!job && array_find(state, id))
        berth_fail(err, "%" PRId64 " is an array; name one of its tasks", id);
    else if (!job)
        berth_fail_as(err, "not-found",
                      id > state->last_job ? "there is no job %" PRId64
                                           : "job %" PRId64 " ended too long ago and has been forgotten",
                      id);
    return job;
}

berth_job *lookup_first(const berth_state *state, berth_job_id id) {
    berth_job *job = berth_find_job(state, id);
    const job_array *array = job ? NULL : array_find(state, id);
    return array ? array_next(state, array, NULL) : job;
}

berth_queue *lookup_queue(const berth_state *state, const char *name, berth_arena *arena, berth_error *err) {
    berth_queue *queue = berth_find_queue(state, name);
    if (!queue)
        berth_fail_as(err, "not-found", "there is no queue \"%s\" (queues: %s)", name,
                      lookup_known(state, BERTH_OBJECT_KIND_QUEUE, arena));
    return queue;
}

const char *lookup_known(const berth_state *state, berth_object_kind kind, berth_arena *arena) {
    enum { SHOWN = 12 };
    const char *list = NULL;
    GTreeNode *node = g_tree_node_first(state->objects[kind]);
    for (int shown = 0; node && shown < SHOWN; node = g_tree_node_next(node), shown++) {
        const char *name = g_tree_node_key(node);
        list = list ? berth_format(arena, "%s, %s", list, name) : name;
    }
    return !list ? "none" : node ? berth_format(arena, "%s, ...", list) : list;
}

const char *lookup_mention(const berth_job *job, berth_arena *arena) {
    const berth_task *task = berth_job_task(job);
    if (task) return berth_format(arena, "job %" PRId64 "_%" PRId64 " (%s)", task->array, task->index, job->name);
    return berth_format(arena, "job %" PRId64 " (%s)", job->id, job->name);
}
