/* Hours and money. Sums are part of the state, so they outlast the jobs and the history that they came from. */
#include "base/money.h"
#include "model/core/state.h"

static double hours(berth_time span) { return span > 0 ? (double)span / 3600e3 : 0; }

char *account_key(const berth_account *account) {
    return g_strjoin("\n", account->queue, account->user, account->flavor, NULL);
}

static berth_account *account_of(GTree *accounts, const berth_job *job, const char *flavor) {
    berth_account fresh = {.queue = job->grant->queue, .user = job->user, .flavor = flavor};
    g_autofree char *key = account_key(&fresh);
    berth_account *found = records_get(accounts, key);
    return found ? found : records_put(accounts, g_steal_pointer(&key), &codec_account, &fresh);
}

static berth_bill *bill_of(GTree *bills, const char *pool) {
    berth_bill *found = records_get(bills, pool);
    return found ? found : records_put(bills, g_strdup(pool), &codec_bill, &(berth_bill){.pool = pool});
}

/* What the pods of a set take of one resource, and what the node of one of them has. */
typedef struct {
    const char *flavor; /* NULL if they take nothing */
    berth_amount amount, capacity;
    int64_t pods;
} node_part;

static double fraction_of(node_part part) {
    return part.capacity ? (double)part.amount / (double)part.pods / (double)part.capacity : 0;
}

/* The resource of which a pod takes the largest fraction of its node. */
static node_part largest_part(const berth_job *job, const grant_place *place) {
    node_part largest = {0};
    for (uint32_t i = 0; i < job->grant->item_count; i++) {
        const grant_item *item = &job->grant->items[i];
        const slot_name *name = job->state->slots->pdata[item->slot];
        if (item->pod_set != place->pod_set || !berth_flavor_nodes(job->state, name->flavor)->count) continue;
        berth_amount capacity = berth_node_capacity(place->node, berth_find_resource(job->state, name->resource));
        const node_part part = {name->flavor, item->amount, capacity, job->grant->counts[item->pod_set]};
        if (fraction_of(part) > fraction_of(largest)) largest = part;
    }
    return largest;
}

static money node_price(const berth_pool_spec *pool, berth_time span) {
    return pool ? money_for(money_from_number(pool->price), span) : 0;
}

static void add_attempt(GTree *accounts, GTree *bills, const berth_job *job, berth_time end) {
    const grant *given = job->grant;
    double span = job->started ? hours(end - job->started) : 0;
    for (uint32_t i = 0; span > 0 && i < given->charges.count; i++) {
        const slot_name *name = job->state->slots->pdata[given->charges.items[i].slot];
        double used = span * (double)given->charges.items[i].amount / (double)berth_resource_scale(name->resource);
        if (berth_resource_is_gpu(name->resource)) account_of(accounts, job, name->flavor)->gpu_hours += used;
        if (g_str_equal(name->resource, "cpu")) account_of(accounts, job, name->flavor)->cpu_hours += used;
    }
    for (uint32_t i = 0; span > 0 && i < given->place_count; i++) {
        const berth_node *node = given->places[i].node;
        const berth_pool_spec *pool = node->pool && node_terms(node) ? node_terms(node)->pool : node->pool;
        const node_part part = pool ? largest_part(job, &given->places[i]) : (node_part){0};
        if (!pool || !part.flavor) continue;
        berth_account *account = account_of(accounts, job, part.flavor);
        const money of_set = money_part(node_price(pool, end - job->started), part.amount, part.capacity);
        MONEY_CHARGE(account, money_part(of_set, 1, part.pods));
        bill_of(bills, pool->name)->used_node_hours += span * fraction_of(part);
    }
}

void accounts_end_attempt(const berth_job *job) {
    add_attempt(job->state->fleet[FLEET_ACCOUNTS], job->state->fleet[FLEET_BILLS], job, job->state->time);
}

static bool is_left_in_block(const berth_instance *machine) { return machine->terms && machine->terms->pool->block; }

static void advance(const berth_state *state, berth_bill *bill, berth_time now) {
    const berth_pool_spec *pool = berth_find_pool(state, bill->pool);
    const berth_block *block = pool ? berth_find_block(state, pool->block) : NULL;
    const berth_time span = (block && block->end ? MIN(now, block->end) : now) - bill->time;
    bill->node_hours += (double)bill->nodes * hours(span);
    int64_t at_list_price = bill->nodes;
    for (uint32_t i = 0; !bill->prepaid && at_list_price && i < state->nodes.with_terms.count; i++) {
        const berth_instance *machine = state->nodes.with_terms.items[i]->instance;
        if (!machine || !machine->terms || !machine->id || is_left_in_block(machine) ||
            g_strcmp0(machine->pool, bill->pool))
            continue;
        MONEY_CHARGE(bill, node_price(machine->terms->pool, span));
        at_list_price--;
    }
    MONEY_CHARGE(bill, money_times(node_price(pool, span), at_list_price));
    bill->time = now;
}

void bills_advance(berth_state *state) {
    GTree *bills = state->fleet[FLEET_BILLS];
    for (GTreeNode *at = g_tree_node_first(bills); at; at = g_tree_node_next(at))
        advance(state, records_get(bills, g_tree_node_key(at)), state->time);
}

void bills_count_machine(berth_state *state, const berth_instance *instance, int change) {
    if (!instance || !instance->id || !instance->pool || is_left_in_block(instance)) return;
    berth_bill *bill = bill_of(state->fleet[FLEET_BILLS], instance->pool);
    if (bill->prepaid) return;
    advance(state, bill, state->time);
    bill->nodes = MAX(0, bill->nodes + change);
}

void bills_end_prepayment(berth_state *state, const berth_strings *pools) {
    for (uint32_t i = 0; i < pools->count; i++) {
        berth_bill *bill = bill_of(state->fleet[FLEET_BILLS], pools->items[i]);
        bill->prepaid = false;
        bill->nodes = 0;
    }
}

void bills_count_blocks(berth_state *state) {
    GTree *bills = state->fleet[FLEET_BILLS];
    for (GTreeNode *at = g_tree_node_first(bills); at; at = g_tree_node_next(at)) {
        berth_bill *bill = records_get(bills, g_tree_node_key(at));
        if (bill->prepaid) bill->nodes = 0;
    }
    for (uint32_t i = 0; i < state->nodes.pools.count; i++) {
        const berth_pool_spec *pool = state->nodes.pools.items[i];
        const berth_block *block = berth_find_block(state, pool->block);
        if (!pool->block || pool_owner(state, pool) != pool) continue;
        berth_bill *bill = bill_of(bills, pool->name);
        bill->prepaid = true;
        bill->nodes = block && block->phase >= BERTH_BLOCK_PHASE_OPEN ? block->size : 0;
        bill->time = state->time;
    }
}

static GTree *copy_of(GTree *records, const codec_type *type) {
    GTree *copy = records_new();
    for (GTreeNode *at = g_tree_node_first(records); at; at = g_tree_node_next(at))
        records_put(copy, g_strdup(g_tree_node_key(at)), type, records_get(records, g_tree_node_key(at)));
    return copy;
}

static void complete(const berth_state *state, berth_bill *bill, berth_time now) {
    const berth_nodes *nodes = berth_pool_nodes(state, bill->pool);
    advance(state, bill, now);
    bill->idle_node_hours = MAX(0, bill->node_hours - bill->used_node_hours);
    bill->idle_gpu_hours = nodes->count ? bill->idle_node_hours * nodes->items[0]->devices.count : 0;
}

berth_reply_usage accounts_read(const berth_state *state, berth_time now, berth_arena *arena) {
    g_autoptr(GTree) accounts = copy_of(state->fleet[FLEET_ACCOUNTS], &codec_account);
    g_autoptr(GTree) bills = copy_of(state->fleet[FLEET_BILLS], &codec_bill);
    berth_reply_usage usage = {0};
    for (const berth_job *job = state->oldest; job; job = job->newer)
        if (job_holds_quota(job)) add_attempt(accounts, bills, job, now);
    records_list(accounts, &usage.accounts, arena);
    records_list(bills, &usage.bills, arena);
    for (uint32_t i = 0; i < usage.bills.count; i++) complete(state, usage.bills.items[i], now);
    return *(berth_reply_usage *)codec_copy(arena, &codec_reply_usage, &usage);
}
