/* Plugins in child processes: starting them, noticing their end and starting them again, later each time. */
#include "base/source.h"
#include "host/serve/host.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_BACKOFF_MS = 50, LONGEST_BACKOFF_MS = 10000 };

/* A terminal's interrupt is for the host, which ends its children itself; if it is killed, they follow. */
static G_NORETURN void become(const char *const *argv) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    execv("/proc/self/exe", (char *const *)argv);
    _exit(127);
}

/* A full fork copies the host's page tables, and stops rounds meanwhile. posix_spawn cannot call prctl. */
static pid_t start_child(const char *const *argv) {
    pid_t child = vfork();        /* NOLINT(*-vfork,*insecureAPI.vfork) */
    if (child == 0) become(argv); /* NOLINT(*unix.Vfork) */
    return child;
}

int supervisor_spawn(const roster *self, member *plugin, berth_error *err) {
    const char *argv[] = {"berth", "plugin", "run", plugin->path, "--connect", self->address, NULL};
    if (access(plugin->path, R_OK)) return berth_fail(err, "cannot load %s: %s", plugin->path, g_strerror(errno));
    pid_t child = start_child(argv);
    if (child < 0) return berth_fail(err, "cannot start a process: %s", g_strerror(errno));
    plugin->pid = child;
    plugin->pidfd = pidfd_open(plugin->pid, 0);
    plugin->started = monotonic_now();
    plugin->absence = 0;
    plugin->restart_at = BERTH_NEVER;
    return 0;
}

static void forget_process(member *plugin) {
    if (plugin->pidfd >= 0) close(plugin->pidfd);
    plugin->pidfd = -1;
    plugin->pid = 0;
}

static void back_off(member *plugin) {
    berth_time now = monotonic_now();
    plugin->backoff = now - plugin->started > LONGEST_BACKOFF_MS ? 0 : plugin->backoff;
    plugin->backoff = CLAMP(2 * plugin->backoff, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS);
    plugin->restart_at = now + plugin->backoff;
}

int supervisor_tend(const roster *self, berth_error *err) {
    for (guint i = self->members->len; i-- > 0;) {
        member *plugin = self->members->pdata[i];
        if (plugin->retired && g_atomic_int_get(&plugin->thread_ended)) {
            g_ptr_array_remove_index(self->members, i);
            continue;
        }
        int status = 0;
        if (plugin->pid && waitpid(plugin->pid, &status, WNOHANG) == plugin->pid) {
            hub_drop_process(self->hub, plugin->pid);
            forget_process(plugin);
            if (plugin->retired) {
                g_ptr_array_remove_index(self->members, i);
                continue;
            }
            if (plugin->arriving) continue;
            back_off(plugin);
            berth_fail(err, "plugin \"%s\" ended with %s %d", plugin->setting.name,
                       WIFEXITED(status) ? "status" : "signal",
                       WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
            return source_blame(plugin->setting.source, err);
        }
        if (plugin->restart_at != BERTH_NEVER && plugin->restart_at <= monotonic_now() &&
            supervisor_spawn(self, plugin, err)) {
            back_off(plugin);
            return lineup_blame(&plugin->setting, err);
        }
    }
    return 0;
}

berth_time supervisor_deadline(const roster *self) {
    berth_time first = BERTH_NEVER;
    for (guint i = 0; i < self->members->len; i++) first = MIN(first, ((member *)self->members->pdata[i])->restart_at);
    return first;
}

void supervisor_end(member *plugin) {
    if (!plugin->pid) return;
    kill(plugin->pid, SIGTERM);
    if (poll(&(struct pollfd){.fd = plugin->pidfd, .events = POLLIN}, 1, SUPERVISOR_PATIENCE_MS) != 1)
        kill(plugin->pid, SIGKILL);
    waitpid(plugin->pid, NULL, 0);
    forget_process(plugin);
}
