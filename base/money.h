/* Money, as an integer. A price is a whole number of millionths an hour, and money counts what one millionth an hour
 * costs in a millisecond, so the cost of many short spans is exactly that of their sum.
 *
 * It is never negative, and sums and products stop at MONEY_MOST. Messages and reports show it as a number. */
#pragma once

#include <berth/values.h>

__extension__ typedef __int128 money;

#define MONEY_MILLIONTH ((money)3600000)
#define MONEY_MOST (INT64_MAX * MONEY_MILLIONTH)
/* Up to here, a double tells every millionth from the next. */
#define MONEY_DEAREST_PRICE 1e9
#define MONEY_LARGEST_BUDGET 9e12

/* To the nearest millionth. What is not positive is 0. */
money money_from_number(double number);
double money_number(money amount);
money money_add(money a, money b);
money money_times(money amount, int64_t count);
/* `part` in `whole` of it, rounded down. 0 unless both are positive. */
money money_part(money amount, int64_t part, int64_t whole);
/* The cost of a span, at a price that money_from_number gave. */
money money_for(money hourly, berth_time span);

/* The cost of a berth_account or a berth_bill. One from a journal of format 1 has only `cost`. */
#define MONEY_OF(record)                                                                                               \
    ((record)->cost_millionths || (record)->cost_rest                                                                  \
         ? money_add((record)->cost_millionths * MONEY_MILLIONTH, (record)->cost_rest)                                 \
         : money_from_number((record)->cost))

#define MONEY_CHARGE(record, amount)                                                                                   \
    do {                                                                                                               \
        const money charged = money_add(MONEY_OF(record), amount);                                                     \
        (record)->cost_millionths = (int64_t)(charged / MONEY_MILLIONTH);                                              \
        (record)->cost_rest = (int64_t)(charged % MONEY_MILLIONTH);                                                    \
        (record)->cost = money_number(charged);                                                                        \
    } while (0)
