/* A flavor hook: a job that saves its work tries flavors with the label `spot` first. */
#include <berth/hooks.h>

static int rate(berth_plugin *self, const berth_hook_job *job, const berth_flavor *flavor, int64_t *score,
                berth_error *err) {
    (void)self, (void)err;
    if (job->spec->checkpoints && berth_label_of(&flavor->labels, "spot")) *score = 1;
    return 0;
}

BERTH_PLUGIN(.name = "@NAME@", .hooks = BERTH_HOOKS(.flavor = rate));
