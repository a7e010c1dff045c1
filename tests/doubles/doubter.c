/* Once a job starts, asks the host twice. At each reply it logs whether the first job is there, and removes it. */
#include <berth/plugin.h>

static void on_status(berth_plugin *self, const void *reply, const berth_error *refusal, void *context) {
    (void)reply;
    (void)context;
    berth_job *job = berth_next_job(berth_replica(self), NULL);
    if (refusal) return;
    berth_log(self, "the job is %s", berth_trial_is_removed(job) ? "gone" : "there");
    berth_trial_remove(job);
}

static int on_started(berth_plugin *self, const berth_event_job_started *event, berth_error *err) {
    (void)event;
    (void)err;
    for (int i = 0; i < 2; i++)
        berth_request(self, BERTH_REQUEST_HOST_STATUS, &(berth_request_host_status){0}, on_status, NULL);
    return 0;
}

BERTH_PLUGIN(.name = "doubter", .kind = BERTH_PLUGIN_KIND_ACTS,
             .handlers = BERTH_HANDLERS(BERTH_ON(event_job_started, on_started)));
