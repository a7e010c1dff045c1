/* Keeps the meters and the budgets in step with the fold. */
#include "model/core/spending/spending.h"

spending *spending_new(void) {
    spending *self = g_new(spending, 1);
    *self = (spending){.priced = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
                       .slot_kinds = g_byte_array_new()};
    meters_init(&self->meters);
    budgets_init(&self->budgets);
    return self;
}

void spending_free(spending *self) {
    budgets_clear(&self->budgets);
    meters_clear(&self->meters);
    g_hash_table_destroy(self->priced);
    g_byte_array_unref(self->slot_kinds);
    g_clear_pointer(&self->cheapest, g_array_unref);
    g_free(self);
}

void spending_charge(berth_job *job) {
    berth_state *state = job->state;
    job->grant->is_metered = false;
    if (job->started) accounts_open(job, state->spending->lacks_running ? state->time - job->started : 0);
    draw_begin(job);
}

/* An imported job has started earlier. */
void spending_start(berth_job *job) {
    accounts_open(job, job->state->time - job->started);
    draw_renew(job);
}

void spending_release(berth_job *job) {
    if (job->grant->is_metered) accounts_close(job);
    draw_end(job);
}

static void reprice_jobs(const berth_jobs *jobs) {
    for (uint32_t i = 0; i < jobs->count; i++) {
        berth_job *job = jobs->items[i];
        if (job->grant->is_metered) accounts_reprice(job);
        draw_renew(job);
    }
}

void spending_reprice(berth_state *state) {
    const spending *self = state->spending;
    prices_review(state);
    if (!g_hash_table_size(self->priced) && !self->budgets.all->len && !prices_exist(state)) return;
    for (uint32_t i = 0; i < state->trees.count; i++) {
        const berth_queues *leaves = &state->trees.items[i]->leaves;
        for (uint32_t k = 0; k < leaves->count; k++) reprice_jobs(&leaves->items[k]->running);
    }
}

static void reprice_node(const berth_state *state, const char *name) {
    const berth_node *node = g_hash_table_lookup(state->nodes.by_name, name);
    if (node) reprice_jobs(&node->jobs);
}

static void follow_objects(berth_state *state) {
    budgets_configure(state);
    spending_reprice(state);
}

/* An engine reports a few nodes often, and that must not cost a visit to every job. */
static void follow_applied(berth_state *state, const berth_config *config) {
    if (config->queues.count || config->cohorts.count || config->flavors.count || config->pools.count ||
        state->nodes.pools.count) {
        follow_objects(state);
        return;
    }
    prices_review(state);
    for (uint32_t i = 0; i < config->nodes.count; i++) reprice_node(state, config->nodes.items[i]->name);
}

static void follow_deleted(berth_state *state, const berth_object_list *objects) {
    bool only_nodes = !state->nodes.pools.count;
    for (uint32_t i = 0; i < objects->count; i++) only_nodes &= objects->items[i]->kind == BERTH_OBJECT_KIND_NODE;
    if (!only_nodes) {
        follow_objects(state);
        return;
    }
    prices_review(state);
    for (uint32_t i = 0; i < objects->count; i++) reprice_node(state, objects->items[i]->name);
}

/* A block's end is EC2's, so it is now another steady time. */
static void follow_jump(berth_state *state, const berth_event_clock_jumped *event) {
    meters_jump(&state->spending->meters, event->time, state->time - event->time);
    bills_rate_all(state);
    budgets_jump(state, event->time);
}

void spending_follow(berth_state *state, const berth_event *event) {
    switch (event->topic) {
    case BERTH_EVENT_CONFIG_APPLIED:
        follow_applied(state, ((const berth_event_config_applied *)event->body)->config);
        break;
    case BERTH_EVENT_CONFIG_DELETED:
        follow_deleted(state, &((const berth_event_config_deleted *)event->body)->objects);
        break;
    case BERTH_EVENT_HOST_STARTED:
        spending_reprice(state);
        draws_after_outage(state);
        break;
    case BERTH_EVENT_CLOCK_JUMPED: follow_jump(state, event->body); break;
    case BERTH_EVENT_BUDGET_CHANGED: budgets_apply(state, event->body); break;
    case BERTH_EVENT_BUDGET_REFUNDED: draw_refund(state, event->body); break;
    default: break;
    }
}

void spending_describe(const berth_state *state, berth_state_snapshot *part, berth_arena *arena) {
    part->spending = berth_alloc(arena, sizeof *part->spending);
    meters_describe(&state->spending->meters, state->time, part->spending, arena);
    budgets_describe(state, part->spending, arena);
}

void spending_restore(berth_state *state, const berth_state_snapshot *part) {
    state->spending->lacks_running = !part->spending;
    prices_review(state);
    if (!part->spending) {
        accounts_take_over(state, &part->accounts);
        bills_take_over(state);
        return;
    }
    meters_restore(&state->spending->meters, state->time, part->spending, state->names);
    bills_rate_all(state);
    budgets_restore(state, part->spending);
}
