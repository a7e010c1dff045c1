/* The codes and texts of errors. */
#include "tests/unit/unit.h"

UNIT_TEST(wrapping_an_error_keeps_its_code_and_text) {
    berth_error err;
    assert_int_equal(berth_fail_as(&err, "limit", "too many"), -1);
    assert_int_equal(berth_fail(&err, "%s:%d: %.1f %*lld: %s", "file", 3, 0.5, 2, 7LL, err.message), -1);
    assert_string_equal(err.code, "limit");
    assert_string_equal(err.message, "file:3: 0.5  7: too many");
}

UNIT_TEST(a_new_error_does_not_inherit_the_code_of_the_last) {
    berth_error err;
    berth_fail_as(&err, "limit", "too many");
    berth_fail(&err, "%s", "too many");
    assert_string_equal(err.code, "invalid");
}

UNIT_TEST(a_wrapper_can_give_a_code_of_its_own) {
    berth_error err;
    berth_fail_as(&err, "limit", "too many");
    berth_fail_as(&err, "usage", "--pods: %s", err.message);
    assert_string_equal(err.code, "usage");
    assert_string_equal(err.message, "--pods: too many");
}

UNIT_TEST(a_long_message_is_cut) {
    berth_error err;
    berth_fail(&err, "%2000d", 1);
    assert_int_equal(strlen(err.message), sizeof err.message - 1);
}
