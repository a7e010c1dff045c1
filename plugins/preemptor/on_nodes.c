/* The search for a job that needs places as well as quota. docs/preemption.md has the rules.
 *
 * Every job that is stopping counts as gone throughout, so shares and usage are judged as they will be. */
#include "clearing.h"

/* One way to make room. */
typedef struct {
    tenants victims;
    cost price;
    bool may_borrow;
} plan;

typedef BERTH_LIST(plan) plans;
typedef BERTH_LIST(sites *) domains;

static void remove_leaving(clearing *c) {
    const search *s = c->search;
    const berth_jobs *stopping = berth_stopping_jobs(s->state);
    for (uint32_t i = 0; i < stopping->count; i++) {
        berth_job *job = stopping->items[i];
        if (berth_trial_is_removed(job)) continue;
        berth_trial_remove(job);
        BERTH_ADD(s->arena, c->leaving)->who =
            (candidate){.job = job, .reason = berth_job_queue(job) == s->queue ? IN_QUEUE : RECLAMATION};
    }
    tenants_sort(&c->leaving);
}

/* Whether the tenant is charged for something of which the job lacks quota. */
static bool frees_quota(const clearing *c, const tenant *t) {
    search one = *c->search;
    for (uint32_t i = 0; i < c->search->need.count; i++) {
        one.need = (berth_demand){&c->search->need.items[i], 1, 0};
        if (berth_demand_of(berth_job_charges(t->who.job), one.need.items->slot) && !search_fits(&one, c->may_borrow) &&
            (!t->who.outside || !search_fits(&one, true)))
            return true;
    }
    return false;
}

static void remove_all(const tenants *list) {
    for (uint32_t i = 0; i < list->count; i++) berth_trial_remove(list->items[i]->who.job);
}

/* Adds the cheapest candidates until the quota fits too. The state is left as it was. */
static bool clear_quota(const clearing *c, tenants *victims) {
    const search *s = c->search;
    size_t mark = berth_trial_mark(s->state);
    remove_all(victims);
    bool fits = search_fits(s, c->may_borrow);
    for (uint32_t i = 0; !fits && i < c->tenants.count; i++) {
        tenant *t = c->tenants.items[i];
        if (!frees_quota(c, t) || !tenant_may_go(c, t)) continue;
        berth_trial_remove(t->who.job);
        BERTH_PUSH(s->arena, *victims, t);
        fits = search_fits(s, c->may_borrow);
    }
    berth_trial_undo(s->state, mark);
    return fits;
}

static void draw_up(const clearing *c, const domains *choices, plans *found) {
    for (uint32_t i = 0; i < choices->count; i++) {
        plan made = {.price = NO_COST, .may_borrow = c->may_borrow};
        if (!clear_sites(c, choices->items[i], &made.victims) || !clear_quota(c, &made.victims)) continue;
        tenants_sort(&made.victims);
        for (uint32_t k = 0; k < made.victims.count; k++) made.price = cost_with(made.price, made.victims.items[k]);
        BERTH_PUSH(c->search->arena, *found, made);
    }
}

static bool any_needs_own_quota(const clearing *c) {
    for (uint32_t i = 0; i < c->tenants.count; i++)
        if (c->tenants.items[i]->who.needs_own_quota) return true;
    return false;
}

static int cheapest_first(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    return cost_compare(((const plan *)a)->price, ((const plan *)b)->price);
}

static bool clear_one_of(clearing *c, const domains *choices) {
    plans found = {0};
    c->may_borrow = true;
    draw_up(c, choices, &found);
    c->may_borrow = false;
    if (any_needs_own_quota(c)) draw_up(c, choices, &found);
    if (found.count > 1) g_qsort_with_data(found.items, (int)found.count, sizeof(plan), cheapest_first, NULL);
    for (uint32_t i = 0; i < found.count; i++) {
        size_t mark = berth_trial_mark(c->search->state);
        c->may_borrow = found.items[i].may_borrow;
        remove_all(&found.items[i].victims);
        if (spare_and_place(c, &found.items[i].victims)) return true;
        berth_trial_undo(c->search->state, mark);
    }
    return false;
}

/* The sites by their value of the label, in the order of each one's first node. */
static domains split(const clearing *c, const char *label) {
    berth_arena *arena = c->search->arena;
    g_autoptr(GHashTable) by_value = g_hash_table_new(g_str_hash, g_str_equal);
    domains all = {0};
    for (uint32_t i = 0; i < c->sites.count; i++) {
        const char *value = berth_label_of(&berth_node_config(c->sites.items[i]->node)->labels, label);
        if (!value) continue;
        sites *domain = g_hash_table_lookup(by_value, value);
        if (!domain) {
            domain = BERTH_ADD(arena, all);
            g_hash_table_insert(by_value, (char *)value, domain);
        }
        BERTH_PUSH(arena, *domain, c->sites.items[i]);
    }
    return all;
}

static bool clear(clearing *c, berth_share_rule rule) {
    const berth_job_spec *spec = berth_job_wants(c->search->job);
    c->rule = rule;
    if (spec->topology && c->groups.count) {
        domains each = split(c, spec->topology);
        if (clear_one_of(c, &each)) return true;
        if (spec->topology_required) return false;
    }
    sites *everywhere = &c->sites;
    return clear_one_of(c, &(domains){&everywhere, 1, 0});
}

void search_on_nodes(search *s) {
    const berth_policy *policy = berth_state_policy(s->state);
    bool by_share = policy->order == BERTH_ORDER_FAIR_SHARING;
    clearing c = {.search = s, .may_borrow = true};
    remove_leaving(&c);
    survey_nodes(&c);
    bool has_room = finds_places(s);
    if (!has_room) survey_shortages(&c);
    bool fits = has_room && search_fits(s, true);
    candidates list = fits ? (candidates){0} : by_share ? share_candidates(s) : priority_candidates(s);
    survey_tenants(&c, &list);
    if (fits) {
        spare_and_place(&c, &(tenants){0});
    } else if (list.count) {
        bool final_first = by_share && policy->share_rule == BERTH_SHARE_RULE_FINAL_THEN_INITIAL;
        if (!final_first || !clear(&c, BERTH_SHARE_RULE_FINAL)) clear(&c, policy->share_rule);
    }
    if (!s->victims.count) s->placed = (berth_assignment_list){0};
}
