/* A submit hook: refuses a job without a time limit. It could change the job instead. */
#include <berth/hooks.h>

static int review(berth_plugin *self, const char *user, berth_submission *job, berth_error *err) {
    (void)self;
    return job->spec->time_limit ? 0 : berth_fail(err, "%s, please give a --time-limit", user);
}

BERTH_PLUGIN(.name = "@NAME@", .hooks = BERTH_HOOKS(.submit = review));
