/* Of the kind that decides, but serves no stage. It logs the state that each callback sees, and then tries out the
 * removal of the job, which must not outlast the callback. */
#include <berth/plugin.h>

static int count_jobs(const berth_plugin *self) {
    int count = 0;
    for (const berth_job *job = NULL; (job = berth_next_job(berth_replica(self), job));) count++;
    return count;
}

static int start(berth_plugin *self, berth_error *err) {
    (void)err;
    berth_log(self, "starts with %d", count_jobs(self));
    return 0;
}

static int synced(berth_plugin *self, berth_error *err) {
    (void)err;
    berth_log(self, "synced with %d", count_jobs(self));
    return 0;
}

static int on_submitted(berth_plugin *self, const berth_event_job_submitted *event, berth_error *err) {
    (void)err;
    berth_log(self, "job %d of %d", (int)event->job, count_jobs(self));
    return 0;
}

static int job_changed(berth_plugin *self, const berth_job *job, berth_error *err) {
    (void)err;
    berth_log(self, "%d is %s%s", (int)berth_job_number(job), berth_job_state_name(berth_job_status(job)),
              berth_trial_is_removed(job) ? " and removed" : "");
    berth_trial_remove(berth_find_job(berth_replica(self), berth_job_number(job)));
    return 0;
}

BERTH_PLUGIN(.name = "onlooker", .kind = BERTH_PLUGIN_KIND_DECIDES, .start = start, .synced = synced,
             .job_changed = job_changed, .handlers = BERTH_HANDLERS(BERTH_ON(event_job_submitted, on_submitted)));
