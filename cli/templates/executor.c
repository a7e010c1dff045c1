/* An executor whose jobs succeed as soon as they have started. It compares each job with the world and reports the
 * difference, so hearing of a job twice does no harm. */
#include <berth/plugin.h>

static void report(berth_plugin *self, const berth_job *job, berth_outcome outcome) {
    berth_report_attempt(
        self, &(berth_report){.job = berth_job_number(job), .attempt = berth_job_attempt(job), .outcome = outcome});
}

/* Start, watch and stop the real work here. */
static int reconcile(berth_plugin *self, const berth_job *job, berth_error *err) {
    (void)err;
    if (berth_job_may_start(job)) report(self, job, BERTH_OUTCOME_STARTED);
    if (berth_job_status(job) == BERTH_JOB_STATE_RUNNING) report(self, job, BERTH_OUTCOME_SUCCEEDED);
    if (berth_job_status(job) == BERTH_JOB_STATE_STOPPING) report(self, job, BERTH_OUTCOME_STOPPED);
    return 0;
}

static int synced(berth_plugin *self, berth_error *err) {
    for (const berth_job *job = NULL; (job = berth_next_job(berth_replica(self), job));)
        if (berth_executes(self, job) && reconcile(self, job, err)) return -1;
    return 0;
}

BERTH_PLUGIN(.name = "@NAME@", .kind = BERTH_PLUGIN_KIND_EXECUTES, .admitted_only = true, .synced = synced,
             .job_changed = reconcile);
