/* Forks a child that keeps the host's descriptors while the file `linger` exists, as any does until its exec. */
#include <berth/plugin.h>

#include <poll.h>
#include <unistd.h>

static int start(berth_plugin *self, berth_error *err) {
    (void)self;
    const pid_t child = fork();
    if (child) return child < 0 ? berth_fail(err, "cannot fork") : 0;
    while (access("linger", F_OK) == 0) poll(NULL, 0, 20);
    _exit(0);
}

BERTH_PLUGIN(.name = "forker", .kind = BERTH_PLUGIN_KIND_ACTS, .start = start);
