/* Tests plugin.c without a host. */
#include "check.h"

int main(void) {
    berth_test *test = start_test();
    berth_test_queue(test, "small", 1);
    berth_test_queue(test, "large", 8);
    berth_admission admission = {.job = berth_test_submit(test, "small", 1, 0)}, *one = &admission;
    admission.pod_sets = berth_test_assignment(test, admission.job);
    berth_test_send(test, BERTH_ROUND_DECISIONS,
                    &(berth_round_decisions){.stamp = berth_test_stamp(test), .admissions = {&one, 1, 0}});
    const berth_round_placements *answer = berth_test_take(test, BERTH_ROUND_PLACEMENTS);
    expect("the job keeps a place", answer && answer->admissions.count == 1);
    expect("it is on the roomiest node",
           !strcmp(answer->admissions.items[0]->pod_sets.items[0]->places.items[0]->node, "large"));
    return end_test(test);
}
