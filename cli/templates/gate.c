/* A gate: a job labelled embargo=1h does not start until an hour after its submission. */
#include <berth/hooks.h>

static int hold(berth_plugin *self, const berth_hook_job *job, berth_ruling *ruling, berth_error *err) {
    (void)self;
    berth_time span = 0;
    if (berth_duration_parse(berth_label_of(&job->labels, "embargo"), &span, err)) return -1;
    if (job->now >= berth_add(job->queued, span)) return 0;
    ruling->gate = "it is under embargo";
    ruling->again = berth_add(job->queued, span);
    return 0;
}

BERTH_PLUGIN(.name = "@NAME@", .hooks = BERTH_HOOKS(.label = "embargo", .gate = hold));
