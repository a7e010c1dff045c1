/* Logs each job that is submitted, with its spec as the state has it. It decides, so it also runs in a simulation. */
#include <berth/plugin.h>
#include <berth/query.h>

static int on_submitted(berth_plugin *self, const berth_event_job_submitted *event, berth_error *err) {
    (void)err;
    const berth_job_spec *spec = berth_job_wants(berth_find_job(berth_replica(self), event->job));
    const berth_event_job_submitted shown = {.job = event->job, .name = "", .user = "", .spec = (berth_job_spec *)spec};
    berth_log(self, "%s", berth_json(berth_scratch(self), BERTH_EVENT_JOB_SUBMITTED, &shown));
    return 0;
}

BERTH_PLUGIN(.name = "reciter", .kind = BERTH_PLUGIN_KIND_DECIDES,
             .handlers = BERTH_HANDLERS(BERTH_ON(event_job_submitted, on_submitted)));
