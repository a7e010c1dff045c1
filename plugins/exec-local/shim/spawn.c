/* Starts each command as the leader of a new process group, and learns whether it could be executed. */
#include "spawn.h"

#include "../protocol.h"
#include "confine.h"
#include "identity.h"
#include "redirect.h"
#include "script.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Where a child reports an obstacle. A successful exec closes it unwritten. */
enum { NEWS_FD = 3 };

typedef enum { STEP_PROCESS, STEP_LOG, STEP_CGROUP, STEP_USER, STEP_DIRECTORY, STEP_OUTPUT, STEP_PROGRAM } step;

typedef struct {
    pod *member;
    step step;
    int cause;
} obstacle;

/* Makes a child of the shim one of the pod's processes. Returns the step that failed, with errno set, or STEP_PROGRAM.
 */
static step join(const pod *self, pid_t shim) {
    if (!confine_enter(self)) return STEP_CGROUP;
    if (!identity_hand_over(self->shared, STDOUT_FILENO) || !identity_assume_user(self->shared)) return STEP_USER;
    /* Without its shim nobody would record the pod's exit, and its work would be done twice. A change of user would
     * undo this, so it comes after. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != shim) return STEP_PROCESS;
    if (chdir(self->directory) < 0) return STEP_DIRECTORY;
    environ = identity_environment(self); /* execvp searches this PATH */
    sigset_t none;
    sigemptyset(&none);
    return identity_assume_limits(self->shared) && sigprocmask(SIG_SETMASK, &none, NULL) == 0 ? STEP_PROGRAM
                                                                                              : STEP_PROCESS;
}

/* Runs in the child, whose standard input is the gate. Returns only on failure, with errno set. */
static step become(const pod *self, char **argv, pid_t shim) {
    if (setpgid(0, 0) < 0) return STEP_PROCESS;
    if (read(STDIN_FILENO, &(char){0}, 1) < 0 || close(STDIN_FILENO) < 0 || open("/dev/null", O_RDONLY) < 0)
        return STEP_PROCESS;
    const step reached = join(self, shim);
    if (reached != STEP_PROGRAM) return reached;
    if (!redirect_streams(self)) return STEP_OUTPUT;
    execvp(argv[0], argv);
    return STEP_PROGRAM;
}

static _Noreturn void run_child(pod *self, pid_t shim, int gate, int news) {
    if (dup2(gate, STDIN_FILENO) < 0 || dup2(self->to_log, STDOUT_FILENO) < 0 ||
        dup2(self->to_log, STDERR_FILENO) < 0 || dup3(news, NEWS_FD, O_CLOEXEC) < 0)
        _exit(126);
    closefrom(NEWS_FD + 1);
    obstacle met = {.member = self, .step = become(self, script_command(self), shim)};
    met.cause = errno;
    _exit(write(NEWS_FD, &met, sizeof met) < 0 ? 126 : 127);
}

static char *describe(obstacle met, const char *program) {
    const pod *self = met.member;
    const char *cause = g_strerror(met.cause);
    switch (met.step) {
    case STEP_LOG: return g_strdup_printf("cannot write the log %s: %s", berth_output_path(self->log), cause);
    case STEP_CGROUP: return g_strdup_printf("cannot set up the cgroup %s: %s", self->cgroup, cause);
    case STEP_USER:
        return g_strdup_printf("cannot run as user \"%s\" (uid %u): %s", self->shared->user, self->shared->uid,
                               met.cause == ENOENT ? "this machine has no such account" : cause);
    case STEP_DIRECTORY: return g_strdup_printf("cannot enter the directory \"%.300s\": %s", self->directory, cause);
    case STEP_OUTPUT: return g_strdup_printf("cannot open the file for its output: %s", cause);
    case STEP_PROGRAM: return g_strdup_printf("cannot run \"%.300s\": %s", program, cause);
    default: return g_strdup_printf("cannot create a process: %s", cause);
    }
}

void spawn_beside(const pod *self, char **argv, const char *terminal, pid_t shim) {
    obstacle met = {.member = (pod *)self, .step = join(self, shim)};
    if (met.step == STEP_PROGRAM && (!terminal || setenv("TERM", terminal, true) == 0)) execvp(argv[0], argv);
    met.cause = errno;
    dprintf(STDERR_FILENO, "berth: %s\n", describe(met, argv[0]));
    _exit(met.step == STEP_PROGRAM && met.cause == ENOENT ? 127 : 126);
}

/* The shim's descriptors are its own, so no wait would bring it more, and a user's full disk must hold up no other job.
 * A lasting obstacle counts before one that may pass. */
static void note(spawn_failure *failure, obstacle met) {
    if (failure->cause && !failure->shortage) return;
    g_free(failure->cause);
    const bool may_pass = is_shortage(met.cause) && met.cause != EMFILE && met.step != STEP_OUTPUT;
    g_auto(GStrv) argv = script_command(met.member);
    *failure = (spawn_failure){describe(met, argv[0]), may_pass ? met.cause : 0};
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
