/* What pools and jobs cost. */
#include "tests/model/history.h"

enum { HOUR = 3600000 };

static void boot(berth_state *state) {
    berth_instance machine = {.node = "q-dy-r-1", .phase = BERTH_INSTANCE_PHASE_READY, .pool = "q/r", .id = "i-1"};
    happen(state, BERTH_EVENT_INSTANCE_CHANGED, &(berth_event_instance_changed){.instance = &machine});
}

static berth_state *one_machine(double price) {
    berth_pool_spec pool = {.name = "q/r",
                            .flavor = "f",
                            .cluster = "c",
                            .queue = "q",
                            .resource = "r",
                            .fleet = "{}",
                            .capacity_type = "on-demand",
                            .max_nodes = 1,
                            .price = price};
    berth_state *state =
        state_with((berth_config){.queues = LIST(berth_queue_spec *, cpu_queue("a", NULL, 4, NO_LIMIT, NO_LIMIT)),
                                  .pools = LIST(berth_pool_spec *, &pool)});
    berth_pool_status status = {.pool = "q/r", .capacity = {&(berth_named_amount){"cpu", 4}, 1, 0}};
    happen(state, BERTH_EVENT_POOL_CHANGED, &(berth_event_pool_changed){.status = &status});
    boot(state);
    return state;
}

UNIT_TEST(a_bill_does_not_drift_through_events_and_snapshots) {
    g_autoptr(berth_state) state = one_machine(0.1);
    for (const berth_time end = state->time + HOUR; state->time < end;) {
        const berth_time next = state->time + unit_roll(1, 20000);
        state->time = MIN(end, next);
        boot(state);
        berth_state *copy = restored(state, SNAPSHOT_ALL_JOBS);
        state_free(state);
        state = copy;
    }
    const berth_bill *bill = accounts_read(state, state->time, unit_arena).bills.items[0];
    assert_int_equal(bill->cost_millionths, 100000);
    assert_int_equal(bill->cost_rest, 0);
    assert_true(bill->cost == 0.1);
}

UNIT_TEST(a_job_pays_for_its_part_of_the_node) {
    g_autoptr(berth_state) state = one_machine(0.1);
    berth_job *job = submit(state, cpu_spec("a", 3), 0);
    admit(job, "q-dy-r-1");
    happen(state, BERTH_EVENT_JOB_STARTED, &(berth_event_job_started){.job = job->id});
    const berth_reply_usage usage = accounts_read(state, state->time + HOUR + HOUR, unit_arena);
    assert_int_equal(usage.accounts.items[0]->cost_millionths, 150000);
    assert_int_equal(usage.bills.items[0]->cost_millionths, 200000);
}
