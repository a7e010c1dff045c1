/* Logs each job that changes or ends, and each snapshot that it loads. */
#include <berth/plugin.h>

static int on_finished(berth_plugin *self, const berth_event_job_finished *event, berth_error *err) {
    (void)err;
    const berth_job *job = berth_find_job(berth_replica(self), event->job);
    berth_log(self, "%s %s", berth_setting(self, "prefix", "ended:"), berth_job_name(job));
    return 0;
}

static int job_changed(berth_plugin *self, const berth_job *job, berth_error *err) {
    (void)err;
    const char *now = berth_job_has_ended(job) ? "over" : berth_job_holds_quota(job) ? "in" : "out";
    berth_log(self, "%s is %s", berth_job_name(job), now);
    return 0;
}

static int synced(berth_plugin *self, berth_error *err) {
    (void)err;
    berth_log(self, "in step");
    return 0;
}

BERTH_PLUGIN(.name = "audit", .kind = BERTH_PLUGIN_KIND_ACTS, .settings = BERTH_SETTINGS("prefix"), .synced = synced,
             .job_changed = job_changed, .handlers = BERTH_HANDLERS(BERTH_ON(event_job_finished, on_finished)));
