/* Plugins in child processes: starting them, noticing their end and starting them again, later each time. */
#include "host/plugins/hosted.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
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

static void forget_process(hosted *plugin) {
    close(plugin->pidfd);
    plugin->pidfd = -1;
    plugin->pid = 0;
}

static void back_off(hosted *plugin) {
    berth_time now = monotonic_now();
    plugin->backoff = now - plugin->started > LONGEST_BACKOFF_MS ? 0 : plugin->backoff;
    plugin->backoff = CLAMP(2 * plugin->backoff, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS);
    plugin->restart_at = now + plugin->backoff;
}

static void complain(const hosted *plugin, const berth_error *err) {
    const plugins_setup *setup = &plugin->owner->setup;
    if ((*setup->started || plugin->is_restored) && !setup->clock)
        log_at(BERTH_LOG_ERROR, "berth", "%s; it will be started again", err->message);
    else if (!*setup->failure->code)
        *setup->failure = *err;
}

static void reap(hosted *plugin) {
    int status = 0;
    if (waitpid(plugin->pid, &status, WNOHANG) != plugin->pid) return;
    hub_drop_process(plugin->owner->hub, plugin->pid,
                     WIFEXITED(status) ? "its process has ended" : "its process was killed or has crashed");
    forget_process(plugin);
    if (plugin->retired) {
        g_ptr_array_remove(plugin->owner->hosted, plugin);
    } else if (!plugin->arriving) {
        berth_error err;
        back_off(plugin);
        berth_fail(&err, "plugin \"%s\" ended with %s %d", plugin->setting.name,
                   WIFEXITED(status) ? "status" : "signal", WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
        source_blame(plugin->setting.source, &err);
        complain(plugin, &err);
    }
}

static void tend(void *data) {
    hosted *plugin = data;
    if (plugin->pid)
        reap(plugin);
    else
        supervisor_keep(plugin);
}

static int process_fd(void *plugin) { return ((hosted *)plugin)->pidfd; }

static berth_time patience(void *plugin) { return loop_until(((hosted *)plugin)->restart_at); }

static void watch(hosted *plugin) {
    static const loop_task task = {process_fd, patience, tend};
    if (!plugin->source) plugin->source = loop_add(plugin->owner->hub->loop, &task, plugin);
}

void supervisor_keep(hosted *plugin) {
    berth_error err;
    if (supervisor_spawn(plugin, &err) == 0) return;
    plugin->started = monotonic_now();
    back_off(plugin);
    selection_blame(&plugin->setting, &err);
    complain(plugin, &err);
    watch(plugin);
}

int supervisor_spawn(hosted *plugin, berth_error *err) {
    const char *argv[] = {"berth", "plugin", "run", plugin->path, "--connect", plugin->owner->address, NULL};
    if (access(plugin->path, R_OK)) return berth_fail(err, "cannot load %s: %s", plugin->path, g_strerror(errno));
    const pid_t child = start_child(argv);
    if (child < 0) return berth_fail(err, "cannot start a process: %s", g_strerror(errno));
    if ((plugin->pidfd = pidfd_open(child, 0)) < 0) {
        berth_fail(err, "cannot watch a process: %s", g_strerror(errno));
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        return -1;
    }
    if (plugin->part == PEER_SHADOWS) setpriority(PRIO_PROCESS, (id_t)child, PRIO_MAX - 1);
    plugin->pid = child;
    plugin->started = monotonic_now();
    plugin->absence = 0;
    plugin->restart_at = BERTH_NEVER;
    watch(plugin);
    return 0;
}

void supervisor_end(hosted *plugin) {
    loop_remove(plugin->source);
    if (!plugin->pid) return;
    kill(plugin->pid, SIGTERM);
    if (poll(&(struct pollfd){.fd = plugin->pidfd, .events = POLLIN}, 1, SUPERVISOR_PATIENCE_MS) != 1)
        kill(plugin->pid, SIGKILL);
    waitpid(plugin->pid, NULL, 0);
    forget_process(plugin);
}
