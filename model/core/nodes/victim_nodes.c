/* Orders nodes by what it would cost to free an amount of one resource on them.
 *
 * A ranking is made for each resource and rounded amount that a search asks about. It has a tree for each queue, since
 * a search may take from only some, with an estimate for each node on which that queue runs jobs. Lost work grows with
 * time, and faster for larger jobs, so no one order of it lasts. Estimates of about the same size are therefore kept
 * together, youngest first, and a walk merges those runs by their work at the time.
 *
 * An event only notes which nodes it has touched. A ranking catches up with them when it is next used. */
#include "model/core/state.h"

#include <math.h>

/* Of the victims on one node, if they are to include a job of one queue. */
typedef struct estimate {
    int64_t priority; /* the highest; no set of victims has a lower one */
    int bulk;         /* the logarithm of `size` */
    double size;      /* what those that have started hold of the resource, on all their nodes */
    double start;     /* their mean, by size */
    berth_node *node;
    GTree *tree;
    struct estimate *next; /* of the same node */
} estimate;

typedef struct {
    berth_need need;
    int64_t as_of;        /* the latest touch that it knows of */
    GHashTable *by_queue; /* a GTree of estimates */
    GHashTable *by_node;  /* its first estimate */
} ranking;

typedef struct {
    berth_node *node;
    int64_t touched;
    GList link;
    berth_jobs claimants;
} node_record;

struct clearing_index {
    GPtrArray *rankings;
    GHashTable *records; /* by node */
    GQueue recent;       /* the records, by when they were touched */
    int64_t touches;
};

/* A job that could go, and what it holds of the resource. */
typedef struct {
    const berth_job *job;
    berth_amount here, in_all;
} occupant;

static int cheapest_first(gconstpointer a, gconstpointer b) {
    const estimate *x = a, *y = b;
    if (x->priority != y->priority) return x->priority < y->priority ? -1 : 1;
    if (x->bulk != y->bulk) return x->bulk < y->bulk ? -1 : 1;
    if (x->start != y->start) return x->start > y->start ? -1 : 1;
    return x->node == y->node ? 0 : strcmp(x->node->name, y->node->name);
}

static void estimates_free(void *first) {
    for (estimate *each = first, *next = NULL; each; each = next) {
        next = each->next;
        g_tree_remove(each->tree, each);
        g_free(each);
    }
}

static void ranking_free(void *data) {
    ranking *self = data;
    g_hash_table_unref(self->by_node);
    g_hash_table_unref(self->by_queue);
    g_free(self);
}

static void record_free(void *record) {
    g_free(((node_record *)record)->claimants.items);
    g_free(record);
}

void clearing_index_free(clearing_index *self) {
    g_ptr_array_unref(self->rankings);
    g_hash_table_unref(self->records);
    g_free(self);
}

static node_record *touch(clearing_index *self, berth_node *node) {
    node_record *record = g_hash_table_lookup(self->records, node);
    if (record) {
        g_queue_unlink(&self->recent, &record->link);
    } else {
        record = g_new(node_record, 1);
        *record = (node_record){.node = node, .link.data = record};
        g_hash_table_insert(self->records, node, record);
    }
    record->touched = ++self->touches;
    g_queue_push_tail_link(&self->recent, &record->link);
    return record;
}

void clearing_index_touch(clearing_index *self, berth_node *node) { touch(self, node); }

void clearing_index_note(clearing_index *self, berth_job *job, int change) {
    const grant *given = job_charge(job);
    for (uint32_t i = 0; i < given->place_count; i++) {
        berth_jobs *claimants = &touch(self, given->places[i].node)->claimants;
        if (job_holds_quota(job)) continue;
        jobs_remove(claimants, job);
        if (change > 0) jobs_push(claimants, job);
    }
}

static clearing_index *index_of(berth_state *state) {
    if (state->nodes.victims.nodes) return state->nodes.victims.nodes;
    clearing_index *self = state->nodes.victims.nodes = g_new(clearing_index, 1);
    *self = (clearing_index){.rankings = g_ptr_array_new_with_free_func(ranking_free),
                             .records = g_hash_table_new_full(NULL, NULL, NULL, record_free)};
    for (uint32_t i = 0; i < state->nodes.all.count; i++) touch(self, state->nodes.all.items[i]);
    for (uint32_t i = 0; i < state->claimants.count; i++) clearing_index_note(self, state->claimants.items[i], 1);
    return self;
}

static occupant occupant_of(const berth_job *job, const berth_node *node, berth_resource resource) {
    const spots *taken = &job_charge(job)->taken;
    occupant found = {.job = job};
    for (uint32_t i = 0; i < taken->count; i++) {
        if (taken->items[i].resource != resource || taken->items[i].device != NO_DEVICE) continue;
        found.in_all = berth_add(found.in_all, taken->items[i].amount);
        if (taken->items[i].node == node) found.here = berth_add(found.here, taken->items[i].amount);
    }
    return found;
}

static int first_to_go(gconstpointer a, gconstpointer b) {
    const berth_job *x = ((const occupant *)a)->job, *y = ((const occupant *)b)->job;
    berth_time first = x->started ? x->started : BERTH_NEVER, second = y->started ? y->started : BERTH_NEVER;
    if (x->priority != y->priority) return x->priority < y->priority ? -1 : 1;
    if (first != second) return first > second ? -1 : 1;
    return (x->id > y->id) - (x->id < y->id);
}

/* Lists the jobs that could go, and returns how much they must free. It reads the jobs, since the node's own sums
 * include trial changes. */
static berth_amount survey(const node_record *record, berth_need need, GArray *occupants) {
    const berth_node *node = record->node;
    berth_amount lacking = need.amount - node->capacity[need.resource];
    for (uint32_t i = 0; i < record->claimants.count; i++)
        lacking = berth_add(lacking, occupant_of(record->claimants.items[i], node, need.resource).here);
    g_array_set_size(occupants, 0);
    for (uint32_t i = 0; i < node->jobs.count; i++) {
        if (node->jobs.items[i]->status == BERTH_JOB_STATE_STOPPING) continue;
        occupant each = occupant_of(node->jobs.items[i], node, need.resource);
        lacking = berth_add(lacking, each.here);
        if (!job_is_protected(each.job)) g_array_append_val(occupants, each);
    }
    g_array_sort(occupants, first_to_go);
    return lacking;
}

static berth_amount take(estimate *sum, const occupant *victim) {
    sum->priority = MAX(sum->priority, victim->job->priority);
    if (victim->job->started) {
        sum->size += (double)victim->in_all;
        sum->start += (double)victim->in_all * (double)victim->job->started;
    }
    return victim->here;
}

/* Takes `first`, and then others in order. Returns whether that frees enough. */
static bool work_out(estimate *made, const GArray *occupants, const occupant *first, berth_amount lacking) {
    made->priority = INT64_MIN;
    lacking -= take(made, first);
    for (guint i = 0; lacking > 0 && i < occupants->len; i++) {
        const occupant *each = &g_array_index(occupants, occupant, i);
        if (each != first && each->here) lacking -= take(made, each);
    }
    made->start = made->size > 0 ? made->start / made->size : 0;
    made->bulk = made->size > 0 ? ilogb(made->size) : -1;
    return lacking <= 0;
}

static GTree *tree_of(const ranking *self, berth_queue *queue) {
    GTree *found = g_hash_table_lookup(self->by_queue, queue);
    if (!found) g_hash_table_insert(self->by_queue, queue, found = g_tree_new(cheapest_first));
    return found;
}

static void rank(const ranking *self, const node_record *record, GArray *occupants) {
    g_hash_table_remove(self->by_node, record->node);
    if (!record->node->spec || record->node->capacity[self->need.resource] < self->need.amount) return;
    berth_amount lacking = survey(record, self->need, occupants);
    estimate *all = NULL;
    for (guint i = 0; i < occupants->len; i++) {
        const occupant *first = &g_array_index(occupants, occupant, i);
        estimate made = {.node = record->node, .tree = tree_of(self, first->job->queue), .next = all}, *same = all;
        while (same && same->tree != made.tree) same = same->next;
        if (same || !work_out(&made, occupants, first, lacking)) continue;
        all = g_memdup2(&made, sizeof made);
        g_tree_insert(all->tree, all, NULL);
    }
    if (all) g_hash_table_insert(self->by_node, record->node, all);
}

static ranking *ranking_named(const clearing_index *index, berth_need need) {
    for (guint i = 0; i < index->rankings->len; i++) {
        ranking *each = index->rankings->pdata[i];
        if (each->need.resource == need.resource && each->need.amount == need.amount) return each;
    }
    ranking *made = g_new(ranking, 1);
    *made = (ranking){.need = need,
                      .by_queue = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_tree_destroy),
                      .by_node = g_hash_table_new_full(NULL, NULL, NULL, estimates_free)};
    g_ptr_array_add(index->rankings, made);
    return made;
}

static const ranking *ranking_for(berth_state *state, berth_need need) {
    const clearing_index *index = index_of(state);
    ranking *self = ranking_named(index, need);
    g_autoptr(GArray) occupants = g_array_new(FALSE, FALSE, sizeof(occupant));
    for (const GList *at = index->recent.tail; at && ((node_record *)at->data)->touched > self->as_of; at = at->prev)
        rank(self, at->data, occupants);
    self->as_of = index->touches;
    return self;
}

/* Rounded down to a power of two of whole units, which leaves few rankings to keep. Up to 8 GPUs count exactly. */
static berth_need rounded(const berth_state *state, berth_need need) {
    const listed_resource *resource = &state->nodes.resources.items[need.resource];
    berth_amount scale = berth_resource_scale(resource->name), amount = scale;
    if (resource->is_gpu && need.amount >= scale && need.amount <= 8 * scale) return need;
    while (amount > need.amount) amount /= 2;
    while (amount <= need.amount / 2) amount *= 2;
    return (berth_need){need.resource, amount};
}

/* The need that is largest beside the most that any node has free of it. A little is added to that, so that among
 * resources that are all used up the one wins of which the pod takes most. */
static berth_need scarcest(berth_state *state, const berth_pod *pod) {
    berth_need found = {BERTH_NO_RESOURCE, 0};
    double highest = 0;
    for (uint32_t i = 0; i < pod->needs.count; i++) {
        berth_need need = pod->needs.items[i];
        if (need.resource == BERTH_NO_RESOURCE) return need;
        double little = 1 + (double)berth_total_capacity(state, need.resource) / state->nodes.all.count / 64;
        double ratio = (double)need.amount / ((double)nodes_most_free(state, pod, need.resource) + little);
        if (ratio > highest) found = need;
        highest = MAX(highest, ratio);
    }
    return found;
}

/* A place in a queue's tree that the walk has yet to come to. */
typedef struct {
    int64_t priority;
    double work; /* negative if it stands for all the runs of that priority */
    GTreeNode *at;
    int64_t ceiling;
    const void *tag;
} lead;

struct berth_prospects {
    const berth_pod *pod;
    berth_time now;
    berth_arena *arena;
    const ranking *ranking; /* NULL if no eviction can help */
    BERTH_LIST(lead) heap;
};

static const estimate *estimate_at(GTreeNode *at) { return g_tree_node_key(at); }

static bool comes_before(const lead *a, const lead *b) {
    if (a->priority != b->priority) return a->priority < b->priority;
    if (a->work != b->work) return a->work < b->work;
    return a->work >= 0 && estimate_at(a->at)->node->index < estimate_at(b->at)->node->index;
}

static void push(berth_prospects *self, lead from, GTreeNode *at, bool whole_priority) {
    const estimate *there = estimate_at(at);
    if (there->priority > from.ceiling) return;
    from.at = at;
    from.priority = there->priority;
    from.work = whole_priority ? -1 : there->size * MAX(0, (double)self->now - there->start);
    uint32_t hole = self->heap.count;
    BERTH_PUSH(self->arena, self->heap, from);
    for (lead *heap = self->heap.items; hole && comes_before(&from, &heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    self->heap.items[hole] = from;
}

static lead pop(berth_prospects *self) {
    lead *heap = self->heap.items, first = heap[0], last = heap[--self->heap.count];
    uint32_t hole = 0;
    for (uint32_t child = 1; child < self->heap.count; hole = child, child = 2 * child + 1) {
        if (child + 1 < self->heap.count && comes_before(&heap[child + 1], &heap[child])) child++;
        if (!comes_before(&heap[child], &last)) break;
        heap[hole] = heap[child];
    }
    heap[hole] = last;
    return first;
}

berth_prospects *berth_prospects_new(berth_state *state, const berth_pod *pod, berth_time now, berth_arena *arena) {
    berth_prospects *self = berth_alloc(arena, sizeof *self);
    berth_need need = scarcest(state, pod);
    *self = (berth_prospects){.pod = pod, .now = now, .arena = arena};
    if (need.resource != BERTH_NO_RESOURCE) self->ranking = ranking_for(state, rounded(state, need));
    return self;
}

void berth_prospects_add(berth_prospects *self, const berth_queue *queue, int64_t ceiling, const void *tag) {
    GTree *own = self->ranking ? g_hash_table_lookup(self->ranking->by_queue, queue) : NULL;
    GTreeNode *first = own ? g_tree_node_first(own) : NULL;
    if (first) push(self, (lead){.ceiling = ceiling, .tag = tag}, first, true);
}

static void open_runs(berth_prospects *self, lead from) {
    GTreeNode *at = from.at;
    while (at && estimate_at(at)->priority == from.priority) {
        const estimate *there = estimate_at(at);
        push(self, from, at, false);
        at = g_tree_lower_bound(there->tree,
                                &(estimate){.priority = from.priority, .bulk = there->bulk + 1, .start = INFINITY});
    }
    if (at) push(self, from, at, true);
}

berth_node *berth_prospects_next(berth_prospects *self, berth_prospect_fn *is_open, const void *context) {
    while (self->heap.count) {
        lead first = pop(self);
        if (!is_open(context, first.tag)) continue;
        if (first.work < 0) {
            open_runs(self, first);
            continue;
        }
        const estimate *here = estimate_at(first.at);
        GTreeNode *next = g_tree_node_next(first.at);
        if (next && estimate_at(next)->priority == here->priority && estimate_at(next)->bulk == here->bulk)
            push(self, first, next, false);
        if (berth_node_suits(here->node, self->pod)) return here->node;
    }
    return NULL;
}
