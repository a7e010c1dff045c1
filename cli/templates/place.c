/* A place hook: a job labelled data=ZONE runs on nodes of that zone. */
#include <berth/hooks.h>

static int near_data(berth_plugin *self, const berth_hook_job *job, berth_ruling *ruling, berth_error *err) {
    (void)err;
    berth_arena *arena = berth_scratch(self);
    ruling->node_filter = berth_alloc(arena, sizeof *ruling->node_filter);
    berth_requirement *test = BERTH_ADD(arena, ruling->node_filter->requirements);
    *test = (berth_requirement){.key = "zone", .operator_ = BERTH_LABEL_OPERATOR_IN};
    BERTH_PUSH(arena, test->values, berth_label_of(&job->labels, "data"));
    return 0;
}

BERTH_PLUGIN(.name = "@NAME@", .hooks = BERTH_HOOKS(.label = "data", .place = near_data));
