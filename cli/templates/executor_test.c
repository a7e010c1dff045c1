/* Tests plugin.c without a host. */
#include "check.h"

int main(void) {
    berth_test *test = start_test();
    berth_test_queue(test, "lab", 1);
    const berth_job_id job = berth_test_submit(test, "lab", 1, 0);
    expect("a job that waits is left alone", !berth_test_take(test, BERTH_REQUEST_JOB_REPORT));
    berth_test_admit(test, job);
    const berth_request_job_report *said = berth_test_take(test, BERTH_REQUEST_JOB_REPORT);
    expect("one that is admitted is started", said && said->reports.items[0]->outcome == BERTH_OUTCOME_STARTED);
    return end_test(test);
}
