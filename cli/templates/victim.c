/* A victim hook: a job with the label `precious` is never evicted for another. */
#include <berth/hooks.h>

static int spare(berth_plugin *self, const berth_hook_job *job, berth_ruling *ruling, berth_error *err) {
    (void)self, (void)job, (void)err;
    ruling->spared = true;
    return 0;
}

BERTH_PLUGIN(.name = "@NAME@", .hooks = BERTH_HOOKS(.label = "precious", .victim = spare));
