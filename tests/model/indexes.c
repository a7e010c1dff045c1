/* Each index against a scan of everything, after every step of a random history. */
#include "tests/model/history.h"

enum { STEPS = 1500, NODES = 24 };

static const char *node_name(int64_t number) { return berth_format(unit_arena, "n%d", (int)number); }

/* Its first job waits in a queue that may evict the jobs of lower priority of queue "a". */
static berth_state *cluster(void) {
    berth_config config = {0};
    BERTH_PUSH(unit_arena, config.queues, cpu_queue("a", "all", 1000, NO_LIMIT, NO_LIMIT));
    BERTH_PUSH(unit_arena, config.queues, cpu_queue("b", "all", 1000, NO_LIMIT, NO_LIMIT))->reclaim =
        BERTH_PREEMPTION_LOWER_PRIORITY;
    for (int i = 0; i < NODES; i++) {
        berth_node_spec *node = BERTH_ADD(unit_arena, config.nodes);
        node->name = node_name(i);
        BERTH_PUSH(unit_arena, node->flavors, "f");
        BERTH_PUSH(unit_arena, node->capacity, (berth_named_amount){"cpu", 8 * unit_roll(1, 3)});
    }
    berth_state *state = state_with(config);
    submit(state, cpu_spec("b", 1), 3);
    return state;
}

static void step(berth_state *state) {
    berth_job *job = any_job(state);
    if (job != state->oldest && unit_roll(0, 3)) {
        move_on(job, node_name(unit_roll(0, NODES - 1)));
        return;
    }
    berth_job_spec *spec = cpu_spec("a", unit_roll(1, 12));
    spec->time_limit = 50 * unit_roll(0, 5);
    spec->non_preemptible = !unit_roll(0, 4);
    submit(state, spec, unit_roll(0, 3));
}

static berth_amount cpu_of(const berth_job *job) {
    return berth_job_wants(job)->pod_sets.items[0]->requests.items[0].value;
}

static berth_time limit_of(const berth_job *job) {
    return berth_job_wants(job)->time_limit ? berth_job_wants(job)->time_limit : BERTH_NEVER;
}

typedef struct {
    berth_amount cpu;
    berth_time span;
} gap;

static bool fits_gap(void *context, const least_need *need) {
    const gap *room = context;
    return need->amounts[0] <= room->cpu && need->limit <= room->span;
}

UNIT_TEST(a_search_of_the_lanes_finds_the_first_job_that_fits) {
    g_autoptr(berth_state) state = cluster();
    const berth_queue *queue = berth_find_queue(state, "a");
    int found = 0;
    for (int i = 0; i < STEPS; i++) {
        step(state);
        gap room = {unit_roll(0, 12), unit_roll(0, 1) ? BERTH_NEVER : unit_roll(0, 300)};
        const berth_job *first = NULL;
        for (const berth_job *job = state->oldest->newer; job; job = job->newer)
            if (job->status == BERTH_JOB_STATE_PENDING && cpu_of(job) <= room.cpu && limit_of(job) <= room.span &&
                (!first || job->priority > first->priority))
                first = job;
        assert_ptr_equal(line_find(queue, (line_span){0}, fits_gap, &room), first);
        found += first != NULL;
    }
    assert_in_range(found, STEPS / 4, STEPS - 1);
}

static berth_amount free_on(const berth_node *node) {
    berth_amount cpu = node->spec->capacity.items[0].value;
    for (const berth_job *job = node->state->oldest; job; job = job->newer)
        if (job_holds_quota(job) && job->grant->places[0].node == node) cpu -= cpu_of(job);
    return cpu;
}

UNIT_TEST(the_node_index_finds_exactly_the_nodes_with_room) {
    g_autoptr(berth_state) state = cluster();
    const berth_assignment given = {.count = 1, .flavors = {&(berth_label){"cpu", "f"}, 1, 0}};
    for (int i = 0; i < STEPS; i++) {
        step(state);
        if (i % 10 == 0)
            happen(state, BERTH_EVENT_NODE_CHANGED,
                   &(berth_event_node_changed){.nodes = {(const char *[]){node_name(unit_roll(0, NODES - 1))}, 1, 0},
                                               .state = unit_roll(0, 2) ? BERTH_NODE_STATE_READY
                                                                        : BERTH_NODE_STATE_DRAINED});
        const berth_amount cpu = unit_roll(1, 25);
        const berth_job_spec *spec = cpu_spec("a", cpu);
        const berth_pod pod = berth_pod_of(state, spec, spec->pod_sets.items[0], &given, unit_arena);
        const berth_nodes found = berth_nodes_with_room(state, &pod, unit_arena);
        int times[NODES] = {0};
        for (uint32_t k = 0; k < found.count; k++) times[berth_node_position(found.items[k])]++;
        for (int k = 0; k < NODES; k++) {
            const berth_node *node = berth_all_nodes(state)->items[k];
            assert_int_equal(times[k], berth_node_status(node) == BERTH_NODE_STATE_READY && free_on(node) >= cpu);
        }
    }
}

/* A job, and what it is sorted by. */
typedef struct {
    int64_t keys[4];
    const berth_job *job;
} ranked;

typedef BERTH_LIST(ranked) ranking;

static int by_keys(const void *a, const void *b) {
    const int64_t *x = ((const ranked *)a)->keys, *y = ((const ranked *)b)->keys;
    int i = 0;
    while (i < 3 && x[i] == y[i]) i++;
    return (x[i] > y[i]) - (x[i] < y[i]);
}

static void sort(ranking *list) {
    if (list->count) qsort(list->items, list->count, sizeof(ranked), by_keys);
}

UNIT_TEST(victims_come_stopping_first_then_by_priority_then_the_latest_admitted) {
    g_autoptr(berth_state) state = cluster();
    const berth_job *waiting = state->oldest;
    const berth_queue *queue = berth_find_queue(state, "a");
    const berth_demand slots = {&(berth_portion){cpu_slot(state), 1}, 1, 0};
    for (int i = 0; i < STEPS; i++) {
        step(state);
        ranking wanted = {0};
        for (const berth_job *job = waiting->newer; job; job = job->newer) {
            const bool stays = job->status != BERTH_JOB_STATE_STOPPING;
            if (job_holds_quota(job) && job->priority < waiting->priority &&
                !(stays && berth_job_wants(job)->non_preemptible))
                BERTH_PUSH(unit_arena, wanted, (ranked){{stays, job->priority, -job->admitted, job->id}, job});
        }
        sort(&wanted);
        const berth_job *victim = NULL;
        for (uint32_t k = 0; k <= wanted.count; k++) {
            victim = berth_next_victim(waiting, queue, &slots, true, victim);
            assert_ptr_equal(victim, k < wanted.count ? wanted.items[k].job : NULL);
        }
    }
}

static berth_time end_of(const berth_job *job, berth_time now) {
    if (job->status == BERTH_JOB_STATE_STOPPING) return now;
    const berth_time end = berth_add(job->started ? job->started : now, limit_of(job));
    return MAX(now, end);
}

UNIT_TEST(the_timeline_gives_each_admitted_job_once_by_its_end) {
    g_autoptr(berth_state) state = cluster();
    for (int i = 0; i < STEPS; i++) {
        step(state);
        ranking wanted = {0}, given = {0};
        for (const berth_job *job = state->oldest; job; job = job->newer)
            if (job_holds_quota(job))
                BERTH_PUSH(unit_arena, wanted, (ranked){{end_of(job, state->time), job->id}, job});
        timeline_walk walk = timeline_start(state->oldest, state->time, &(departures){0}, unit_arena);
        for (departure next; timeline_next(&walk, &next);) {
            assert_true(!given.count || given.items[given.count - 1].keys[0] <= next.end);
            BERTH_PUSH(unit_arena, given, (ranked){{next.end, next.job->id}, next.job});
        }
        sort(&wanted);
        sort(&given);
        assert_int_equal(given.count, wanted.count);
        assert_memory_equal(given.items, wanted.items, wanted.count * sizeof(ranked));
    }
}

UNIT_TEST(the_job_table_holds_dense_and_scattered_ids) {
    enum { IDS = 2000 };
    static berth_job jobs[IDS];
    bool is_in[IDS] = {0};
    uint32_t count = 0;
    job_table table;
    job_table_init(&table);
    for (int64_t i = 0; i < IDS; i++) jobs[i].id = i < IDS / 2 ? i + 1 : i << (20 + i % 2 * 20);
    for (int i = 0; i < 20 * IDS; i++) {
        const int64_t which = unit_roll(0, IDS - 1), other = unit_roll(0, IDS - 1);
        is_in[which] = !is_in[which];
        is_in[which] ? job_table_add(&table, jobs[which].id, &jobs[which]) : job_table_remove(&table, jobs[which].id);
        count += is_in[which] ? 1 : -1;
        assert_ptr_equal(job_table_find(&table, jobs[other].id), is_in[other] ? &jobs[other] : NULL);
        assert_int_equal(table.count, count);
    }
    job_table_clear(&table);
}
