/* Finds the jobs that a request means: by id, as the tasks of an array, or by a filter. */
#include "model/query/query.h"

#include <fnmatch.h>
#include <inttypes.h>

const char *view_queue_name(const berth_job *job) {
    if (job->grant && job->status != BERTH_JOB_STATE_PENDING) return job->grant->queue;
    return job_home(job) ? job_home(job)->spec->name : "";
}

int selection_open(selection *self, const view_context *at, const berth_job_filter *filter, berth_error *err) {
    enum { LONGEST_PATTERN = 512 };
    *self = (selection){.filter = filter};
    if (view_choose_states(codec_words_job_state, &filter->states, &self->states, err) ||
        (filter->queue && !lookup_queue(at->state, filter->queue, at->arena, err)))
        return -1;
    if (filter->name && strlen(filter->name) > LONGEST_PATTERN)
        return berth_fail_as(err, "limit", "a pattern for names may have at most %d bytes", LONGEST_PATTERN);
    /* Only * and ? are special, so that any name can be asked for. */
    g_autoptr(GString) pattern = g_string_new(NULL);
    for (const char *next = filter->name; next && *next; next++)
        g_string_append_printf(pattern, strchr("[\\", *next) ? "\\%c" : "%c", *next);
    self->name = filter->name ? berth_format(at->arena, "%s", pattern->str) : NULL;
    return 0;
}

bool selection_has(const selection *self, const berth_job *job) {
    const berth_job_filter *filter = self->filter;
    return (!self->states || self->states >> job->status & 1) && job->queued >= filter->since &&
           (!filter->until || job->queued < filter->until) &&
           labels_match(filter->labels, &berth_job_tags(job)->labels) &&
           (!filter->queue || g_str_equal(view_queue_name(job), filter->queue)) &&
           (!filter->user || g_str_equal(job->user, filter->user)) &&
           (!self->name || !fnmatch(self->name, job->name, 0));
}

static int add_tasks(const view_context *at, const job_array *array, const job_choice *choice, berth_integers *ids,
                     berth_error *err) {
    const uint32_t before = ids->count;
    for (const berth_job *task = NULL; (task = array_next(at->state, array, task));)
        if (choice->task_suits(task)) BERTH_PUSH(at->arena, *ids, task->id);
    if (ids->count > before || !choice->lack) return 0;
    return berth_fail_as(err, "conflict", "array %" PRId64 " %s", array->counts.id, choice->lack);
}

int select_jobs(const view_context *at, const job_choice *choice, berth_integers *ids, int64_t *matched,
                berth_error *err) {
    g_autoptr(GHashTable) arrays = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < choice->named->count; i++) {
        job_array *array = array_find(at->state, choice->named->items[i]);
        if (!array) BERTH_PUSH(at->arena, *ids, choice->named->items[i]);
        if (array && g_hash_table_add(arrays, array) && add_tasks(at, array, choice, ids, err)) return -1;
    }
    selection filtered;
    if (!choice->matching) return 0;
    if (selection_open(&filtered, at, choice->matching, err)) return -1;
    for (const berth_job *job = at->state->oldest; job; job = job->newer) {
        if (!choice->match_suits(job) || !selection_has(&filtered, job)) continue;
        BERTH_PUSH(at->arena, *ids, job->id);
        ++*matched;
    }
    return 0;
}
