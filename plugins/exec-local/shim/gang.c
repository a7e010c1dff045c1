/* Watches the pods of an attempt and decides its outcome.
 * Whatever first ends the attempt (a failed pod, the time limit, a request to stop) fixes the outcome and begins the
 * stop sequence. Exits are always collected before anything else, so that a job that is done is never run again. */
#include "gang.h"

#include "../processes.h"
#include "../protocol.h"
#include "pod.h"

#include <berth/values.h>
#include <errno.h>
#include <glib-unix.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

struct gang {
    GPtrArray *pods;
    GHashTable *running; /* a leader's pid to its pod */
    berth_time time_limit, grace;
    berth_time deadline; /* of the time limit until there is an outcome, and then of the grace */
    int stop_signal;
    int signals;
    int fatal_signal; /* the one that was sent to end the shim itself, or 0 */
    verdict verdict;
};

static berth_time now(void) { return g_get_monotonic_time() / G_TIME_SPAN_MILLISECOND; }

gang *gang_new(GVariant *plan) {
    gang *self = g_new(gang, 1);
    *self = (gang){.pods = pods_from_plan(plan),
                   .running = g_hash_table_new(g_int_hash, g_int_equal),
                   .deadline = BERTH_NEVER,
                   .signals = -1,
                   .verdict.exit_code = RECEIPT_NO_EXIT_CODE};
    g_variant_lookup(plan, "time-limit", "x", &self->time_limit);
    g_variant_lookup(plan, "grace", "x", &self->grace);
    g_variant_lookup(plan, "signal", "i", &self->stop_signal);
    return self;
}

void gang_free(gang *self) {
    if (self->signals >= 0) close(self->signals);
    g_hash_table_destroy(self->running);
    g_ptr_array_unref(self->pods);
    g_free(self->verdict.message);
    g_free(self);
}

static void signal_all(const gang *self, int number) {
    for (guint i = 0; i < self->pods->len; i++) pod_signal(self->pods->pdata[i], number);
}

/* Takes the message, which may be NULL. */
static void end(gang *self, const char *outcome, int exit_code, char *message) {
    if (self->verdict.outcome) {
        g_free(message);
        return;
    }
    self->verdict = (verdict){outcome, exit_code, message};
    self->deadline = berth_add(now(), self->grace);
    signal_all(self, self->stop_signal);
    signal_all(self, SIGCONT); /* a suspended pod could not use its grace */
}

static bool reject(gang *self, char *cause) {
    signal_all(self, SIGKILL);
    end(self, "rejected", RECEIPT_NO_EXIT_CODE, cause);
    return false;
}

static char *run(gang *self, pod *member) {
    char *failure = pod_start(member);
    if (!failure) g_hash_table_insert(self->running, &member->leader, member);
    return failure;
}

static bool asked_to_stop(void) { return g_poll(&(GPollFD){.fd = SHIM_STOP_FD, .events = G_IO_IN}, 1, 0) > 0; }

static bool watch_signals(gang *self) {
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGTERM);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGHUP);
    self->signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    return self->signals >= 0 && sigprocmask(SIG_BLOCK, &watched, NULL) == 0;
}

bool gang_start(gang *self) {
    if (!watch_signals(self) || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return reject(self, g_strdup_printf("cannot watch processes: %s", g_strerror(errno)));
    if (asked_to_stop()) {
        end(self, "stopped", RECEIPT_NO_EXIT_CODE, NULL);
        return false;
    }
    for (guint i = 0; i < self->pods->len; i++) {
        char *failure = run(self, self->pods->pdata[i]);
        if (failure) return reject(self, failure);
    }
    if (self->time_limit) self->deadline = berth_add(now(), self->time_limit);
    return true;
}

static void lose(gang *self) {
    end(self, "lost", RECEIPT_NO_EXIT_CODE,
        g_strdup_printf("its shim got signal %d (%s)", self->fatal_signal, g_strsignal(self->fatal_signal)));
}

/* A shutdown signals the shim and its pods at once. A pod that then dies has not failed, and one that saves its work
 * and exits with 0 has not finished. */
static void pod_exited(gang *self, pod *member, const siginfo_t *exit) {
    g_autofree char *who = self->pods->len > 1 ? g_strdup_printf("pod %u", member->rank) : g_strdup("it");
    int status = exit->si_status;
    if (self->fatal_signal) {
        lose(self);
    } else if (exit->si_code != CLD_EXITED) {
        end(self, "failed", 128 + status,
            g_strdup_printf("%s was killed by signal %d (%s)", who, status, g_strsignal(status)));
    } else if (status != 0) {
        end(self, "failed", status, g_strdup_printf("%s exited with status %d", who, status));
    } else if (!self->verdict.outcome && pod_advance(member)) {
        char *failure = run(self, member);
        if (failure) end(self, "failed", 127, failure);
    }
}

static void collect_exits(gang *self) {
    /* Bounded, so that an endless series of short runs cannot put off a stop. A pod that is passed over is not
     * mistaken for a live one: the bound is met only if some pod was started again. */
    for (guint restarts = 0; restarts <= self->pods->len;) {
        siginfo_t exit = {0};
        if (waitid(P_ALL, 0, &exit, WEXITED | WNOHANG | WNOWAIT) < 0 || !exit.si_pid) return;
        pod *member = g_hash_table_lookup(self->running, &exit.si_pid);
        /* Until the leader is reaped, its number cannot come to mean another group. */
        if (member) pod_signal(member, SIGKILL);
        waitpid(exit.si_pid, NULL, 0);
        if (!member) continue;
        g_hash_table_remove(self->running, &member->leader);
        member->leader = 0;
        pod_exited(self, member, &exit);
        restarts += member->leader != 0;
    }
}

static gboolean on_signal(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    gang *self = data;
    for (struct signalfd_siginfo got; read(fd, &got, sizeof got) > 0;)
        if (got.ssi_signo != SIGCHLD) self->fatal_signal = (int)got.ssi_signo;
    return G_SOURCE_CONTINUE;
}

/* These two only end the wait, since exits must be collected first. A request to stop stays readable. */
static gboolean on_stop(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, G_GNUC_UNUSED void *data) {
    return G_SOURCE_REMOVE;
}

static gboolean on_deadline(G_GNUC_UNUSED void *data) { return G_SOURCE_CONTINUE; }

static void await_change(const gang *self) {
    const berth_time left = self->deadline - now();
    const guint timeout = g_timeout_add((guint)CLAMP(left, 0, G_MAXINT), on_deadline, NULL);
    g_main_context_iteration(NULL, TRUE);
    g_source_remove(timeout);
}

static void pass_deadline(gang *self) {
    if (self->verdict.outcome) {
        signal_all(self, SIGKILL);
        self->deadline = BERTH_NEVER;
    } else {
        end(self, "timed-out", RECEIPT_NO_EXIT_CODE, NULL);
    }
}

/* Whatever left its pod's group becomes the shim's child once its parents are dead. */
static void kill_strays(void) {
    for (bool killed = true; killed;) {
        pid_t reaped = 0;
        while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0) continue;
        if (reaped < 0) return;
        killed = false;
        g_autoptr(GArray) all = process_list();
        for (guint i = 0; i < all->len; i++) {
            const process *stray = &g_array_index(all, process, i);
            if (stray->parent != getpid() || kill(stray->pid, SIGKILL) < 0) continue;
            waitpid(stray->pid, NULL, 0);
            killed = true;
        }
    }
}

const verdict *gang_wait(gang *self) {
    g_unix_fd_add(self->signals, G_IO_IN, on_signal, self);
    g_unix_fd_add(SHIM_STOP_FD, G_IO_IN, on_stop, NULL);
    while (g_hash_table_size(self->running)) {
        await_change(self);
        collect_exits(self);
        if (!g_hash_table_size(self->running)) break;
        if (asked_to_stop()) end(self, "stopped", RECEIPT_NO_EXIT_CODE, NULL);
        if (self->fatal_signal) lose(self);
        if (now() >= self->deadline) pass_deadline(self);
    }
    end(self, "succeeded", 0, NULL);
    kill_strays();
    return &self->verdict;
}
