/* A hook that does what a job's label `mood` says. */
#include <berth/hooks.h>
#include <string.h>
#include <unistd.h>

static const char *mood(const berth_hook_job *job) { return berth_label_of(&job->labels, "mood"); }

static berth_selector *in_zone(berth_plugin *self, const char *zone) {
    if (!zone) return NULL;
    berth_selector *selector = berth_alloc(berth_scratch(self), sizeof *selector);
    berth_requirement *test = BERTH_ADD(berth_scratch(self), selector->requirements);
    *test = (berth_requirement){.key = "zone", .operator_ = BERTH_LABEL_OPERATOR_IN};
    BERTH_PUSH(berth_scratch(self), test->values, zone);
    return selector;
}

static int place(berth_plugin *self, const berth_hook_job *job, berth_ruling *ruling, berth_error *err) {
    if (!strcmp(mood(job), "crash")) _exit(1);
    if (!strcmp(mood(job), "fail")) return berth_fail(err, "not in the mood");
    if (!strcmp(mood(job), "refuse")) ruling->refusal = "never";
    ruling->node_filter = in_zone(self, berth_label_of(&job->labels, "needs"));
    ruling->node_preference = in_zone(self, berth_label_of(&job->labels, "likes"));
    return 0;
}

static int victim(berth_plugin *self, const berth_hook_job *job, berth_ruling *ruling, berth_error *err) {
    (void)self, (void)err;
    ruling->cost = !strcmp(mood(job), "dear");
    ruling->spared = !strcmp(mood(job), "spared");
    return 0;
}

BERTH_PLUGIN(.name = "moody", .hooks = BERTH_HOOKS(.label = "mood", .place = place, .victim = victim));
