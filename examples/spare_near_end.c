/* A victim hook: a job is not evicted in the last part of its time limit, which the setting `last` gives. */
#include <berth/hooks.h>

static int spare(berth_plugin *self, const berth_hook_job *job, berth_ruling *ruling, berth_error *err) {
    berth_time last = 0;
    if (berth_setting_duration(self, "last", "10m", &last, err)) return -1;
    if (!job->started || !job->spec->time_limit) return 0;
    const berth_time from = berth_add(job->started, job->spec->time_limit) - last;
    ruling->spared = job->now >= from;
    if (!ruling->spared) ruling->again = from;
    return 0;
}

BERTH_PLUGIN(.name = "spare-near-end", .settings = BERTH_SETTINGS("last"), .hooks = BERTH_HOOKS(.victim = spare));
