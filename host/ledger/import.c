/* Takes in a job that was already running when its manifest was written. It is charged as it stands, even beyond a
 * quota or a node, since refusing it would not stop it. */
#include "host/ledger/rules.h"

static int check_places(const ledger *self, const berth_assignment *given, berth_error *err) {
    if (given->places.count && given->places.count != given->count)
        return berth_fail(err, "it names %u nodes for a pod set, but needs one for each of its pods",
                          given->places.count);
    for (uint32_t i = 0; i < given->places.count; i++)
        if (!berth_find_node(self->state, given->places.items[i]->node))
            return berth_fail_as(err, "not-found", "it runs on node \"%s\", which is not defined (defined: %s)",
                                 given->places.items[i]->node, ledger_known(self, BERTH_OBJECT_KIND_NODE));
    return 0;
}

int import_check(const ledger *self, const berth_submission *job, berth_error *err) {
    for (uint32_t i = 0; i < job->imported->pod_sets.count; i++)
        if (check_places(self, job->imported->pod_sets.items[i], err)) return -1;
    return 0;
}

/* A manifest names nodes but not their GPUs, so its pods get the first that are free. */
static void choose_devices(const ledger *self, const berth_job *job, const berth_assignment_list *pod_sets) {
    for (uint32_t i = 0; i < pod_sets->count; i++) {
        berth_assignment *given = pod_sets->items[i];
        berth_pod pod = berth_pod_of(self->state, berth_job_wants(job), berth_job_wants(job)->pod_sets.items[i], given,
                                     self->scratch);
        for (uint32_t k = 0; k < given->places.count; k++)
            given->places.items[k] =
                berth_trial_place(berth_find_node(self->state, given->places.items[k]->node), &pod, self->scratch);
    }
    berth_trial_undo(self->state, 0);
}

void import_admit(ledger *self, berth_job_id id, const berth_imported *standing) {
    const berth_job *job = berth_find_job(self->state, id);
    choose_devices(self, job, &standing->pod_sets);
    EMIT(self, job_admitted, .job = id, .attempt = 1, .queue = standing->queue, .pod_sets = standing->pod_sets,
         .since = standing->admitted);
    EMIT(self, job_started, .job = id, .attempt = 1, .since = standing->admitted);
    if (standing->stopping) ledger_evict(self, job, "Imported", NULL, "was evicted before it was imported");
}
