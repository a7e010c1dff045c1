/* A gate: a job labelled licence=NAME starts once the licence server has made the file JOB.NAME in the folder that the
 * setting `grants` names. It waits for the real world, so as a plugin that acts it is left out of plans. */
#include <berth/hooks.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static int await_grant(berth_plugin *self, const berth_hook_job *job, berth_ruling *ruling, berth_error *err) {
    const char *licence = berth_label_of(&job->labels, "licence"), *folder = berth_setting(self, "grants", "grants");
    berth_time every = 0;
    if (berth_setting_duration(self, "every", "10s", &every, err)) return -1;
    if (strchr(licence, '/')) {
        ruling->refusal = "no licence has a slash in its name";
    } else if (access(berth_format(berth_scratch(self), "%s/%" PRId64 ".%s", folder, job->job, licence), F_OK)) {
        ruling->gate = berth_format(berth_scratch(self), "no licence for %s is granted yet", licence);
        ruling->again = job->now + every;
    }
    return 0;
}

BERTH_PLUGIN(.name = "wait-for-licence", .kind = BERTH_PLUGIN_KIND_ACTS, .settings = BERTH_SETTINGS("grants", "every"),
             .hooks = BERTH_HOOKS(.label = "licence", .gate = await_grant));
