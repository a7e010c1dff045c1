/* An order hook: a job labelled deadline=2h is due two hours after its submission, and the earliest due goes first. */
#include <berth/hooks.h>

static int by_deadline(berth_plugin *self, const berth_hook_job *job, berth_ruling *ruling, berth_error *err) {
    (void)self;
    berth_time span = 0;
    if (berth_duration_parse(berth_label_of(&job->labels, "deadline"), &span, err)) return -1;
    /* A job without the label has the order 0, so these stay below that. */
    ruling->order = berth_add(job->queued, span) - INT64_MAX;
    return 0;
}

BERTH_PLUGIN(.name = "earliest-deadline", .hooks = BERTH_HOOKS(.label = "deadline", .order = by_deadline));
