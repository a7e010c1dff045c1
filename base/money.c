/* The arithmetic of money. */
#include "base/money.h"

#include <math.h>

static money capped(money amount) { return amount < MONEY_MOST ? amount : MONEY_MOST; }

money money_from_number(double number) {
    const double millionths = number > 0 ? round(number * 1e6) : 0;
    return millionths < 0x1p63 ? (int64_t)millionths * MONEY_MILLIONTH : MONEY_MOST;
}

double money_number(money amount) {
    const int64_t millionths = (int64_t)(amount / MONEY_MILLIONTH);
    return ((double)millionths + (double)(amount % MONEY_MILLIONTH) / (double)MONEY_MILLIONTH) / 1e6;
}

money money_add(money a, money b) { return capped(a + b); }

money money_times(money amount, int64_t count) {
    money product = 0;
    return count > 0 && __builtin_mul_overflow(amount, count, &product) ? MONEY_MOST : capped(product);
}

money money_part(money amount, int64_t part, int64_t whole) {
    if (part <= 0 || whole <= 0) return 0;
    return money_add(money_times(amount / whole, part), amount % whole * part / whole);
}

money money_for(money hourly, berth_time span) { return money_times(hourly / MONEY_MILLIONTH, span); }
