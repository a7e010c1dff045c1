/* Acts all the time, and writes each start, deed and stop to the file that all officers share. */
#include <berth/plugin.h>
#include <stdio.h>
#include <unistd.h>

enum { DEED_EVERY_MS = 10 };

static int note(const berth_plugin *self, const char *what, berth_error *err) {
    const char *path = berth_setting(self, "diary", "diary");
    FILE *diary = fopen(path, "ae");
    if (!diary) return berth_fail(err, "cannot open %s", path);
    int written = fprintf(diary, "%s %d %s\n", what, (int)getpid(), berth_setting(self, "motto", "-"));
    return fclose(diary) || written < 0 ? berth_fail(err, "cannot write %s", path) : 0;
}

static int start(berth_plugin *self, berth_error *err) { return note(self, "start", err); }

static void stop(berth_plugin *self) {
    berth_error err;
    if (note(self, "stop", &err)) berth_log(self, "%s", err.message);
}

static int act(berth_plugin *self, berth_error *err) {
    berth_wake_at(self, berth_now(self) + DEED_EVERY_MS);
    return note(self, "deed", err);
}

BERTH_PLUGIN(.name = "officer", .kind = BERTH_PLUGIN_KIND_ACTS, .settings = BERTH_SETTINGS("diary", "motto"),
             .start = start, .stop = stop, .synced = act, .wake = act);
