/* Tests plugin.c without a host. */
#include "check.h"

int main(void) {
    berth_test *test = start_test();
    berth_test_queue(test, "lab", 2);
    const berth_job_id low = berth_test_submit(test, "lab", 1, 0), middle = berth_test_submit(test, "lab", 1, 1);
    berth_test_admit(test, low);
    berth_test_admit(test, middle);
    berth_charge cpu = {.flavor = "default", .resource = "cpu", .amount = 1000}, *need = &cpu;
    berth_search search = {.job = berth_test_submit(test, "lab", 1, 2), .need = {&need, 1, 0}}, *one = &search;
    search.pod_sets = berth_test_assignment(test, search.job);
    berth_test_send(test, BERTH_ROUND_SEARCH,
                    &(berth_round_search){.stamp = berth_test_stamp(test), .searches = {&one, 1, 0}});
    const berth_round_victims *answer = berth_test_take(test, BERTH_ROUND_VICTIMS);
    expect("one victim is enough", answer && answer->findings.items[0]->victims.count == 1);
    expect("it has the lowest priority", answer->findings.items[0]->victims.items[0]->job == low);
    return end_test(test);
}
