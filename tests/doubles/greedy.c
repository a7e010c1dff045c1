/* A wrong stand-in for fair-share: it admits every waiting job twice, whatever the quota. */
#include <berth/plugin.h>

static berth_assignment_list all_on_default(const berth_job *job, berth_arena *arena) {
    const berth_pod_set_list *wanted = &berth_job_wants(job)->pod_sets;
    berth_assignment_list pod_sets = {0};
    for (uint32_t i = 0; i < wanted->count; i++) {
        berth_assignment *given = BERTH_ADD(arena, pod_sets);
        given->count = wanted->items[i]->count;
        BERTH_PUSH(arena, given->flavors, (berth_label){"cpu", "default"});
    }
    return pod_sets;
}

static int on_open(berth_plugin *self, const berth_round_open *open, berth_error *err) {
    const berth_state *state = berth_replica(self);
    berth_arena *arena = berth_scratch(self);
    berth_round_decisions decisions = {.stamp = open->stamp};
    for (const berth_job *job = NULL; (job = berth_next_job(state, job));) {
        if (berth_job_status(job) != BERTH_JOB_STATE_PENDING) continue;
        berth_admission admission = {.job = berth_job_number(job), .pod_sets = all_on_default(job, arena)};
        *BERTH_ADD(arena, decisions.admissions) = admission;
        *BERTH_ADD(arena, decisions.admissions) = admission;
    }
    return berth_publish(self, BERTH_ROUND_DECISIONS, &decisions, err);
}

/* No round opens unless every stage has a handler. */
static int on_proposals(berth_plugin *self, const berth_round_proposals *proposals, berth_error *err) {
    (void)self;
    (void)proposals;
    return berth_fail(err, "it asked for no proposals");
}

BERTH_PLUGIN(.name = "greedy", .kind = BERTH_PLUGIN_KIND_DECIDES,
             .handlers = BERTH_HANDLERS(BERTH_ON(round_open, on_open), BERTH_ON(round_proposals, on_proposals)));
