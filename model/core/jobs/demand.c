/* Amounts by slot, and their form in messages. */
#include "model/core/state.h"

void berth_demand_add(berth_demand *demand, berth_slot slot, berth_amount amount, berth_arena *arena) {
    for (uint32_t i = 0; i < demand->count; i++) {
        if (demand->items[i].slot != slot) continue;
        demand->items[i].amount = berth_add(demand->items[i].amount, amount);
        return;
    }
    BERTH_PUSH(arena, *demand, (berth_portion){slot, amount});
}

berth_amount berth_demand_of(const berth_demand *demand, berth_slot slot) {
    for (uint32_t i = 0; i < demand->count; i++)
        if (demand->items[i].slot == slot) return demand->items[i].amount;
    return 0;
}

static int add_named(const berth_state *state, const berth_charge *charge, berth_arena *arena, berth_demand *demand,
                     berth_error *err) {
    berth_slot slot = berth_find_slot(state, charge->flavor, charge->resource);
    if (slot == BERTH_NO_SLOT)
        return berth_fail(err, "no queue has quota of %s in flavor \"%s\"", charge->resource, charge->flavor);
    berth_demand_add(demand, slot, charge->amount, arena);
    return 0;
}

int berth_job_demand(const berth_job *job, const berth_assignment_list *pod_sets, berth_arena *arena,
                     berth_demand *demand, berth_error *err) {
    const berth_pod_set_list *wanted = &berth_job_wants(job)->pod_sets;
    *demand = (berth_demand){0};
    if (pod_sets->count > wanted->count)
        return berth_fail(err, "%u pod sets are assigned, but the job has %u", pod_sets->count, wanted->count);
    for (uint32_t i = 0; i < pod_sets->count; i++) {
        const berth_assignment *given = pod_sets->items[i];
        for (uint32_t k = 0; k < given->flavors.count; k++) {
            const berth_label *choice = &given->flavors.items[k];
            berth_charge charge = {.flavor = choice->value,
                                   .resource = choice->name,
                                   .amount = pods_request(wanted->items[i], given->count, choice->name)};
            if (add_named(job->state, &charge, arena, demand, err)) return -1;
        }
    }
    return 0;
}

berth_charge_list berth_demand_write(const berth_state *state, const berth_demand *demand, berth_arena *arena) {
    berth_charge_list charges = {0};
    for (uint32_t i = 0; i < demand->count; i++) {
        const slot_name *name = state->slots->pdata[demand->items[i].slot];
        *BERTH_ADD(arena, charges) =
            (berth_charge){.flavor = name->flavor, .resource = name->resource, .amount = demand->items[i].amount};
    }
    return charges;
}

int berth_demand_read(const berth_state *state, const berth_charge_list *charges, berth_arena *arena,
                      berth_demand *demand, berth_error *err) {
    *demand = (berth_demand){0};
    for (uint32_t i = 0; i < charges->count; i++)
        if (add_named(state, charges->items[i], arena, demand, err)) return -1;
    return 0;
}
