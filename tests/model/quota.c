/* Quota and shares in trees of queues. */
#include "tests/model/history.h"

static berth_state *pair(berth_queue_spec *a, berth_queue_spec *b) {
    return state_with((berth_config){.queues = LIST(berth_queue_spec *, a, b)});
}

static berth_amount available(const berth_state *state, const char *queue) {
    return berth_available(berth_find_queue(state, queue), cpu_slot(state));
}

static void use(berth_state *state, const char *queue, berth_amount cpu) {
    admit(submit(state, cpu_spec(queue, cpu), 0), NULL);
}

UNIT_TEST(a_queue_borrows_what_its_sibling_leaves) {
    g_autoptr(berth_state) state =
        pair(cpu_queue("a", "all", 4, NO_LIMIT, NO_LIMIT), cpu_queue("b", "all", 6, NO_LIMIT, NO_LIMIT));
    assert_int_equal(available(state, "a"), 10);
    use(state, "b", 5);
    assert_int_equal(available(state, "a"), 5);
    use(state, "a", 9);
    assert_int_equal(available(state, "b"), 0);
    assert_true(berth_is_borrower(berth_find_queue(state, "a")));
    assert_false(berth_is_borrower(berth_find_queue(state, "b")));
}

UNIT_TEST(a_borrowing_limit_counts_from_the_queues_own_quota) {
    g_autoptr(berth_state) state =
        pair(cpu_queue("a", "all", 4, 1, NO_LIMIT), cpu_queue("b", "all", 6, NO_LIMIT, NO_LIMIT));
    use(state, "a", 3);
    assert_int_equal(available(state, "a"), 2);
    assert_int_equal(berth_top(berth_find_queue(state, "a"), cpu_slot(state)), 5);
}

UNIT_TEST(what_a_queue_does_not_lend_stays_its_own) {
    g_autoptr(berth_state) state =
        pair(cpu_queue("a", "all", 4, NO_LIMIT, NO_LIMIT), cpu_queue("b", "all", 6, NO_LIMIT, 2));
    assert_int_equal(available(state, "a"), 6);
    use(state, "a", 6);
    assert_int_equal(available(state, "b"), 4);
    use(state, "b", 3);
    assert_int_equal(berth_spare(berth_find_queue(state, "b"), cpu_slot(state)), 1);
    assert_int_equal(berth_usage(berth_find_queue(state, "b")->parent, cpu_slot(state)), 6);
}

UNIT_TEST(the_largest_quotas_do_not_wrap) {
    g_autoptr(berth_state) state = pair(cpu_queue("a", "all", INT64_MAX - 1, NO_LIMIT, NO_LIMIT),
                                        cpu_queue("b", "all", INT64_MAX - 1, INT64_MAX - 1, NO_LIMIT));
    assert_int_equal(available(state, "a"), INT64_MAX);
    assert_int_equal(available(state, "b"), INT64_MAX);
}

UNIT_TEST(the_level_is_the_height_of_the_cohort_that_has_the_room) {
    g_autoptr(berth_state) state =
        state_with((berth_config){.cohorts = LIST(berth_queue_spec *, cpu_queue("near", "far", 2, NO_LIMIT, NO_LIMIT),
                                                  cpu_queue("far", NULL, 8, NO_LIMIT, NO_LIMIT)),
                                  .queues = LIST(berth_queue_spec *, cpu_queue("a", "near", 4, NO_LIMIT, NO_LIMIT))});
    const berth_queue *queue = berth_find_queue(state, "a");
    for (berth_amount cpu = 0; cpu <= 14; cpu++) {
        const berth_demand demand = {&(berth_portion){cpu_slot(state), cpu}, 1, 0};
        assert_int_equal(berth_demand_level(queue, &demand), (cpu > 4) + (cpu > 6));
    }
    assert_int_equal(berth_demand_level(queue, &(berth_demand){0}), 0);
}

enum { COHORTS = 4, MEMBERS = 10 };

/* The first are cohorts, and each comes after its parent. */
typedef struct {
    int parent;
    berth_amount nominal, borrowing_limit, lending_limit, used;
} member;

/* Adds up from the leaves what each has over or lacks, and checks each limit on the way. */
static bool is_allowed(const member *all) {
    berth_amount balance[MEMBERS] = {0};
    for (int i = MEMBERS - 1; i > 0; i--) {
        balance[i] += all[i].nominal - all[i].used;
        if (all[i].borrowing_limit != NO_LIMIT && -balance[i] > all[i].borrowing_limit) return false;
        balance[all[i].parent] += all[i].lending_limit == NO_LIMIT ? balance[i] : MIN(balance[i], all[i].lending_limit);
    }
    return balance[0] + all[0].nominal >= 0;
}

static berth_amount most_allowed(member *all, int which) {
    const berth_amount used = all[which].used;
    while (is_allowed(all)) all[which].used++;
    const berth_amount most = all[which].used - 1 - used;
    all[which].used = used;
    return most;
}

static const char *name_of(int which) { return berth_format(unit_arena, "q%d", which); }

static berth_state *random_tree(member *all) {
    berth_config config = {0};
    for (int i = 0; i < MEMBERS; i++) {
        member *each = &all[i];
        *each = (member){.nominal = unit_roll(0, 9), .borrowing_limit = NO_LIMIT, .lending_limit = NO_LIMIT};
        if (i) each->parent = (int)unit_roll(0, MIN(i, COHORTS) - 1);
        if (i && unit_roll(0, 1)) each->borrowing_limit = unit_roll(0, 9);
        if (i && unit_roll(0, 1)) each->lending_limit = unit_roll(0, (int32_t)each->nominal);
        berth_queue_spec_list *list = i < COHORTS ? &config.cohorts : &config.queues;
        BERTH_PUSH(unit_arena, *list,
                   cpu_queue(name_of(i), i ? name_of(each->parent) : NULL, each->nominal, each->borrowing_limit,
                             each->lending_limit));
    }
    return state_with(config);
}

UNIT_TEST(what_is_available_is_the_most_that_breaks_no_limit) {
    for (int trial = 0; trial < 200; trial++) {
        member all[MEMBERS];
        g_autoptr(berth_state) state = random_tree(all);
        for (int step = 0; step < 20; step++) {
            const int which = (int)unit_roll(COHORTS, MEMBERS - 1);
            const berth_amount most = most_allowed(all, which), taken = unit_roll(0, (int32_t)MIN(most, 6));
            assert_int_equal(available(state, name_of(which)), most);
            use(state, name_of(which), taken);
            all[which].used += taken;
        }
    }
}

UNIT_TEST(a_share_is_what_is_borrowed_over_the_weight) {
    berth_queue_spec *a = cpu_queue("a", "all", 2, NO_LIMIT, NO_LIMIT),
                     *b = cpu_queue("b", "all", 2, NO_LIMIT, NO_LIMIT);
    a->weight = 2;
    b->weight = 0;
    g_autoptr(berth_state) state = state_with(
        (berth_config){.queues = LIST(berth_queue_spec *, a, b, cpu_queue("idle", "all", 16, NO_LIMIT, NO_LIMIT))});
    use(state, "a", 12);
    use(state, "b", 2);
    const berth_share share = berth_queue_share(berth_find_queue(state, "a"));
    assert_float_equal(share.value, 250, 0);
    assert_true(berth_share_compare(berth_queue_share(berth_find_queue(state, "b")), share) < 0);
    use(state, "b", 1);
    assert_true(berth_share_compare(berth_queue_share(berth_find_queue(state, "b")), share) > 0);
}
