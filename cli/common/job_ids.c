/* Reads the ids of jobs, of arrays and of their tasks. */
#include "cli/common/common.h"

#include <inttypes.h>

/* The first task that the host knows from that id on. `view` is NULL if there is none. */
static int next_task(cli *self, berth_job_id array, berth_job_id from, const berth_job_view **view) {
    const berth_job_id after = from - 1 == array ? 0 : from - 1; /* after an array is after its tasks too */
    const berth_request_job_list query = {.array = array, .all = true, .after = after, .limit = 1};
    const berth_reply_jobs *page =
        client_insist(self->host, BERTH_REQUEST_JOB_LIST, &query, CLI_PATIENCE_MS, self->arena, self->err);
    if (!page) return -1;
    const berth_job_view *first = page->jobs.count ? page->jobs.items[0] : NULL;
    *view = first && first->task && first->task->array == array ? first : NULL;
    return 0;
}

/* Indices rise with ids, and at least as fast, so a bisection finds one without a listing of the array. */
static int find_task(cli *self, berth_job_id array, int64_t index, berth_job_id *id) {
    berth_job_id low = berth_add(array, 1), high = berth_add(low, index);
    for (berth_job_id tried = high; low <= high && tried < INT64_MAX; tried = low + (high - low) / 2) {
        const berth_job_view *view = NULL;
        if (next_task(self, array, tried, &view)) return -1;
        if (view && view->task->index == index) {
            *id = view->id;
            return 0;
        }
        if (view && view->task->index < index)
            low = view->id + 1;
        else
            high = tried - 1;
    }
    return berth_fail(self->err,
                      "there is no task %" PRId64 "_%" PRId64 " (`berth jobs --tasks %" PRId64 "` lists them)", array,
                      index, array);
}

int cli_job_id(cli *self, const char *what, const char *text, berth_job_id *id) {
    const char *bar = g_ascii_isdigit(*text) ? strchr(text, '_') : NULL;
    if (!bar) return cli_integer(self, what, text, 1, id);
    int64_t array = 0, index = 0;
    if (cli_integer(self, what, berth_format(self->arena, "%.*s", (int)(bar - text), text), 1, &array) ||
        cli_integer(self, berth_format(self->arena, "the index in \"%s\"", text), bar + 1, 0, &index))
        return -1;
    return find_task(self, array, index, id);
}

int cli_job_ids(cli *self, berth_integers *ids) {
    if (self->operands.count == 0) return cli_usage(self, "a job id is needed");
    for (uint32_t i = 0; i < self->operands.count; i++) {
        berth_job_id id = 0;
        if (cli_job_id(self, "a job id", self->operands.items[i], &id)) return -1;
        BERTH_PUSH(self->arena, *ids, id);
    }
    return 0;
}
