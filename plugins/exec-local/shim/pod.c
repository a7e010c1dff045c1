/* Starts a pod's command as the leader of a new process group, and learns whether it could be executed. */
#include "pod.h"

#include "../protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    const char **argv;
    char **environment;
    const char *directory;
} command;

typedef enum { STEP_PROCESS, STEP_LOG, STEP_USER, STEP_DIRECTORY, STEP_PROGRAM } step;

typedef struct {
    step step;
    int cause;
} obstacle;

static void pod_free(void *data) {
    pod *self = data;
    g_variant_unref(self->set);
    g_variant_unref(self->variables);
    g_free(self->log);
    g_free(self->user);
    g_free(self);
}

GPtrArray *pods_from_plan(GVariant *plan) {
    const char *logs = "", *user = "";
    guint32 uid = G_MAXUINT32;
    gint64 attempt = 0;
    guint64 open_files = 0;
    g_variant_lookup(plan, "logs", "^&ay", &logs);
    g_variant_lookup(plan, "user", "&s", &user);
    g_variant_lookup(plan, "uid", "u", &uid);
    g_variant_lookup(plan, "attempt", "x", &attempt);
    g_variant_lookup(plan, "open-files", "t", &open_files);
    g_autoptr(GVariant) sets = g_variant_lookup_value(plan, "pod-sets", G_VARIANT_TYPE("a" PLAN_POD_SET));

    GPtrArray *pods = g_ptr_array_new_with_free_func(pod_free);
    for (gsize s = 0; sets && s < g_variant_n_children(sets); s++) {
        g_autoptr(GVariant) set = g_variant_get_child_value(sets, s);
        g_autoptr(GVariant) members = NULL;
        gint64 completions = 0;
        g_variant_get(set, "(@aay@aay@ayx@aaay)", NULL, NULL, NULL, &completions, &members);
        gsize count = g_variant_n_children(members);
        for (gsize i = 0; i < count; i++) {
            pod *next = g_new(pod, 1);
            *next = (pod){.set = g_variant_ref(set),
                          .variables = g_variant_get_child_value(members, i),
                          .log = g_strdup_printf("%s/%" G_GINT64_FORMAT ".%u.log", logs, attempt, pods->len),
                          .user = g_strdup(user),
                          .uid = uid,
                          .open_files = open_files,
                          .rank = pods->len,
                          .index = (gint64)i,
                          .stride = (gint64)count,
                          .completions = completions};
            g_ptr_array_add(pods, next);
        }
    }
    return pods;
}

static char **add_own_variables(const pod *self, char **environment) {
    g_autofree const char **own = g_variant_get_bytestring_array(self->variables, NULL);
    for (const char **entry = own; *entry; entry++) {
        g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);
        environment = g_environ_setenv(environment, parts[0], parts[1], TRUE);
    }
    g_autofree char *index = g_strdup_printf("%" G_GINT64_FORMAT, self->index);
    return g_environ_setenv(environment, "JOB_COMPLETION_INDEX", index, TRUE);
}

static bool redirect(int target, const char *path, int flags) {
    int fd = open(path, flags | O_CLOEXEC, 0666);
    return fd >= 0 && dup2(fd, target) >= 0;
}

/* The log is open by now, in a directory that the user cannot reach. It becomes theirs so that /dev/stdout works. */
static bool assume_user(const pod *self) {
    if (self->uid == geteuid()) return true;
    const struct passwd *account = getpwnam(self->user);
    errno = ENOENT;
    if (!account || account->pw_uid != self->uid) return false;
    const gid_t group = account->pw_gid;
    return initgroups(self->user, group) == 0 && fchown(STDOUT_FILENO, self->uid, group) == 0 && setgid(group) == 0 &&
           setuid(self->uid) == 0;
}

/* Runs in the child. Returns only on failure, with errno set. */
static step become(const pod *self, const command *wanted, pid_t shim) {
    sigset_t none;
    sigemptyset(&none);
    struct rlimit files;
    if (setpgid(0, 0) < 0 || getrlimit(RLIMIT_NOFILE, &files) < 0) return STEP_PROCESS;

    if (!redirect(STDIN_FILENO, "/dev/null", O_RDONLY)) return STEP_PROCESS;
    if (!redirect(STDOUT_FILENO, self->log, O_WRONLY | O_CREAT | O_APPEND)) return STEP_LOG;
    if (dup2(STDOUT_FILENO, STDERR_FILENO) < 0) return STEP_LOG;
    if (!assume_user(self)) return STEP_USER;
    /* Without its shim nobody would record the pod's exit, and its work would be done twice. A change of user would
     * undo this, so it comes after. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != shim) return STEP_PROCESS;
    if (chdir(wanted->directory) < 0) return STEP_DIRECTORY;
    files.rlim_cur = MIN(self->open_files, files.rlim_max);
    if (setrlimit(RLIMIT_NOFILE, &files) < 0 || sigprocmask(SIG_SETMASK, &none, NULL) < 0) return STEP_PROCESS;
    environ = wanted->environment; /* execvp searches this PATH */
    execvp(wanted->argv[0], (char *const *)wanted->argv);
    return STEP_PROGRAM;
}

static char *describe(const pod *self, const command *wanted, obstacle met) {
    const char *cause = g_strerror(met.cause);
    switch (met.step) {
    case STEP_LOG: return g_strdup_printf("cannot write the log %s: %s", self->log, cause);
    case STEP_USER:
        return g_strdup_printf("cannot run as user \"%s\" (uid %u): %s", self->user, self->uid,
                               met.cause == ENOENT ? "this machine has no such account" : cause);
    case STEP_DIRECTORY: return g_strdup_printf("cannot enter the directory \"%.300s\": %s", wanted->directory, cause);
    case STEP_PROGRAM: return g_strdup_printf("cannot run \"%.300s\": %s", wanted->argv[0], cause);
    default: return g_strdup_printf("cannot create a process: %s", cause);
    }
}

static char *spawn(pod *self, const command *wanted) {
    obstacle met = {.step = STEP_PROCESS};
    int news[2]; /* closed unwritten by a successful exec */
    if (pipe2(news, O_CLOEXEC) < 0) return describe(self, wanted, (obstacle){STEP_PROCESS, errno});
    pid_t shim = getpid(), child = fork();
    if (child == 0) {
        met.step = become(self, wanted, shim);
        met.cause = errno;
        _exit(write(news[1], &met, sizeof met) < 0 ? 126 : 127);
    }
    met.cause = errno;
    close(news[1]);
    bool running = child > 0 && read(news[0], &met, sizeof met) == 0;
    close(news[0]);
    if (running) {
        self->leader = child;
        return NULL;
    }
    if (child > 0) waitpid(child, NULL, 0);
    return describe(self, wanted, met);
}

char *pod_start(pod *self) {
    command wanted = {0};
    g_variant_get(self->set, "(^a&ay^aay^&ayx@aaay)", &wanted.argv, &wanted.environment, &wanted.directory, NULL, NULL);
    wanted.environment = add_own_variables(self, wanted.environment);
    char *failure = spawn(self, &wanted);
    g_free(wanted.argv);
    g_strfreev(wanted.environment);
    return failure;
}

bool pod_advance(pod *self) {
    if (self->completions - self->index <= self->stride) return false;
    self->index += self->stride;
    return true;
}

void pod_signal(const pod *self, int number) {
    if (!self->leader) return;
    kill(-self->leader, number);
    if (getpgid(self->leader) != self->leader) kill(self->leader, number);
}
