/* An order hook: within a queue and a priority, the shortest time limit goes first. */
#include <berth/hooks.h>

static int rank(berth_plugin *self, const berth_hook_job *job, berth_ruling *ruling, berth_error *err) {
    (void)self, (void)err;
    ruling->order = job->spec->time_limit ? job->spec->time_limit : INT64_MAX;
    return 0;
}

BERTH_PLUGIN(.name = "@NAME@", .hooks = BERTH_HOOKS(.order = rank));
