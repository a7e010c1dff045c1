/* Hooks: small policies that compose with the stages and with each other. docs/plugins/hooks.md has the rules.
 *
 *     static int by_size(berth_plugin *self, const berth_hook_job *job, berth_ruling *ruling, berth_error *err) { ... }
 *
 *     BERTH_PLUGIN(.name = "small-first", .hooks = BERTH_HOOKS(.order = by_size));
 *
 * What a hook is given lasts until it returns. What it answers must last until the runtime has sent it, as text from
 * the question, literals and whatever is in berth_scratch do. */
#ifndef BERTH_HOOKS_H
#define BERTH_HOOKS_H

#include <berth/plugin.h>

/* Fills in its fields of the ruling, and may set `again` or `refusal`. A failure concerns this job alone. */
typedef int berth_rule_fn(berth_plugin *self, const berth_hook_job *job, berth_ruling *ruling, berth_error *err);

struct berth_hooks {
    /* If set, the plugin is asked only about the jobs that have a label of this name. */
    const char *label;
    /* May change the submission. A failure refuses it, and the user reads the message. */
    int (*submit)(berth_plugin *self, const char *user, berth_submission *job, berth_error *err);
    /* For a waiting job: `order`. */
    berth_rule_fn *order;
    /* For a waiting job and each flavor: a score that is not negative. The highest is tried first. */
    int (*flavor)(berth_plugin *self, const berth_hook_job *job, const berth_flavor *flavor, int64_t *score,
                  berth_error *err);
    /* For a waiting job: `node_filter` and `node_preference`. */
    berth_rule_fn *place;
    /* For a node, whatever the job: `closed` and `score`. A failure closes it. */
    int (*node)(berth_plugin *self, const berth_node_spec *node, berth_node_ruling *ruling, berth_error *err);
    /* For an admitted job, and again once it runs: `spared` and `cost`. */
    berth_rule_fn *victim;
    /* For an admitted job that has not started: `gate`. */
    berth_rule_fn *gate;
    void *reserved[8];
};

/* The value of a descriptor's `hooks`, from designated initializers. */
#define BERTH_HOOKS(...) (&(const berth_hooks){__VA_ARGS__})

#endif
