/* Tests plugin.c without a host. */
#include "check.h"

int main(void) {
    berth_test *test = start_test();
    berth_test_queue(test, "left", 1);
    berth_test_queue(test, "right", 1);
    berth_arena *arena = berth_arena_new();
    berth_error err;
    const berth_job_id endless = berth_test_submit(test, "left", 1, 0), limited = endless + 1;
    berth_job_spec spec = *berth_job_wants(berth_find_job(berth_replica(berth_test_plugin(test)), endless));
    spec.queue = "right";
    spec.time_limit = 1000;
    berth_event_job_submitted second = {.job = limited, .name = "short", .user = "ada", .spec = &spec};
    expect("a job is queued", !berth_test_event(test, BERTH_EVENT_JOB_SUBMITTED, &second, &err));

    berth_test_send(test, BERTH_ROUND_OPEN, &(berth_round_open){.stamp = berth_test_stamp(test)});
    const berth_round_heads *heads = berth_test_take(test, BERTH_ROUND_HEADS);
    expect("each queue has a head", heads && heads->heads.count == 2);
    berth_round_proposals answer = {.stamp = heads->stamp};
    for (uint32_t i = 0; i < heads->heads.count; i++) {
        const berth_job_id job = heads->heads.items[i]->job;
        *BERTH_ADD(arena, answer.proposals) =
            (berth_proposal){.job = job, .mode = BERTH_MODE_FIT, .pod_sets = berth_test_assignment(test, job)};
    }
    berth_test_send(test, BERTH_ROUND_PROPOSALS, &answer);
    const berth_round_decisions *decided = berth_test_take(test, BERTH_ROUND_DECISIONS);
    expect("the shorter job goes first",
           decided && decided->admissions.count && decided->admissions.items[0]->job == limited);
    berth_arena_free(arena);
    return end_test(test);
}
