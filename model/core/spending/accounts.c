/* The use of each user in each queue and flavor. A job adds to the rates of its accounts for as long as it runs. */
#include "model/core/spending/spending.h"

/* What a job adds for some of its pods. It is kept, since their nodes may have changed by the time that it ends. */
typedef struct {
    meter *account, *pool; /* the second may be NULL */
    wide_sum parts, cost;
} place_charge;

static meter *account_of(const berth_job *job, const char *flavor) {
    return meters_find(&job->state->spending->meters, (meter_key){job->grant->queue, job->user, flavor});
}

static void add_rate(berth_state *state, meter *to, int sum, wide_sum rate, berth_time passed) {
    if (!to || !rate) return;
    meter_reading *now = meters_change(&state->spending->meters, to, state->time);
    now->rates[sum] += rate;
    if (passed) total_add(&now->totals[sum], rate, passed);
}

static void add_amounts(const berth_job *job, int sign, berth_time passed) {
    for (uint32_t i = 0; i < job->grant->charges.count; i++) {
        const berth_portion each = job->grant->charges.items[i];
        const slot_kind kind = slot_kind_of(job->state, each.slot);
        if (kind == SLOT_OTHER || each.amount <= 0) continue;
        add_rate(job->state, account_of(job, berth_slot_flavor(job->state, each.slot)),
                 kind == SLOT_GPUS ? METER_GPUS : METER_CPUS, (wide_sum)sign * each.amount, passed);
    }
}

static void add_places(berth_state *state, const GArray *charges, int sign, berth_time passed) {
    for (guint i = 0; i < charges->len; i++) {
        const place_charge *each = &g_array_index(charges, place_charge, i);
        add_rate(state, each->account, METER_COST, sign * each->cost, passed);
        add_rate(state, each->pool, METER_TAKEN, sign * each->parts, passed);
    }
}

static void note_pod(GArray *charges, const berth_job *job, pod_price pod) {
    berth_state *state = job->state;
    place_charge fresh = {.account = account_of(job, pod.flavor), .parts = pod.parts, .cost = pod.cost};
    if (pod.pool)
        fresh.pool = meters_find(&state->spending->meters,
                                 (meter_key){.name = g_string_chunk_insert_const(state->names, pod.pool)});
    place_charge *last = charges->len ? &g_array_index(charges, place_charge, charges->len - 1) : NULL;
    if (last && last->account == fresh.account && last->pool == fresh.pool) {
        last->parts += fresh.parts;
        last->cost += fresh.cost;
    } else {
        g_array_append_val(charges, fresh);
    }
}

static void open_places(berth_job *job, berth_time passed) {
    GArray *charges = NULL;
    for (uint32_t i = 0; i < job->grant->place_count; i++) {
        const pod_price pod = price_of_pod(&job->grant->places[i], job->grant);
        if (!pod.flavor) continue;
        if (!charges) charges = g_array_new(FALSE, FALSE, sizeof(place_charge));
        note_pod(charges, job, pod);
    }
    if (!charges) return;
    add_places(job->state, charges, 1, passed);
    g_hash_table_insert(job->state->spending->priced, job, charges);
}

static void close_places(const berth_job *job) {
    GHashTable *priced = job->state->spending->priced;
    const GArray *charges = g_hash_table_size(priced) ? g_hash_table_lookup(priced, job) : NULL;
    if (!charges) return;
    add_places(job->state, charges, -1, 0);
    g_hash_table_remove(priced, job);
}

void accounts_open(berth_job *job, berth_time passed) {
    job->grant->is_metered = true;
    add_amounts(job, 1, passed);
    open_places(job, passed);
}

void accounts_close(berth_job *job) {
    add_amounts(job, -1, 0);
    close_places(job);
}

void accounts_reprice(berth_job *job) {
    close_places(job);
    open_places(job, 0);
}

void accounts_take_over(berth_state *state, const berth_account_list *accounts) {
    meter_table *meters = &state->spending->meters;
    for (uint32_t i = 0; i < accounts->count; i++) {
        const berth_account *each = accounts->items[i];
        const meter_key key = {g_string_chunk_insert_const(state->names, each->queue),
                               g_string_chunk_insert_const(state->names, each->user),
                               g_string_chunk_insert_const(state->names, each->flavor)};
        meter_reading *now = meters_change(meters, meters_find(meters, key), state->time);
        total_add_number(&now->totals[METER_GPUS], each->gpu_hours * METER_RESOURCE_HOUR);
        total_add_number(&now->totals[METER_CPUS], each->cpu_hours * METER_RESOURCE_HOUR);
        total_add(&now->totals[METER_COST], MONEY_OF(each), NODE_PARTS);
    }
}
