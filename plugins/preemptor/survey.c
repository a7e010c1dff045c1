/* Sets the scene for a search on nodes. Every list gets an order that is the same on all replicas. */
#include "clearing.h"

static int largest_first(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    const pod_group *x = a, *y = b;
    return (x->size < y->size) - (x->size > y->size);
}

static void list_groups(clearing *c) {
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
}

static bool could_hold(const berth_node *node, const berth_pod *pod) {
    return berth_node_room(node, pod, true) && berth_node_suits(node, pod);
}

void survey_nodes(clearing *c) {
    list_groups(c);
    const berth_nodes *nodes = berth_all_nodes(c->search->state);
    for (uint32_t i = 0; i < nodes->count; i++) {
        bool useful = false;
        for (uint32_t k = 0; !useful && k < c->groups.count; k++)
            useful = could_hold(nodes->items[i], &c->groups.items[k].pod);
        if (useful) *BERTH_ADD(c->search->arena, c->sites) = (site){.node = nodes->items[i], .rank = i};
    }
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

/* Whether some node has room for fewer of the pods than it would if it were empty, for want of this need alone. What
 * the job's other pod sets take counts as more pods. */
static bool is_short(const clearing *c, const pod_group *group, berth_need need, bool is_gpu) {
    berth_pod part = {.needs = {&need, 1, 0}, .gpu = is_gpu ? group->pod.gpu : 0};
    int64_t wanted = (total_need(c, need.resource) - 1) / need.amount + 1;
    for (uint32_t i = 0; i < c->sites.count; i++) {
        const berth_node *node = c->sites.items[i]->node;
        int64_t most = berth_node_room(node, c->groups.count > 1 ? &part : &group->pod, true);
        if (berth_node_room(node, &part, false) < MIN(wanted, most) && could_hold(node, &group->pod)) return true;
    }
    return false;
}

static void contest(const clearing *c, const pod_group *group, berth_slot slot) {
    search *s = c->search;
    const char *name = berth_slot_resource(s->state, slot);
    if (g_strcmp0(berth_label_of(group->pod.flavors, name), berth_slot_flavor(s->state, slot))) return;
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

/* The largest fraction that the job holds of what all nodes have of a resource. */
static double size_of(const berth_state *state, const berth_job *job) {
    const berth_demand *charges = berth_job_charges(job);
    double size = 0;
    for (uint32_t i = 0; i < charges->count; i++) {
        const char *name = berth_slot_resource(state, charges->items[i].slot);
        berth_amount amount = 0;
        for (uint32_t k = 0; k < charges->count; k++)
            if (g_str_equal(name, berth_slot_resource(state, charges->items[k].slot)))
                amount = berth_add(amount, charges->items[k].amount);
        berth_amount total = berth_total_capacity(state, berth_find_resource(state, name));
        if (total) size = MAX(size, (double)amount / (double)total);
    }
    return size;
}

static double lost_work(const search *s, const berth_job *job) {
    berth_time started = berth_job_started(job);
    return started && started < s->now ? (double)(s->now - started) * size_of(s->state, job) : 0;
}

void survey_tenants(clearing *c, const candidates *list) {
    const search *s = c->search;
    g_autoptr(GHashTable) by_job = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < list->count; i++) {
        tenant *t = BERTH_ADD(s->arena, c->tenants);
        *t = (tenant){.who = list->items[i], .work = lost_work(s, list->items[i].job)};
        g_hash_table_insert(by_job, t->who.job, t);
    }
    tenants_sort(&c->tenants);
    for (uint32_t i = 0; i < c->leaving.count; i++)
        g_hash_table_insert(by_job, c->leaving.items[i]->who.job, c->leaving.items[i]);
    for (uint32_t i = 0; i < c->sites.count; i++) {
        const berth_jobs *jobs = berth_node_jobs(c->sites.items[i]->node);
        for (uint32_t k = 0; k < jobs->count; k++) {
            tenant *t = g_hash_table_lookup(by_job, jobs->items[k]);
            if (t) BERTH_PUSH(s->arena, t->sites, c->sites.items[i]);
        }
    }
    for (uint32_t i = 0; i < c->tenants.count; i++) {
        tenant *t = c->tenants.items[i];
        for (uint32_t k = 0; k < t->sites.count; k++) BERTH_PUSH(s->arena, t->sites.items[k]->tenants, t);
    }
}
