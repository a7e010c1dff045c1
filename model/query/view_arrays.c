/* An array as one row: its first task's, with what all of its tasks come to. */
#include "model/query/query.h"

#include <inttypes.h>

const berth_job *view_spokesman(const berth_state *state, const job_array *array) {
    const berth_job *failed = NULL, *running = NULL, *held = NULL;
    for (const berth_job *task = NULL; (task = array_next(state, array, task));) {
        if (task->status == BERTH_JOB_STATE_PENDING && !task->held) return task;
        if (!held && task->status == BERTH_JOB_STATE_PENDING) held = task;
        if (!running && job_holds_quota(task)) running = task;
        if (!failed && task->status == BERTH_JOB_STATE_FAILED) failed = task;
    }
    return held ? held : running ? running : failed ? failed : array_next(state, array, NULL);
}

static void sum_tasks(const berth_state *state, const job_array *array, berth_job_view *view) {
    view->started = view->ended = view->attempts = view->peak_memory = view->cpu_time = view->retried = 0;
    for (const berth_job *task = NULL; (task = array_next(state, array, task));) {
        if (task->started && (!view->started || task->started < view->started)) view->started = task->started;
        view->ended = MAX(view->ended, task->ended);
        view->attempts = MAX(view->attempts, task->attempts);
        view->retried = MAX(view->retried, job_history(task)->retried);
        view->peak_memory = MAX(view->peak_memory, task->rare->peak_memory);
        view->cpu_time = berth_add(view->cpu_time, task->rare->cpu_time);
    }
}

berth_job_view view_array(outlook *at, const job_array *array) {
    const berth_job *task = view_spokesman(at->state, array);
    berth_job_view view = view_job(at, task);
    sum_tasks(at->state, array, &view);
    view.id = array->counts.id;
    view.array = (berth_array *)&array->counts;
    view.task = NULL;
    view.state = array_status(array);
    view.pod_sets = (berth_assignment_list){0};
    if (view.state < BERTH_JOB_STATE_SUCCEEDED) view.ended = 0;
    if (view.state != task->status) view.exit_code = (berth_optional){0};
    if (view.state == BERTH_JOB_STATE_FAILED)
        view.reason =
            berth_format(at->arena, "%" PRId64 " of %" PRId64 " tasks failed%s%s", array->counts.failed,
                         array->counts.size, view.reason ? "; the first: " : "", view.reason ? view.reason : "");
    return view;
}
