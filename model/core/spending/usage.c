/* Turns the readings of meters into accounts and bills. */
#include "model/core/spending/spending.h"

typedef struct {
    double first, second;
    money cost;
} meter_use;

meter_reading *usage_readings(const berth_state *state, berth_time now, berth_arena *arena) {
    const meter_table *meters = &state->spending->meters;
    meter_reading *all = berth_alloc(arena, (meters->all->len + 1) * sizeof *all);
    for (guint i = 0; i < meters->all->len; i++)
        all[i] = reading_at(((const meter *)meters->all->pdata[i])->last, now - meters->jumped);
    return all;
}

/* Each reading is rounded by itself, so that adjacent periods add up to the whole. */
static meter_use use_of(const meter *which, const meter_reading *first, const meter_reading *last) {
    static const meter_reading none;
    if (!which) return (meter_use){0};
    const wide_sum *from = first ? first[which->number].totals : none.totals, *to = last[which->number].totals;
    return (meter_use){(double)MAX(0, to[0] - from[0]), (double)MAX(0, to[1] - from[1]),
                       MAX(0, to[METER_COST] / NODE_PARTS - from[METER_COST] / NODE_PARTS)};
}

static void add_account(const meter_key *key, meter_use use, berth_account_list *accounts, berth_arena *arena) {
    if (use.first <= 0 && use.second <= 0 && !use.cost) return;
    berth_account *account = BERTH_ADD(arena, *accounts);
    *account = (berth_account){.queue = key->name,
                               .user = key->user,
                               .flavor = key->flavor,
                               .gpu_hours = use.first / METER_RESOURCE_HOUR,
                               .cpu_hours = use.second / METER_RESOURCE_HOUR};
    MONEY_CHARGE(account, use.cost);
}

static void complete_bill(const berth_state *state, berth_bill *bill, meter_use use) {
    const berth_nodes *nodes = berth_pool_nodes(state, bill->pool);
    bill->node_hours = use.first / METER_MACHINE_HOUR;
    bill->used_node_hours = use.second / (double)NODE_PARTS / METER_MACHINE_HOUR;
    bill->idle_node_hours = MAX(0, bill->node_hours - bill->used_node_hours);
    bill->idle_gpu_hours = nodes->count ? bill->idle_node_hours * nodes->items[0]->devices.count : 0;
    MONEY_CHARGE(bill, use.cost);
}

static int by_names(const void *a, const void *b) {
    const berth_account *x = *(berth_account *const *)a, *y = *(berth_account *const *)b;
    int order = strcmp(x->queue, y->queue);
    if (!order) order = strcmp(x->user, y->user);
    return order ? order : g_strcmp0(x->flavor, y->flavor);
}

berth_reply_usage usage_between(const berth_state *state, const meter_reading *first, const meter_reading *last,
                                berth_time end, berth_arena *arena) {
    const GPtrArray *all = state->spending->meters.all;
    g_autoptr(GHashTable) pools = g_hash_table_new(g_str_hash, g_str_equal);
    berth_reply_usage usage = {.to = end};
    for (guint i = 0; i < all->len; i++) {
        meter *each = all->pdata[i];
        if (each->key.user)
            add_account(&each->key, use_of(each, first, last), &usage.accounts, arena);
        else
            g_hash_table_insert(pools, (char *)each->key.name, each);
    }
    if (usage.accounts.count) qsort(usage.accounts.items, usage.accounts.count, sizeof(void *), by_names);
    records_list(state->fleet[FLEET_BILLS], &usage.bills, arena);
    for (uint32_t i = 0; i < usage.bills.count; i++) {
        berth_bill *bill = usage.bills.items[i] = codec_copy(arena, &codec_bill, usage.bills.items[i]);
        bill->time = end;
        complete_bill(state, bill, use_of(g_hash_table_lookup(pools, bill->pool), first, last));
    }
    return usage;
}

/* The names are copied, for a reader that outlasts the state. */
berth_reply_usage accounts_read(const berth_state *state, berth_time now, berth_arena *arena) {
    const berth_reply_usage usage = usage_between(state, NULL, usage_readings(state, now, arena), now, arena);
    return *(berth_reply_usage *)codec_copy(arena, &codec_reply_usage, &usage);
}
