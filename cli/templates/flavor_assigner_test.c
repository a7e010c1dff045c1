/* Tests plugin.c without a host. */
#include "check.h"

int main(void) {
    berth_test *test = start_test();
    berth_test_queue(test, "lab", 2);
    berth_head small = {.job = berth_test_submit(test, "lab", 2, 0)},
               large = {.job = berth_test_submit(test, "lab", 3, 0)};
    berth_head *heads[] = {&small, &large};
    berth_test_send(test, BERTH_ROUND_HEADS,
                    &(berth_round_heads){.stamp = berth_test_stamp(test), .heads = {heads, 2, 0}});
    const berth_round_proposals *answer = berth_test_take(test, BERTH_ROUND_PROPOSALS);
    expect("each head has a proposal", answer && answer->proposals.count == 2);
    expect("the small job fits", answer->proposals.items[0]->mode == BERTH_MODE_FIT);
    expect("the large one does not", answer->proposals.items[1]->mode == BERTH_MODE_NO_FIT);
    return end_test(test);
}
