/* Splits twelve names with its replicas, and writes each start, with those that it holds, and each stop to one file. */
#include <berth/plugin.h>
#include <stdio.h>
#include <unistd.h>

static int note(const char *what, const char *names, berth_error *err) {
    FILE *diary = fopen("diary", "ae");
    if (!diary) return berth_fail(err, "cannot open the diary");
    int written = fprintf(diary, "%s %d%s\n", what, (int)getpid(), names);
    return fclose(diary) || written < 0 ? berth_fail(err, "cannot write the diary") : 0;
}

static int start(berth_plugin *self, berth_error *err) {
    const char *names = "";
    for (char name[] = "a"; *name < 'm'; ++*name)
        if (berth_holds(self, name)) names = berth_format(berth_scratch(self), "%s %s", names, name);
    return note("start", names, err);
}

static void stop(berth_plugin *self) {
    berth_error err;
    if (note("stop", "", &err)) berth_log(self, "%s", err.message);
}

BERTH_PLUGIN(.name = "steward", .kind = BERTH_PLUGIN_KIND_ACTS, .splits = true, .start = start, .stop = stop);
