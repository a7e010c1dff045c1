/* Starts each command as the leader of a new process group, and learns whether it could be executed. */
#include "spawn.h"

#include "../protocol.h"
#include "confine.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Where a child reports an obstacle. A successful exec closes it unwritten. */
enum { NEWS_FD = 3 };

typedef enum { STEP_PROCESS, STEP_LOG, STEP_CGROUP, STEP_USER, STEP_DIRECTORY, STEP_PROGRAM } step;

typedef struct {
    pod *member;
    step step;
    int cause;
} obstacle;

typedef struct {
    const char **argv;
    const char *directory;
} command;

/* Its argv is to be freed. */
static command command_of(const pod *self) {
    command wanted = {0};
    g_variant_get_child(self->set, 0, "^a&ay", &wanted.argv);
    g_variant_get_child(self->set, 2, "^&ay", &wanted.directory);
    return wanted;
}

static char **environment_of(const pod *self) {
    char **environment = NULL;
    g_variant_get_child(self->set, 1, "^aay", &environment);
    g_autofree const char **own = g_variant_get_bytestring_array(self->variables, NULL);
    for (const char **entry = own; *entry; entry++) {
        g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);
        environment = g_environ_setenv(environment, parts[0], parts[1], TRUE);
    }
    g_autofree char *index = g_strdup_printf("%" G_GINT64_FORMAT, self->index);
    return g_environ_setenv(environment, "JOB_COMPLETION_INDEX", index, TRUE);
}

/* The pipe of its output becomes the user's, so that /dev/stdout works. */
static bool assume_user(const pod_terms *terms) {
    if (terms->uid == geteuid()) return true;
    const struct passwd *account = getpwnam(terms->user);
    errno = ENOENT;
    if (!account || account->pw_uid != terms->uid) return false;
    const gid_t group = account->pw_gid;
    return initgroups(terms->user, group) == 0 && fchown(STDOUT_FILENO, terms->uid, group) == 0 && setgid(group) == 0 &&
           setuid(terms->uid) == 0;
}

/* No hard limit is raised, so a submitter gets nothing that the host does not have. */
static bool assume_limits(const pod_terms *terms) {
    if (terms->umask >= 0) umask((mode_t)terms->umask);
    for (gsize i = 0; terms->limits && i < g_variant_n_children(terms->limits); i++) {
        int resource = 0;
        guint64 soft = 0;
        struct rlimit limit;
        g_variant_get_child(terms->limits, i, "(it)", &resource, &soft);
        if (getrlimit(resource, &limit) < 0) return false;
        limit.rlim_cur = MIN(soft, limit.rlim_max);
        if (setrlimit(resource, &limit) < 0) return false;
    }
    return true;
}

/* Runs in the child, whose standard input is the gate. Returns only on failure, with errno set. */
static step become(const pod *self, pid_t shim) {
    if (setpgid(0, 0) < 0) return STEP_PROCESS;
    if (read(STDIN_FILENO, &(char){0}, 1) < 0 || close(STDIN_FILENO) < 0 || open("/dev/null", O_RDONLY) < 0)
        return STEP_PROCESS;
    if (!confine_enter(self)) return STEP_CGROUP;
    if (!assume_user(self->shared)) return STEP_USER;
    /* Without its shim nobody would record the pod's exit, and its work would be done twice. A change of user would
     * undo this, so it comes after. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != shim) return STEP_PROCESS;
    const command wanted = command_of(self);
    if (chdir(wanted.directory) < 0) return STEP_DIRECTORY;
    environ = environment_of(self); /* execvp searches this PATH */
    sigset_t none;
    sigemptyset(&none);
    if (!assume_limits(self->shared) || sigprocmask(SIG_SETMASK, &none, NULL) < 0) return STEP_PROCESS;
    execvp(wanted.argv[0], (char *const *)wanted.argv);
    return STEP_PROGRAM;
}

static _Noreturn void run_child(pod *self, pid_t shim, int gate, int news) {
    if (dup2(gate, STDIN_FILENO) < 0 || dup2(self->to_log, STDOUT_FILENO) < 0 ||
        dup2(self->to_log, STDERR_FILENO) < 0 || dup3(news, NEWS_FD, O_CLOEXEC) < 0)
        _exit(126);
    closefrom(NEWS_FD + 1);
    obstacle met = {.member = self, .step = become(self, shim)};
    met.cause = errno;
    _exit(write(NEWS_FD, &met, sizeof met) < 0 ? 126 : 127);
}

static char *describe(obstacle met) {
    const pod *self = met.member;
    const char *cause = g_strerror(met.cause);
    const command wanted = command_of(self);
    g_autofree const char **argv = wanted.argv;
    switch (met.step) {
    case STEP_LOG: return g_strdup_printf("cannot write the log %s: %s", berth_output_path(self->log), cause);
    case STEP_CGROUP: return g_strdup_printf("cannot set up the cgroup %s: %s", self->cgroup, cause);
    case STEP_USER:
        return g_strdup_printf("cannot run as user \"%s\" (uid %u): %s", self->shared->user, self->shared->uid,
                               met.cause == ENOENT ? "this machine has no such account" : cause);
    case STEP_DIRECTORY: return g_strdup_printf("cannot enter the directory \"%.300s\": %s", wanted.directory, cause);
    case STEP_PROGRAM: return g_strdup_printf("cannot run \"%.300s\": %s", argv[0], cause);
    default: return g_strdup_printf("cannot create a process: %s", cause);
    }
}

/* The shim's descriptors are its own, so no wait would bring it more. A lasting obstacle counts before one that may
 * pass. */
static void note(spawn_failure *failure, obstacle met) {
    if (failure->cause && !failure->shortage) return;
    g_free(failure->cause);
    *failure = (spawn_failure){describe(met), is_shortage(met.cause) && met.cause != EMFILE ? met.cause : 0};
}

/* The shim keeps only the reading end, so that a pod costs it one descriptor. */
static bool reopen_pipe(pod *self) {
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", self->from_pod);
    self->to_log = open(path, O_WRONLY | O_CLOEXEC);
    return self->to_log >= 0;
}

/* What a pod keeps from one index to the next. Returns false having set the obstacle's step, and errno. */
static bool prepare(pod *self, obstacle *met) {
    int ends[2];
    if (self->from_pod >= 0) return reopen_pipe(self);
    if (pipe2(ends, O_CLOEXEC) < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0) return false;
    self->from_pod = ends[0];
    self->to_log = ends[1];
    if (!berth_output_begin(self->log) && !is_shortage(errno))
        met->step = STEP_LOG;
    else if (!confine_prepare(self))
        met->step = STEP_CGROUP;
    return met->step == STEP_PROCESS;
}

static void fork_all(const GPtrArray *pods, int gate, int news, spawn_failure *failure) {
    for (guint i = 0; i < pods->len && !failure->cause; i++) {
        pod *member = pods->pdata[i];
        obstacle met = {.member = member, .step = STEP_PROCESS};
        const pid_t shim = getpid(), child = prepare(member, &met) ? fork() : -1;
        if (child == 0) run_child(member, shim, gate, news);
        met.cause = errno;
        member->leader = MAX(child, 0);
        if (child < 0) note(failure, met);
        if (member->to_log >= 0) close(g_steal_fd(&member->to_log));
    }
}

static void reap(pod *member) {
    waitpid(member->leader, NULL, 0);
    member->leader = 0;
}

spawn_failure spawn_pods(const GPtrArray *pods) {
    spawn_failure failure = {0};
    int gate[2] = {-1, -1}, news[2] = {-1, -1};
    if (pipe2(gate, O_CLOEXEC) < 0 || pipe2(news, O_CLOEXEC) < 0)
        note(&failure, (obstacle){pods->pdata[0], STEP_PROCESS, errno});
    fork_all(pods, gate[0], news[1], &failure);
    for (guint i = 0; failure.cause && i < pods->len; i++) {
        pod *member = pods->pdata[i];
        if (member->leader && kill(member->leader, SIGKILL) == 0) reap(member);
    }
    const int done[] = {gate[0], gate[1], news[1]};
    for (size_t i = 0; i < G_N_ELEMENTS(done); i++)
        if (done[i] >= 0) close(done[i]);
    if (news[0] < 0) return failure;
    for (obstacle met; read(news[0], &met, sizeof met) == sizeof met;) {
        if (met.member->leader) reap(met.member);
        note(&failure, met);
    }
    close(news[0]);
    return failure;
}
