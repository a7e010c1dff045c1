/* Starts shims and keeps in touch with them through their FIFOs. No shim is ever signalled, so a reused process id
 * can do no harm. */
#include "link.h"

#include "protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* An open descriptor or -1, for g_auto. */
typedef int descriptor;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(descriptor, close, -1)

/* Opens both ends at once, which neither blocks nor ever raises SIGPIPE. */
static int make_fifo(const char *path, berth_error *err) {
    int fd = mkfifo(path, 0600) == 0 || errno == EEXIST ? open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;
    return fd >= 0 ? fd : fail_for(errno, "create", path, err);
}

static int hold_in_memory(GVariant *plan, berth_error *err) {
    g_auto(descriptor) fd = memfd_create("berth-plan", MFD_CLOEXEC);
    gsize size = g_variant_get_size(plan);
    if (fd < 0 || write(fd, g_variant_get_data(plan), size) != (ssize_t)size)
        return fail_for(errno, "hand the command to", "its shim", err);
    return g_steal_fd(&fd);
}

/* Returns 0 or an errno. The attempt is an argument only so that `ps` shows it. */
static int spawn_detached(const char *program, attempt_id id, int plan, int alive, int stop, pid_t *child) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    bool prepared = posix_spawn_file_actions_adddup2(&files, plan, SHIM_PLAN_FD) == 0 &&
                    posix_spawn_file_actions_adddup2(&files, alive, SHIM_ALIVE_FD) == 0 &&
                    posix_spawn_file_actions_adddup2(&files, stop, SHIM_STOP_FD) == 0 &&
                    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0) == 0 &&
                    posix_spawn_file_actions_addclosefrom_np(&files, SHIM_STOP_FD + 1) == 0 &&
                    posix_spawn_file_actions_addchdir_np(&files, "/") == 0;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t process;
    posix_spawnattr_init(&process);
    posix_spawnattr_setsigmask(&process, &none);
    posix_spawnattr_setsigdefault(&process, &all);
    posix_spawnattr_setflags(&process, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    g_autofree char *label = g_strdup_printf("%" G_GINT64_FORMAT ".%" G_GINT64_FORMAT, id.job, id.number);
    char *argv[] = {"berth-shim", label, NULL};
    int cause = prepared ? posix_spawn(child, program, &files, &process, argv, environ) : ENOMEM;
    posix_spawnattr_destroy(&process);
    posix_spawn_file_actions_destroy(&files);
    return cause;
}

/* A new descriptor is the lowest that is free, so the highest stay free for others. */
bool shim_has_room(int any_descriptor) {
    enum { MOST_RESERVED = 1024 };
    struct rlimit files;
    g_auto(descriptor) lowest = fcntl(any_descriptor, F_DUPFD_CLOEXEC, 0);
    return lowest >= 0 && getrlimit(RLIMIT_NOFILE, &files) == 0 &&
           (rlim_t)lowest < files.rlim_cur - MIN(files.rlim_cur / 4, MOST_RESERVED);
}

int shim_spawn(const settings *config, attempt_id id, GVariant *plan, shim_link *link, berth_error *err) {
    g_autofree char *logs = log_directory(config, id.job);
    g_autofree char *alive_path = run_file(config, id, "alive");
    g_autofree char *stop_path = run_file(config, id, "stop");
    if (g_mkdir_with_parents(logs, 0700) < 0) return fail_for(errno, "create", logs, err);
    if (mkfifo(alive_path, 0600) < 0 && errno != EEXIST) return fail_for(errno, "create", alive_path, err);
    /* The one that stays open comes first, and so is the one that shim_has_room found. */
    g_auto(descriptor) watched = open(alive_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (watched < 0) return fail_for(errno, "open", alive_path, err);
    g_auto(descriptor) alive = make_fifo(alive_path, err);
    if (alive < 0) return -1;
    g_auto(descriptor) memory = hold_in_memory(plan, err);
    if (memory < 0) return -1;
    g_auto(descriptor) stop = make_fifo(stop_path, err);
    if (stop < 0) return -1;

    pid_t child = 0;
    int cause = spawn_detached(config->shim, id, memory, alive, stop, &child);
    if (cause) return fail_for(cause, "start", config->shim, err);
    *link = (shim_link){.alive = g_steal_fd(&watched), .child = child};
    return 0;
}

int shim_adopt(const settings *config, attempt_id id, shim_link *link, berth_error *err) {
    g_autofree char *path = run_file(config, id, "alive");
    *link = (shim_link){.alive = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    if (link->alive < 0) return errno == ENOENT ? 0 : berth_fail(err, "cannot open %s: %s", path, g_strerror(errno));
    if (!shim_lives(link)) shim_reap(link);
    return 0;
}

bool shim_lives(const shim_link *link) {
    char news = 0;
    ssize_t got = 0;
    while ((got = read(link->alive, &news, 1)) > 0) continue;
    return got < 0;
}

int shim_ask_to_stop(const settings *config, attempt_id id, berth_error *err) {
    g_autofree char *path = run_file(config, id, "stop");
    g_auto(descriptor) fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || (write(fd, "\n", 1) < 0 && errno != EAGAIN))
        return berth_fail(err, "cannot write to %s: %s", path, g_strerror(errno));
    return 0;
}

int shim_reap(shim_link *link) {
    int status = -1;
    close(link->alive);
    /* The shim lets go of the FIFO only by exiting, so this wait is for the last steps of that. */
    while (link->child && waitpid(link->child, &status, 0) < 0 && errno == EINTR) continue;
    *link = NO_SHIM;
    return status;
}
