/* Publishes each job that ends under a topic of its own, and logs what it hears under others. */
#include <berth/plugin.h>

static int on_finished(berth_plugin *self, const berth_event_job_finished *event, berth_error *err) {
    (void)err;
    berth_label name = {"job", berth_job_name(berth_find_job(berth_replica(self), event->job))};
    berth_notify(self, berth_setting(self, "topic", "ext.lab.ended"), &(berth_labels){&name, 1, 0});
    return 0;
}

static int on_notice(berth_plugin *self, const berth_notice *notice, berth_error *err) {
    (void)err;
    berth_log(self, "heard %s from %s: %s", notice->topic, notice->from, berth_label_of(&notice->fields, "text"));
    return 0;
}

BERTH_PLUGIN(.name = "herald", .kind = BERTH_PLUGIN_KIND_ACTS, .settings = BERTH_SETTINGS("topic"),
             .notices = BERTH_NOTICES("ext.lab.hello"),
             .handlers = BERTH_HANDLERS(BERTH_ON(event_job_finished, on_finished), BERTH_ON(notice, on_notice)));
