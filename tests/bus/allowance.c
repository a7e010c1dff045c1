/* How the deadline in an engine follows an allowance. */
#include "tests/unit/unit.h"

#include <berth/allowance.h>

enum { NOTICE = 10000, HOUR = 3600000, START = 1000 * 1000 * 1000 };

UNIT_TEST(a_deadline_is_in_time_stays_ahead_and_seldom_moves) {
    berth_deadline it = {BERTH_NEVER, START + 24 * HOUR, BERTH_NEVER, NOTICE};
    int moves = 0;
    for (berth_time now = START; now < it.ends + NOTICE; now += unit_roll(1, 500)) {
        const berth_time next = berth_deadline_next(&it, now);
        moves += next != it.present;
        it.present = next;
        assert_in_range(next, now + NOTICE / 2, MAX(it.ends, now + NOTICE));
        assert_int_equal(berth_deadline_next(&it, now), next);
    }
    assert_in_range(moves, 1, 25);
}

UNIT_TEST(a_deadline_is_never_past_the_jobs_own_limit) {
    assert_int_equal(berth_deadline_next(&(berth_deadline){START + 1, BERTH_NEVER, BERTH_NEVER, NOTICE}, START),
                     BERTH_NEVER);
    assert_int_equal(berth_deadline_next(&(berth_deadline){START + 1, START + HOUR, START + HOUR, NOTICE}, START),
                     START + HOUR);
    assert_int_equal(berth_deadline_next(&(berth_deadline){BERTH_NEVER, START, START + 1, NOTICE}, START), START + 1);
}
