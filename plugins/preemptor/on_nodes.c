/* The search for a job that needs places as well as quota. docs/operators/nodes.md has the rules.
 *
 * Every job that is stopping counts as gone throughout, so shares and usage are judged as they will be. */
#include "clearing.h"

/* Among many nodes, so many domains that can be cleared are compared. */
enum { DOMAINS_COMPARED = 4 };
/* And the final share may refuse so many candidates before the initial share is used. */
enum { MOST_REFUSALS = 128 };
/* For a tight domain, a gang that names no level may lose others so many times the work that it must. */
enum { WORK_FOR_TIGHTNESS = 2 };

/* One way to make room. */
typedef struct {
    tenants victims;
    cost price;
    bool may_borrow;
} plan;

typedef BERTH_LIST(plan) plans;

/* Adds the plans of one pass. */
typedef void planner(clearing *c, plans *found);

static void remove_leaving(clearing *c) {
    const search *s = c->search;
    for (uint32_t i = 0; i < s->leaving.unclaimed.count; i++) {
        berth_job *job = s->leaving.unclaimed.items[i];
        berth_trial_remove(job);
        BERTH_ADD(s->arena, c->leaving)->who =
            (candidate){.job = job, .reason = berth_job_queue(job) == s->queue ? IN_QUEUE : RECLAMATION};
    }
}

static bool is_within(cost price, const cost *limit) {
    return !limit || (price.priority <= limit->priority && price.work <= limit->work && price.count <= limit->count);
}

/* Completes a plan whose victims make room on the nodes. One that is over the limit counts as made, but is not kept. */
static bool add_plan(const clearing *c, tenants victims, plans *found) {
    plan made = {victims, NO_COST, c->may_borrow};
    if (!clear_quota(c, &made.victims)) return false;
    tenants_sort(&made.victims);
    for (uint32_t i = 0; i < made.victims.count; i++) made.price = cost_with(made.price, made.victims.items[i]);
    if (is_within(made.price, c->limit)) BERTH_PUSH(c->search->arena, *found, made);
    return true;
}

static bool plan_within(clearing *c, domain within, plans *found) {
    tenants victims = {0};
    return clear_nodes(c, within, &victims) && add_plan(c, victims, found);
}

static void plan_for_quota(clearing *c, plans *found) { add_plan(c, (tenants){0}, found); }

static void plan_anywhere(clearing *c, plans *found) { plan_within(c, (domain){0}, found); }

static GHashTable *none_tried(const clearing *c) {
    return c->levels ? g_hash_table_new(NULL, NULL) : g_hash_table_new(g_str_hash, g_str_equal);
}

/* Plans within the node's domain, unless it is in none or that is among those `tried`. */
static bool plan_around(clearing *c, const berth_node *node, GHashTable *tried, plans *found) {
    if (c->levels) {
        const berth_nodes *nodes = berth_domain_of(c->levels, node, c->depth);
        return nodes && g_hash_table_add(tried, (void *)nodes) &&
               plan_within(c, (domain){.levels = c->levels, .depth = c->depth, .nodes = nodes}, found);
    }
    const char *label = berth_job_wants(c->search->job)->topology;
    const char *value = berth_label_of(&berth_node_config(node)->labels, label);
    return value && g_hash_table_add(tried, (char *)value) &&
           plan_within(c, (domain){.label = label, .value = value}, found);
}

/* In the order of each domain's first node. */
static void plan_each_domain(clearing *c, plans *found) {
    berth_nodes useful = {0};
    for (uint32_t i = 0; i < c->groups.count; i++) {
        const berth_pod *pod = &c->groups.items[i].pod;
        berth_nodes likely = berth_likely_nodes(c->search->state, pod, NULL, NULL);
        for (uint32_t k = 0; k < likely.count; k++)
            if (could_hold(likely.items[k], pod, (domain){0})) BERTH_PUSH(c->search->arena, useful, likely.items[k]);
    }
    nodes_sort(&useful);
    g_autoptr(GHashTable) tried = none_tried(c);
    for (uint32_t i = 0; i < useful.count; i++) plan_around(c, useful.items[i], tried, found);
}

/* In the order of each domain's cheapest node. */
static void plan_likely_domains(clearing *c, plans *found) {
    g_autoptr(GHashTable) tried = none_tried(c);
    int wanted = DOMAINS_COMPARED;
    for (uint32_t i = 0; wanted && i < c->groups.count; i++) {
        berth_prospects *prospects = prospects_for(c, &c->groups.items[i].pod);
        for (const berth_node *node; wanted && (node = next_prospect(c, prospects));)
            if (plan_around(c, node, tried, found)) wanted--;
    }
}

static bool any_needs_own_quota(const clearing *c) {
    for (uint32_t i = 0; i < c->sources.count; i++) {
        const source *from = c->sources.items[i];
        if (from->needs_own_quota && (!from->while_borrowing.set || from->while_borrowing.value < from->ceiling.value))
            return true;
    }
    return false;
}

static void make_pass(clearing *c, planner *draw_up, bool may_borrow, plans *found) {
    c->may_borrow = may_borrow;
    bool any_open = false;
    for (uint32_t i = 0; !any_open && i < c->sources.count; i++) any_open = source_is_open(c, c->sources.items[i]);
    if (any_open && search_might_fit(c->search, may_borrow)) draw_up(c, found);
}

static int cheapest_first(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused) {
    return cost_compare(((const plan *)a)->price, ((const plan *)b)->price);
}

/* The cheapest first. */
static plans plans_of(clearing *c, planner *draw_up) {
    plans found = {0};
    make_pass(c, draw_up, true, &found);
    if (any_needs_own_quota(c)) make_pass(c, draw_up, false, &found);
    if (found.count > 1) g_qsort_with_data(found.items, (int)found.count, sizeof(plan), cheapest_first, NULL);
    return found;
}

static bool follow_one_of(clearing *c, plans found) {
    for (uint32_t i = 0; i < found.count; i++) {
        const tenants *victims = &found.items[i].victims;
        size_t mark = berth_trial_mark(c->search->state);
        c->may_borrow = found.items[i].may_borrow;
        for (uint32_t k = 0; k < victims->count; k++) berth_trial_remove(victims->items[k]->who.job);
        if (spare_and_place(c, victims)) return true;
        berth_trial_undo(c->search->state, mark);
    }
    return false;
}

static bool follow_best_plan(clearing *c, planner *draw_up) { return follow_one_of(c, plans_of(c, draw_up)); }

/* Whether a domain of the level being tried is large enough. Finding that out domain by domain would cost far more. */
static bool level_could_hold(const clearing *c) {
    for (uint32_t i = 0; i < c->groups.count; i++)
        if (!berth_level_could_hold(c->levels, c->depth, &c->groups.items[i].pod, c->groups.items[i].count))
            return false;
    return true;
}

static bool clear_tightest(clearing *c, planner *in_domains, uint32_t narrowest, uint32_t widest) {
    for (c->depth = narrowest; c->depth >= widest; c->depth--)
        if (level_could_hold(c) && follow_best_plan(c, in_domains)) return true;
    return false;
}

/* A gang that names no level has not asked others to pay for a tight one. Against the cheapest plan, that may take no
 * more victims, none of a higher priority, and only so much more work. */
static bool clear_tight_if_cheap(clearing *c, planner *in_domains) {
    const plans anywhere = plans_of(c, plan_anywhere);
    if (!anywhere.count) return false;
    cost limit = anywhere.items[0].price;
    limit.work *= WORK_FOR_TIGHTNESS;
    c->limit = &limit;
    const bool cleared = clear_tightest(c, in_domains, berth_levels_count(c->levels), 1);
    c->limit = NULL;
    return cleared || follow_one_of(c, anywhere);
}

static bool clear_named_topology(clearing *c, planner *in_domains, const berth_job_spec *spec) {
    if (!c->levels) return follow_best_plan(c, in_domains);
    const uint32_t depth = berth_level_depth(c->levels, spec->topology);
    return clear_tightest(c, in_domains, depth, spec->topology_required ? depth : 1);
}

static bool has_few_nodes(const clearing *c) {
    for (uint32_t i = 0; i < c->groups.count; i++)
        if (berth_likely_nodes(c->search->state, &c->groups.items[i].pod, NULL, NULL).count > FEW_NODES) return false;
    return true;
}

static bool clear(clearing *c, berth_share_rule rule, bool has_room) {
    const berth_job_spec *spec = berth_job_wants(c->search->job);
    bool few = has_few_nodes(c);
    c->rule = rule;
    if (has_room && !few) return follow_best_plan(c, plan_for_quota);
    planner *in_domains = few ? plan_each_domain : plan_likely_domains;
    if (c->levels && !spec->topology && !has_room) return clear_tight_if_cheap(c, in_domains);
    if (spec->topology && c->groups.count) {
        if (clear_named_topology(c, in_domains, spec)) return true;
        if (spec->topology_required) return false;
    }
    return follow_best_plan(c, plan_anywhere);
}

static void find_victims(clearing *c, bool has_room) {
    const berth_policy *policy = berth_state_policy(c->search->state);
    g_autoptr(GHashTable) by_queue = c->by_queue = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_node = c->by_node = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_job = c->by_job = g_hash_table_new(NULL, NULL);
    if (!has_room) survey_shortages(c);
    survey_sources(c);
    if (!c->sources.count) return;
    bool final_first =
        policy->order == BERTH_ORDER_FAIR_SHARING && policy->share_rule == BERTH_SHARE_RULE_FINAL_THEN_INITIAL;
    if (final_first && !has_few_nodes(c)) {
        c->patience = berth_alloc(c->search->arena, sizeof *c->patience);
        *c->patience = MOST_REFUSALS;
    }
    if (!final_first || !clear(c, BERTH_SHARE_RULE_FINAL, has_room)) clear(c, policy->share_rule, has_room);
}

void search_on_nodes(search *s) {
    clearing c = {.search = s, .may_borrow = true};
    remove_leaving(&c);
    survey_pods(&c);
    bool has_room = finds_places(s);
    if (has_room && search_fits(s, true))
        spare_and_place(&c, &(tenants){0});
    else
        find_victims(&c, has_room);
    if (!s->victims.count) s->placed = (berth_assignment_list){0};
}
