/* Sets the scene for a search on nodes, as far as the search comes to look. Every list gets an order that is the same
 * on all replicas. */
#include "clearing.h"

#include <stdlib.h>

static int largest_first(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    const pod_group *x = a, *y = b;
    return (x->size < y->size) - (x->size > y->size);
}

void survey_pods(clearing *c) {
    const search *s = c->search;
    const berth_pod_set_list *wanted = &berth_job_wants(s->job)->pod_sets;
    for (uint32_t i = 0; i < MIN(s->pod_sets.count, wanted->count); i++) {
        const berth_assignment *given = s->pod_sets.items[i];
        pod_group group = {berth_pod_of(s->state, berth_job_wants(s->job), wanted->items[i], given, s->arena),
                           given->count, 0};
        group.size = berth_pod_size(s->state, &group.pod);
        if (group.pod.backed.count && group.count) BERTH_PUSH(s->arena, c->groups, group);
    }
    if (c->groups.count > 1)
        g_qsort_with_data(c->groups.items, (int)c->groups.count, sizeof(pod_group), largest_first, NULL);
    if (c->groups.count) c->levels = berth_job_levels(s->job, &s->pod_sets);
}

bool could_hold(const berth_node *node, const berth_pod *pod, domain within) {
    if (within.nodes && berth_domain_of(within.levels, node, within.depth) != within.nodes) return false;
    return (!within.label ||
            !g_strcmp0(berth_label_of(&berth_node_config(node)->labels, within.label), within.value)) &&
           berth_node_suits(node, pod) && berth_node_room(node, pod, true);
}

berth_nodes likely_within(const clearing *c, const berth_pod *pod, domain within) {
    const berth_nodes likely = berth_likely_nodes(c->search->state, pod, within.label, within.value);
    return within.nodes && within.nodes->count < likely.count ? *within.nodes : likely;
}

static int by_position(const void *a, const void *b) {
    uint32_t x = berth_node_position(*(berth_node *const *)a), y = berth_node_position(*(berth_node *const *)b);
    return (x > y) - (x < y);
}

void nodes_sort(berth_nodes *list) {
    if (list->count) qsort((void *)list->items, list->count, sizeof(berth_node *), by_position);
}

/* What the whole job takes of a resource. */
static berth_amount total_need(const clearing *c, berth_resource resource) {
    berth_amount total = 0;
    for (uint32_t i = 0; i < c->groups.count; i++) {
        const pod_group *group = &c->groups.items[i];
        for (uint32_t k = 0; k < group->pod.needs.count; k++)
            if (group->pod.needs.items[k].resource == resource)
                total = berth_add(total, berth_multiply(group->pod.needs.items[k].amount, group->count));
    }
    return total;
}

typedef struct {
    const berth_pod *pod;
    berth_pod part;         /* the one need alone */
    const berth_pod *limit; /* of those two, the one that says how many an empty node takes */
    int64_t wanted;
    bool overlaps; /* some nodes still count both a claim and its victims */
} shortage;

static bool is_overfull(const berth_node *node, const berth_pod *pod) {
    for (uint32_t i = 0; i < pod->needs.count; i++)
        if (berth_node_available(node, pod->needs.items[i].resource) < 0) return true;
    return false;
}

static bool is_short_on(const void *context, const berth_node *node) {
    const shortage *self = context;
    if (self->overlaps && is_overfull(node, self->pod)) return false;
    int64_t most = berth_node_room(node, self->limit, true);
    return berth_node_room(node, &self->part, false) < MIN(self->wanted, most) &&
           berth_node_room(node, self->pod, true);
}

/* Whether some node has room for fewer of the pods than it would if it were empty, for want of this need alone. What
 * the job's other pod sets take counts as more pods. */
static bool is_short(const clearing *c, const pod_group *group, berth_need need, bool is_gpu) {
    shortage self = {&group->pod, group->pod, &group->pod, (total_need(c, need.resource) - 1) / need.amount + 1,
                     c->search->leaving.in_part};
    self.part.needs.items = &need;
    self.part.needs.count = 1;
    self.part.gpu = is_gpu ? group->pod.gpu : 0;
    berth_job_spec together = *group->pod.spec;
    together.apart = false;
    self.part.spec = &together;
    if (c->groups.count > 1) self.limit = &self.part;
    int64_t most = self.wanted > 1 ? berth_most_room(c->search->state, self.limit) : 1, pods = MIN(self.wanted, most);
    /* Shares of GPUs are only sure of room if each has an unused one. */
    berth_need enough = {need.resource,
                         berth_multiply(pods, is_gpu && pods > 1 ? MAX(need.amount, BERTH_DEVICE) : need.amount)};
    return berth_any_node_lacks(c->search->state, &group->pod, enough, is_short_on, &self);
}

static bool is_contested(const search *s, berth_slot slot) {
    for (uint32_t i = 0; i < s->contested.count; i++)
        if (s->contested.items[i].slot == slot) return true;
    return false;
}

static void contest(const clearing *c, const pod_group *group, berth_slot slot) {
    search *s = c->search;
    const char *name = berth_slot_resource(s->state, slot);
    if (is_contested(s, slot) || g_strcmp0(berth_label_of(group->pod.flavors, name), berth_slot_flavor(s->state, slot)))
        return;
    berth_resource resource = berth_find_resource(s->state, name);
    for (uint32_t i = 0; i < group->pod.needs.count; i++) {
        berth_need need = group->pod.needs.items[i];
        if (need.resource == resource && is_short(c, group, need, berth_resource_is_gpu(name)))
            berth_demand_add(&s->contested, slot, 0, s->arena);
    }
}

void survey_shortages(clearing *c) {
    const berth_demand *need = &c->search->need;
    for (uint32_t i = 0; i < c->groups.count; i++)
        for (uint32_t k = 0; k < need->count; k++) contest(c, &c->groups.items[i], need->items[k].slot);
}

void survey_sources(clearing *c) {
    const search *s = c->search;
    sources all =
        berth_state_policy(s->state)->order == BERTH_ORDER_FAIR_SHARING ? share_sources(s) : priority_sources(s);
    for (uint32_t i = 0; i < all.count; i++) {
        if (!all.items[i]->ceiling.set) continue;
        BERTH_PUSH(s->arena, c->sources, all.items[i]);
        g_hash_table_insert(c->by_queue, all.items[i]->queue, all.items[i]);
    }
}

site *site_of(const clearing *c, berth_node *node) {
    site *where = g_hash_table_lookup(c->by_node, node);
    if (where) return where;
    where = berth_alloc(c->search->arena, sizeof *where);
    where->node = node;
    g_hash_table_insert(c->by_node, node, where);
    return where;
}

/* What a job on a node is to the search. Flavors can share a node, so it can be in the way whatever it is charged to.
 * In a redo, the jobs that others have doomed are removed already. */
static candidate as_candidate(const clearing *c, berth_job *job) {
    const source *from = g_hash_table_lookup(c->by_queue, berth_job_queue(job));
    return from && berth_job_status(job) != BERTH_JOB_STATE_STOPPING && !berth_trial_is_removed(job) &&
                   berth_may_evict(c->search->job, job) && !search_is_booked_away(c->search, job)
               ? candidate_of(from, job)
               : (candidate){0};
}

const tenants *site_tenants(const clearing *c, site *where) {
    if (where->surveyed) return &where->tenants;
    const berth_jobs *jobs = berth_node_jobs(where->node);
    for (uint32_t i = 0; i < jobs->count; i++) {
        candidate who = as_candidate(c, jobs->items[i]);
        /* One that this search has removed for now is known already. */
        tenant *t = who.job ? tenant_of(c, &who) : g_hash_table_lookup(c->by_job, jobs->items[i]);
        if (t) BERTH_PUSH(c->search->arena, where->tenants, t);
    }
    tenants_sort(&where->tenants);
    where->surveyed = true;
    return &where->tenants;
}

int64_t room_at_best(const clearing *c, const berth_node *node, const berth_pod *pod) {
    berth_amount *held = berth_alloc(c->search->arena, pod->needs.count * sizeof *held);
    const berth_jobs *jobs = berth_node_jobs(node);
    for (uint32_t i = 0; i < jobs->count; i++) {
        candidate who = as_candidate(c, jobs->items[i]);
        if (who.job && !(c->may_borrow && who.needs_own_quota) && source_is_open(c, who.from))
            berth_job_holdings(who.job, node, pod, held);
    }
    int64_t room = berth_node_room(node, pod, true);
    for (uint32_t i = 0; room && i < pod->needs.count; i++) {
        berth_need need = pod->needs.items[i];
        berth_amount left = berth_add(berth_node_available(node, need.resource), held[i]);
        room = CLAMP(left / need.amount, 0, room);
    }
    return room;
}

static int64_t priority_ceiling(const clearing *c, const source *from) {
    return c->may_borrow && from->needs_own_quota ? MIN(from->ceiling.value, from->while_borrowing.value)
                                                  : from->ceiling.value;
}

/* A node's estimate counts the victims of all queues, so the highest ceiling holds for each. */
berth_prospects *prospects_for(const clearing *c, const berth_pod *pod) {
    const search *s = c->search;
    sources open = {0};
    int64_t ceiling = INT64_MIN;
    for (uint32_t i = 0; i < c->sources.count; i++) {
        if (!source_is_open(c, c->sources.items[i])) continue;
        BERTH_PUSH(s->arena, open, c->sources.items[i]);
        ceiling = MAX(ceiling, priority_ceiling(c, c->sources.items[i]));
    }
    berth_prospects *prospects = berth_prospects_new(s->state, pod, s->now, s->arena);
    for (uint32_t i = 0; i < open.count; i++)
        berth_prospects_add(prospects, open.items[i]->queue, ceiling, open.items[i]);
    return prospects;
}

static bool is_still_open(const void *context, const void *from) { return source_is_open(context, from); }

berth_node *next_prospect(const clearing *c, berth_prospects *prospects) {
    return berth_prospects_next(prospects, is_still_open, c);
}
