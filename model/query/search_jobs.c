/* The `search` of a list of jobs. */
#include "model/query/query.h"

enum { BY_ID, BY_NAME, BY_USER, BY_QUEUE, BY_STATE, BY_PRIORITY, BY_QUEUED, BY_STARTED };

static const char *const sort_words[] = {"id", "name", "user", "queue", "state", "priority", "queued", "started", NULL};

int job_search_open(job_search *self, const view_context *at, const berth_job_search *asked, berth_error *err) {
    const berth_node *node = asked->node ? berth_find_node(at->state, asked->node) : NULL;
    *self = (job_search){.text = search_needle(asked->text, at->arena),
                         .queue = search_needle(asked->queue, at->arena),
                         .user = search_needle(asked->user, at->arena)};
    if (asked->node && !node) {
        berth_fail_as(err, "not-found", "there is no node \"%.64s\" (see `berth nodes`)", asked->node);
        return -1;
    }
    if (sorting_open(&self->order, sort_words, asked->sort, err)) return -1;
    if (!node) return 0;
    self->on_node = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < node->jobs.count; i++)
        if (job_holds_quota(node->jobs.items[i])) g_hash_table_add(self->on_node, node->jobs.items[i]);
    return 0;
}

static bool matches(const job_search *self, const berth_job *job) {
    return (!self->on_node || g_hash_table_contains(self->on_node, job)) && search_has(job->user, self->user) &&
           (!self->queue || search_has(view_queue_name(job), self->queue)) &&
           (search_has(job->name, self->text) || search_has_label(&berth_job_tags(job)->labels, self->text));
}

static const char *text_of(const berth_job *job, int key) {
    return key == BY_NAME ? job->name : key == BY_USER ? job->user : key == BY_QUEUE ? view_queue_name(job) : NULL;
}

static int64_t number_of(const berth_job *job, const job_array *array, int key) {
    switch (key) {
    case BY_STATE: return array ? array_status(array) : job->status;
    case BY_PRIORITY: return job->priority;
    case BY_QUEUED: return job->queued;
    case BY_STARTED: return job->started;
    default: return job->id;
    }
}

bool job_search_offer(job_search *self, const berth_job *job, const job_array *array) {
    if (!matches(self, job)) return false;
    sorting_add(&self->order, job, text_of(job, self->order.key), number_of(job, array, self->order.key));
    return true;
}

GArray *job_search_finish(job_search *self) {
    g_clear_pointer(&self->on_node, g_hash_table_destroy);
    sorting_finish(&self->order);
    return self->order.entries;
}
