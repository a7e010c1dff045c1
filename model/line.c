/* The order in which jobs wait: those with a claim first, then by priority, queue time and id.
 *
 * Equal jobs form one list of peers, and a queue's line orders only those lists. So taking the head, parking and
 * waking cost nothing per job held. */
#include "model/state.h"

static guint peers_hash(gconstpointer key) {
    const peers *group = key;
    return g_direct_hash(group->shape) ^ (guint)(group->priority + group->claimant);
}

static gboolean peers_equal(gconstpointer a, gconstpointer b) {
    const peers *x = a, *y = b;
    return x->shape == y->shape && x->priority == y->priority && x->claimant == y->claimant;
}

GHashTable *peers_new(void) { return g_hash_table_new_full(peers_hash, peers_equal, g_free, NULL); }

bool line_goes_before(const berth_job *a, const berth_job *b) {
    if (!a->claim != !b->claim) return a->claim;
    if (a->priority != b->priority) return a->priority > b->priority;
    return a->queued != b->queued ? a->queued < b->queued : a->id < b->id;
}

static int by_first_job(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    return line_goes_before(((const peers *)a)->first, ((const peers *)b)->first) ? -1 : 1;
}

static void stand(peers *group) {
    berth_queue *queue = group->shape->queue;
    if (!queue || queue->inactive || group->shape->stopped) return;
    group->place = g_sequence_insert_sorted(queue->line, group, by_first_job, NULL);
    queue->state->in_line++;
}

static void step_out(peers *group) {
    berth_queue *queue = group->shape->queue;
    if (group->parking.data) g_queue_unlink(&queue->tree->parked, &group->parking);
    if (group->place) {
        g_sequence_remove(group->place);
        queue->state->in_line--;
    }
    group->parking.data = NULL;
    group->place = NULL;
}

static void reorder(peers *group) {
    if (group->place && g_sequence_get_length(group->shape->queue->line) > 1)
        g_sequence_sort_changed(group->place, by_first_job, NULL);
}

/* New jobs belong at the end and evicted ones near the front. Any others tend to come in runs. */
static berth_job *job_ahead_of(const peers *group, const berth_job *job) {
    if (!group->first || line_goes_before(job, group->first)) return NULL;
    if (line_goes_before(group->last, job)) return group->last;
    berth_job *ahead = group->finger && group->finger != group->last ? group->finger : group->first;
    while (line_goes_before(job, ahead)) ahead = ahead->ahead;
    while (line_goes_before(ahead->behind, job)) ahead = ahead->behind;
    return ahead;
}

void line_join(berth_job *job) {
    if (job->status != BERTH_JOB_STATE_PENDING || job->held || job->not_before || job->peers) return;
    peers key = {.shape = job->shape, .priority = job->priority, .claimant = job->claim ? job->id : 0};
    peers *group = g_hash_table_lookup(job->state->peers, &key);
    bool is_new = !group;
    if (is_new) {
        group = g_memdup2(&key, sizeof key);
        g_hash_table_add(job->state->peers, group);
    }
    job->peers = group;
    group->size++;
    job->ahead = job_ahead_of(group, job);
    job->behind = job->ahead ? job->ahead->behind : group->first;
    *(job->ahead ? &job->ahead->behind : &group->first) = job;
    *(job->behind ? &job->behind->ahead : &group->last) = job;
    if (job->behind) group->finger = job;
    if (is_new)
        stand(group);
    else if (!job->ahead)
        reorder(group);
    if (group->place) line_touch(group->shape->queue);
}

void line_leave(berth_job *job) {
    peers *group = job->peers;
    if (!group) return;
    job_clear_turn(job);
    if (berth_job_booking(job)) booking_drop(group->shape->queue);
    group->size--;
    line_touch(group->shape->queue);
    *(job->ahead ? &job->ahead->behind : &group->first) = job->behind;
    *(job->behind ? &job->behind->ahead : &group->last) = job->ahead;
    if (group->finger == job) group->finger = job->ahead;
    if (!group->first) {
        step_out(group);
        g_hash_table_remove(job->state->peers, group);
    } else if (!job->ahead) {
        job_prefetch(group->first->behind);
        reorder(group);
    }
    job->peers = NULL;
    job->ahead = job->behind = NULL;
}

void line_park(peers *group) {
    if (!group->place) return;
    step_out(group);
    group->parking.data = group;
    g_queue_push_tail_link(&group->shape->queue->tree->parked, &group->parking);
}

void line_touch(berth_queue *queue) {
    if (queue) queue->tree->changed = queue->state->changed = queue->state->seq;
}

void line_wake(berth_queue *queue) {
    if (!queue) return;
    line_touch(queue);
    queue->tree->woken = queue->state->seq;
    for (peers *group = NULL; (group = g_queue_peek_head(&queue->tree->parked));) {
        step_out(group);
        stand(group);
    }
}

void line_touch_nodes(berth_state *state, bool wake) {
    for (uint32_t i = 0; state->nodes.all.count && i < state->trees.count; i++)
        if (state->trees.items[i]->on_nodes) (wake ? line_wake : line_touch)(state->trees.items[i]->root);
}

void line_dissolve(berth_state *state) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, state->peers);
    for (void *group = NULL; g_hash_table_iter_next(&each, &group, NULL);) step_out(group);
}

/* A queue's marks are on jobs in its own line, and a changed local queue can move those away. */
static void drop_strays(G_GNUC_UNUSED void *name, void *data, G_GNUC_UNUSED void *unused) {
    berth_queue *queue = data;
    if (queue->leader && queue->leader->shape->queue != queue) queue->leader = NULL;
    if (queue->latest && queue->latest->shape->queue != queue) queue->latest = NULL;
    if (queue->booked.job && queue->booked.job->shape->queue != queue) booking_free(queue);
}

void line_form(berth_state *state) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, state->shapes);
    for (void *data = NULL; g_hash_table_iter_next(&each, NULL, &data);) {
        shape *found = data;
        found->queue = spec_queue(state, found->spec, &found->stopped);
        if (found->queue) found->queue->pending += found->pending;
    }
    g_hash_table_foreach(state->queues, drop_strays, NULL);
    g_hash_table_iter_init(&each, state->peers);
    for (void *group = NULL; g_hash_table_iter_next(&each, &group, NULL);) stand(group);
}

berth_job *berth_queue_head(const berth_queue *queue) {
    if (queue->leader && queue->leader->peers->place) return queue->leader;
    GSequenceIter *first = g_sequence_get_begin_iter(queue->line);
    return g_sequence_iter_is_end(first) ? NULL : ((peers *)g_sequence_get(first))->first;
}

berth_jobs line_heads(const berth_state *state, int64_t since, berth_arena *arena) {
    berth_jobs heads = {0};
    for (uint32_t i = 0; i < state->trees.count; i++) {
        const tree *each = state->trees.items[i];
        for (uint32_t k = 0; each->changed > since && k < each->leaves.count; k++) {
            berth_job *head = berth_queue_head(each->leaves.items[k]);
            if (head) BERTH_PUSH(arena, heads, head);
        }
    }
    return heads;
}
