/* A submit hook: every job must say which project pays for it. */
#include <berth/hooks.h>

static int require_project(berth_plugin *self, const char *user, berth_submission *job, berth_error *err) {
    const char *project = berth_label_of(&job->labels, "project");
    if (project && *project) return 0;
    const char *usual = berth_setting(self, "default", NULL);
    if (!usual || project) return berth_fail(err, "%s, please name a project: --label project=NAME", user);
    BERTH_PUSH(berth_scratch(self), job->labels, (berth_label){"project", usual});
    return 0;
}

BERTH_PLUGIN(.name = "require-project", .settings = BERTH_SETTINGS("default"),
             .hooks = BERTH_HOOKS(.submit = require_project));
