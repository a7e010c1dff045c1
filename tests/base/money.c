/* The arithmetic of money. */
#include "base/money.h"
#include "tests/unit/unit.h"

#include <berth/messages.h>
#include <math.h>

UNIT_TEST(a_price_keeps_its_six_decimals) {
    for (int i = 0; i < 1000; i++) {
        const int64_t millionths = unit_roll(0, 999999999) * unit_roll(0, 1000000);
        const double number = (double)millionths / 1e6;
        assert_true(money_from_number(number) == millionths * MONEY_MILLIONTH);
        assert_true(money_number(money_from_number(number)) == number);
    }
    assert_true(money_from_number(0.1) + money_from_number(0.2) == money_from_number(0.3));
}

UNIT_TEST(short_spans_cost_exactly_what_their_sum_does) {
    berth_bill bill = {0};
    for (int i = 0; i < 360000; i++) MONEY_CHARGE(&bill, money_for(money_from_number(0.0104), 10));
    assert_int_equal(bill.cost_millionths, 10400);
    assert_int_equal(bill.cost_rest, 0);
    assert_true(bill.cost == 0.0104);
}

UNIT_TEST(money_stays_within_its_range) {
    const money one = money_from_number(1);
    assert_true(money_add(MONEY_MOST, one) == MONEY_MOST);
    assert_true(money_times(MONEY_MOST, INT64_MAX) == MONEY_MOST);
    assert_true(money_for(money_from_number(MONEY_DEAREST_PRICE), BERTH_NEVER) == MONEY_MOST);
    assert_true(money_from_number(INFINITY) == MONEY_MOST);
    assert_true(money_from_number(NAN) == 0 && money_from_number(-1) == 0 && money_for(one, -5) == 0);
}

UNIT_TEST(a_part_of_money_does_not_overflow_on_the_way) {
    assert_true(money_part(MONEY_MOST, INT64_C(1) << 61, INT64_C(1) << 62) == MONEY_MOST / 2);
    assert_true(money_part(10, 1, 3) == 3);
    assert_true(money_part(10, 1, 0) == 0);
}

UNIT_TEST(a_cost_of_format_1_is_added_to) {
    berth_account account = {.cost = 12.5};
    MONEY_CHARGE(&account, money_from_number(0.25));
    assert_int_equal(account.cost_millionths, 12750000);
}
