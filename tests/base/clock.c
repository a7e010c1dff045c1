/* The clock that does not jump. */
#include "base/clock.h"
#include "tests/unit/unit.h"

UNIT_TEST(a_small_correction_forwards_is_followed_at_once) {
    steady_clock clock = {1000000, 0};
    assert_int_equal(clock_step(&clock, 1030010, 10), 1030010);
}

UNIT_TEST(a_small_correction_backwards_is_followed_at_half_speed_however_often_it_is_read) {
    steady_clock clock = {1000000, 0};
    for (berth_time uptime = 1; uptime <= 2000; uptime++)
        assert_int_equal(clock_step(&clock, 999000 + uptime, uptime), 1000000 + uptime / 2);
    assert_int_equal(clock_step(&clock, 1002000, 3000), 1002000);
}

UNIT_TEST(a_jump_is_not_followed_either_way) {
    steady_clock clock = {1000000, 0};
    assert_int_equal(clock_step(&clock, 9000000, 10), 1000010);
    assert_int_equal(clock_step(&clock, 5, 20), 1000020);
}
