/* The order in which jobs wait: those with a claim first, then by priority, hooks' order, place and id.
 * A job's place is its arrival, unless users take turns.
 *
 * Equal jobs form one list of twins, a lane orders those lists, and a queue its lanes. Parking and waking only note
 * the time, so neither costs anything for each job held. */
#include "model/core/state.h"

static guint twins_hash(gconstpointer key) {
    const twins *group = key;
    return g_direct_hash(group->shape) ^ (guint)group->priority ^ (guint)group->order * 31;
}

static gboolean twins_equal(gconstpointer a, gconstpointer b) {
    const twins *x = a, *y = b;
    return x->shape == y->shape && x->priority == y->priority && x->order == y->order;
}

GHashTable *twins_new(void) { return g_hash_table_new(twins_hash, twins_equal); }

berth_line_place line_place_of(const berth_job *job) {
    return job->rare->place.time ? job->rare->place : (berth_line_place){.time = job->queued, .job = job->id};
}

static bool has_earlier_place(const berth_job *a, const berth_job *b) {
    const berth_line_place x = line_place_of(a), y = line_place_of(b);
    return x.time != y.time ? x.time < y.time : x.job != y.job ? x.job < y.job : a->id < b->id;
}

bool line_goes_before(const berth_job *a, const berth_job *b) {
    if (!a->claim != !b->claim) return a->claim;
    if (a->priority != b->priority) return a->priority > b->priority;
    if (a->rare != b->rare)
        return a->rare->order != b->rare->order ? a->rare->order < b->rare->order : has_earlier_place(a, b);
    return a->queued != b->queued ? a->queued < b->queued : a->id < b->id;
}

/* Where the lane stands, or would, among those of its queue. */
static guint position_of(const lane *self) {
    const GPtrArray *lanes = self->queue->lanes;
    guint low = 0;
    for (guint high = lanes->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (line_goes_before(((const lane *)lanes->pdata[middle])->first->first, self->first->first))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void list(lane *self) {
    if (!self->first || !self->queue || self->queue->inactive || self->stopped) return;
    g_ptr_array_insert(self->queue->lanes, (int)position_of(self), self);
    self->listed = true;
    self->queue->summary = NULL;
    self->queue->state->in_line++;
}

static void unlist(lane *self) {
    if (!self->listed) return;
    g_ptr_array_remove_index(self->queue->lanes, position_of(self));
    self->listed = false;
    self->queue->summary = NULL;
    self->queue->state->in_line--;
}

static void step_out(twins *group) {
    unlist(group->lane);
    lane_remove(group);
}

static void stand(twins *group) {
    unlist(group->lane);
    if (group->first) lane_insert(group);
    list(group->lane);
}

/* New jobs belong at the end and evicted ones near the front. Any others tend to come in runs. */
static berth_job *job_ahead_of(const twins *group, const berth_job *job) {
    if (!group->first || line_goes_before(job, group->first)) return NULL;
    if (line_goes_before(group->last, job)) return group->last;
    berth_job *ahead = group->finger && group->finger != group->last ? group->finger : group->first;
    while (line_goes_before(job, ahead)) ahead = ahead->ahead;
    while (line_goes_before(ahead->behind, job)) ahead = ahead->behind;
    return ahead;
}

static twins *twins_for(const berth_job *job) {
    const twins key = {.shape = job->shape, .priority = job->priority, .order = job->rare->order};
    twins *group = job->claim ? NULL : g_hash_table_lookup(job->state->twins, &key);
    if (group) return group;
    lane *of = job->claim ? &job->claim->grant->charged->claims : job->shape->lane;
    group = g_malloc(sizeof *group + of->dims * sizeof *group->least);
    *group = key;
    group->lane = of;
    if (!job->claim) g_hash_table_add(job->state->twins, group);
    return group;
}

static void count_in(twins *group, int change) {
    if (!group->shape->time_limit) group->lane->open_ended += change;
    group->size += change;
    if (group->lane->listed) group->lane->queue->summary = NULL;
    for (uint32_t i = 0; i < group->lane->dims; i++)
        group->lane->sums[i] += (wide_sum)change * group->shape->amounts[i];
}

void line_join(berth_job *job) {
    if (job->status != BERTH_JOB_STATE_PENDING || job->twins) return;
    if (!job->claim && lane_mistakes_owner(job->shape->lane)) bounds_name_owner(job);
    if (job->held || job->rare->not_before || job->rare->awaited || job->rare->dependent) return;
    twins *group = job->twins = twins_for(job);
    count_in(group, 1);
    job->ahead = job_ahead_of(group, job);
    if (group->first && !job->ahead) step_out(group);
    job->behind = job->ahead ? job->ahead->behind : group->first;
    *(job->ahead ? &job->ahead->behind : &group->first) = job;
    *(job->behind ? &job->behind->ahead : &group->last) = job;
    if (job->behind) group->finger = job;
    if (job->ahead) return;
    stand(group);
    if (group->lane->listed) line_touch(group->lane->queue);
}

static void dissolve(berth_state *state, twins *group) {
    if (group->lane == group->shape->lane) g_hash_table_remove(state->twins, group);
    g_free(group);
}

void line_leave(berth_job *job) {
    twins *group = job->twins;
    if (!group) return;
    job_clear_turn(job);
    if (berth_job_booking(job)) booking_drop(job_home(job));
    count_in(group, -1);
    line_touch(job_home(job));
    if (!job->ahead) step_out(group);
    *(job->ahead ? &job->ahead->behind : &group->first) = job->behind;
    *(job->behind ? &job->behind->ahead : &group->last) = job->ahead;
    if (group->finger == job) group->finger = job->ahead;
    if (!job->ahead) stand(group);
    if (group->first)
        job_prefetch(group->first->behind);
    else
        dissolve(job->state, group);
    job->twins = NULL;
    job->ahead = job->behind = NULL;
}

void line_park(twins *group, int64_t seq, berth_cause cause) {
    lane_remove(group);
    group->parked = seq;
    group->cause = cause;
    if (group->lane->listed) group->lane->queue->summary = NULL;
    lane_insert(group);
}

bool line_has(const berth_job *job) {
    return job->twins && job->twins->lane->listed && !job->shape->lane->stopped && !job_is_barred(job);
}

bool line_is_parked(const berth_job *job) {
    return line_has(job) && job->twins->parked && job->twins->parked >= tree_woken(job_home(job)->tree);
}

void line_touch(berth_queue *queue) {
    if (queue) queue->tree->changed = queue->state->changed = queue->state->seq;
}

void line_wake(berth_queue *queue) {
    line_touch(queue);
    if (queue) queue->tree->woken = queue->state->seq;
}

void line_touch_nodes(berth_state *state, bool wake) {
    if (!state->nodes.all.count) return;
    state->nodes_changed = state->changed = state->seq;
    if (wake) state->nodes_woken = state->seq;
}

static void empty_line(G_GNUC_UNUSED void *name, void *data, G_GNUC_UNUSED void *unused) {
    berth_queue *queue = data;
    for (guint i = 0; i < queue->lanes->len; i++) ((lane *)queue->lanes->pdata[i])->listed = false;
    g_ptr_array_set_size(queue->lanes, 0);
    queue->summary = NULL;
}

void line_dissolve(berth_state *state) {
    g_hash_table_foreach(state->queues, empty_line, NULL);
    state->in_line = 0;
}

static void lead_to_queue(G_GNUC_UNUSED void *key, void *data, void *state) {
    lane *self = data;
    self->ways = NULL;
    g_clear_pointer(&self->ways_arena, berth_arena_free);
    self->queue = spec_queue(state, self->spec, &self->stopped);
    if (self->queue) self->queue->pending += self->pending;
    list(self);
}

/* A queue's marks are on jobs in its own line, and a changed local queue can move those away. */
static void drop_strays(G_GNUC_UNUSED void *name, void *data, G_GNUC_UNUSED void *unused) {
    berth_queue *queue = data;
    if (queue->leader && job_home(queue->leader) != queue) queue->leader = NULL;
    if (queue->latest && job_home(queue->latest) != queue) queue->latest = NULL;
    if (queue->booked.job && job_home(queue->booked.job) != queue) booking_free(queue);
    list(&queue->claims);
}

void line_form(berth_state *state) {
    bounds_form(state);
    g_hash_table_foreach(state->lanes, lead_to_queue, state);
    g_hash_table_foreach(state->queues, drop_strays, NULL);
}

berth_job *line_first(const berth_queue *queue) { return ((const lane *)queue->lanes->pdata[0])->first->first; }

berth_job *line_find(const berth_queue *queue, line_span span, line_test *test, void *context) {
    berth_job *found = NULL;
    for (guint i = 0; i < queue->lanes->len; i++) {
        const lane *each = queue->lanes->pdata[i];
        if (span.before && !line_goes_before(each->first->first, span.before)) break;
        berth_job *earlier = lane_find(each, span, test, context);
        if (earlier) span.before = found = earlier;
    }
    return found;
}

static bool is_awake(void *woken, const least_need *need) {
    return (!need->parked || need->parked < *(const int64_t *)woken) && (!need->exact || line_has(need->job));
}

berth_job *berth_queue_head(const berth_queue *queue) {
    if (queue->leader && line_has(queue->leader) && !line_is_parked(queue->leader)) return queue->leader;
    int64_t woken = tree_woken(queue->tree);
    return line_find(queue, (line_span){0}, is_awake, &woken);
}

static void add_waiting(berth_amounts *sums, const berth_queue *queue, berth_arena *arena) {
    for (guint n = 0; n < queue->lanes->len; n++) {
        const lane *each = queue->lanes->pdata[n];
        if (lane_is_barred(each)) continue;
        for (uint32_t i = 0, dim = 0; dim < each->dims; i++) {
            const berth_pod_set *set = each->spec->pod_sets.items[i];
            for (uint32_t k = 0; k < set->requests.count; k++, dim++) {
                const char *name = set->requests.items[k].name;
                if (!berth_amount_of(sums, name)) BERTH_PUSH(arena, *sums, (berth_named_amount){name, 0});
                berth_amount *sum = (berth_amount *)berth_amount_of(sums, name);
                *sum = berth_add(*sum, berth_multiply(lane_sum(each, dim), berth_live_count(set)));
            }
        }
    }
    for (uint32_t i = 0; i < queue->children.count; i++) add_waiting(sums, queue->children.items[i], arena);
}

berth_amounts berth_queue_waiting(const berth_queue *queue, berth_arena *arena) {
    berth_amounts sums = {0};
    add_waiting(&sums, queue, arena);
    return sums;
}
