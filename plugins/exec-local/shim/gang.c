/* Watches the pods of an attempt and decides its outcome.
 * Whatever first ends the attempt (a failed pod, the time limit, a request to stop) fixes the outcome and begins the
 * stop sequence. Exits are always collected before anything else, so that a job that is done is never run again. */
#include "gang.h"

#include "../protocol.h"
#include "../scripts.h"
#include "confine.h"
#include "descendants.h"
#include "port.h"
#include "redirect.h"
#include "script.h"
#include "sessions.h"
#include "spawn.h"

#include <berth/values.h>
#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RETRY_AFTER = 100, COPY_EVERY = 250, BUDGET_EVERY = 250 };

struct gang {
    pod_terms terms;
    GPtrArray *pods;
    GPtrArray *due;      /* the pods whose next run is yet to start */
    GHashTable *running; /* a leader's pid to its pod */
    berth_time time_limit, grace;
    berth_time deadline; /* of the time limit until there is an outcome, and then of the grace */
    berth_time next_warning, next_copy;
    GArray *copies;     /* of the pods' own files */
    const char *socket; /* for `sessions`, or NULL */
    sessions *sessions; /* NULL until the pods run */
    const char *until;  /* the file that says when its budget runs out, or NULL */
    int stop_signal;
    int signals;
    int outputs;      /* an epoll of the pods' pipes */
    int fatal_signal; /* the one that was sent to end the shim itself, or 0 */
    verdict verdict;
};

static berth_time now(void) { return g_get_monotonic_time() / G_TIME_SPAN_MILLISECOND; }

gang *gang_new(GVariant *plan, const char *cgroup_prefix, const char *scripts) {
    gang *self = g_new(gang, 1);
    *self = (gang){.due = g_ptr_array_new(),
                   .running = g_hash_table_new(g_int_hash, g_int_equal),
                   .deadline = BERTH_NEVER,
                   .next_warning = BERTH_NEVER,
                   .next_copy = BERTH_NEVER,
                   .signals = -1,
                   .outputs = -1,
                   .verdict.exit_code = RECEIPT_NO_EXIT_CODE};
    self->pods = pods_from_plan(plan, cgroup_prefix, &self->terms);
    self->terms.scripts = scripts;
    g_variant_lookup(plan, "time-limit", "x", &self->time_limit);
    g_variant_lookup(plan, "socket", "^&ay", &self->socket);
    g_variant_lookup(plan, "until", "^&ay", &self->until);
    g_variant_lookup(plan, "grace", "x", &self->grace);
    g_variant_lookup(plan, "signal", "i", &self->stop_signal);
    return self;
}

void gang_free(gang *self) {
    if (self->signals >= 0) close(self->signals);
    if (self->outputs >= 0) close(self->outputs);
    if (self->terms.limits) g_variant_unref(self->terms.limits);
    sessions_free(self->sessions);
    if (self->copies) g_array_unref(self->copies);
    g_ptr_array_unref(self->due);
    g_hash_table_destroy(self->running);
    g_ptr_array_unref(self->pods);
    g_free(self->verdict.message);
    g_free(self);
}

/* Takes the message, which may be NULL. */
static void end(gang *self, const char *outcome, int exit_code, char *message) {
    if (self->verdict.outcome) {
        g_free(message);
        return;
    }
    self->verdict = (verdict){.outcome = outcome, .exit_code = exit_code, .message = message};
    self->deadline = berth_add(now(), self->grace);
    self->next_warning = BERTH_NEVER;
    sessions_tell(self->sessions, g_str_equal(outcome, "timed-out")
                                      ? "the job has reached its time limit, and is being stopped"
                                      : "the job is being stopped");
    descendants_signal(self->stop_signal);
}

/* It gives no grace. */
static void end_at_once(gang *self, const char *outcome, int exit_code, char *message) {
    self->verdict = (verdict){.outcome = outcome, .exit_code = exit_code, .message = message};
    self->deadline = 0;
}

/* A pod that meets a shortage stays due. */
static spawn_failure run_due(gang *self) {
    if (!self->due->len) return (spawn_failure){0};
    const spawn_failure failure = spawn_pods(self->due);
    for (guint i = self->due->len; i-- > 0;) {
        pod *member = self->due->pdata[i];
        if (!member->leader) continue;
        epoll_ctl(self->outputs, EPOLL_CTL_ADD, member->from_pod,
                  &(struct epoll_event){.events = EPOLLIN, .data.ptr = member});
        g_hash_table_insert(self->running, &member->leader, member);
        g_ptr_array_remove_index_fast(self->due, i);
    }
    return failure;
}

static bool asked_to_stop(void) { return g_poll(&(GPollFD){.fd = SHIM_STOP_FD, .events = G_IO_IN}, 1, 0) > 0; }

static bool watch_signals(gang *self) {
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGXFSZ);
    sigaddset(&watched, SIGTERM);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGHUP);
    self->signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    return self->signals >= 0 && sigprocmask(SIG_BLOCK, &watched, NULL) == 0;
}

/* The cause is in errno. Returns false. */
static bool reject(gang *self, const char *deed) {
    const int cause = errno;
    end_at_once(self, "rejected", RECEIPT_NO_EXIT_CODE, g_strdup_printf("cannot %s: %s", deed, g_strerror(cause)));
    self->verdict.shortage = is_shortage(cause) ? cause : 0;
    return false;
}

/* Makes what the commands need. A file that is named wrongly would be so in every attempt, so it fails the job. */
static bool provide(gang *self) {
    if (self->pods->len > 1 && !(self->terms.port = port_reserve())) return reject(self, "find a port for MASTER_PORT");
    if (!script_write_all(self->pods, &self->terms)) return reject(self, "copy its script to /tmp");
    char *refusal = redirect_prepare(self->pods, &self->copies);
    if (refusal) end_at_once(self, "failed", RECEIPT_NO_EXIT_CODE, refusal);
    if (self->copies->len) self->next_copy = now() + COPY_EVERY;
    return !refusal;
}

/* Only a pod's first process gets the signal, since it would kill any other that does not expect it. */
static void give_warnings(gang *self) {
    self->next_warning = BERTH_NEVER;
    for (guint i = 0; i < self->pods->len; i++) {
        pod *member = self->pods->pdata[i];
        const berth_time due = self->deadline - member->warning_lead;
        if (!member->warning) continue;
        if (now() < due) {
            self->next_warning = MIN(self->next_warning, due);
            continue;
        }
        if (member->leader) kill(member->leader, member->warning);
        member->warning = 0;
    }
}

bool gang_start(gang *self) {
    self->outputs = epoll_create1(EPOLL_CLOEXEC);
    if (self->outputs < 0 || !watch_signals(self) || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return reject(self, "watch processes");
    if (asked_to_stop()) {
        end(self, "stopped", RECEIPT_NO_EXIT_CODE, NULL);
        return false;
    }
    if (!provide(self)) return false;
    for (guint i = 0; i < self->pods->len; i++)
        if (pod_has_work(self->pods->pdata[i])) g_ptr_array_add(self->due, self->pods->pdata[i]);
    const spawn_failure failure = run_due(self);
    if (failure.cause && !(failure.shortage && g_hash_table_size(self->running))) {
        end_at_once(self, "rejected", RECEIPT_NO_EXIT_CODE, failure.cause);
        self->verdict.shortage = failure.shortage;
        return false;
    }
    g_free(failure.cause);
    self->sessions = sessions_new(self->socket, self->pods, &self->terms);
    if (!self->time_limit) return true;
    self->deadline = berth_add(now(), self->time_limit);
    give_warnings(self);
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
    const bool is_signal = exit->si_code != CLD_EXITED;
    const gint64 earlier_kills = member->memory_kills;
    member->memory_kills = confine_memory_kills(member);
    if (self->verdict.outcome) return;
    if (self->fatal_signal) {
        lose(self);
    } else if (status != 0 && member->memory_kills > earlier_kills) {
        end(self, "failed", is_signal ? 128 + status : status, confine_describe_kill(member, who));
        self->verdict.out_of_memory = true;
    } else if (is_signal) {
        end(self, "failed", 128 + status,
            g_strdup_printf("%s was killed by signal %d (%s)", who, status, g_strsignal(status)));
    } else if (status != 0) {
        end(self, "failed", status, g_strdup_printf("%s exited with status %d", who, status));
    } else {
        pod_finish_index(member);
        if (pod_has_work(member)) g_ptr_array_add(self->due, member);
    }
}

static void collect_exits(gang *self) {
    for (siginfo_t exit = {0}; waitid(P_ALL, 0, &exit, WEXITED | WNOHANG | WNOWAIT) == 0 && exit.si_pid;
         exit.si_pid = 0) {
        pod *member = g_hash_table_lookup(self->running, &exit.si_pid);
        /* Until the leader is reaped, its number cannot come to mean another group. In a stop, the rest of the group
         * has its grace even if the leader, often a mere wrapper, takes none. */
        if (member && !self->verdict.outcome && !self->fatal_signal) kill(-member->leader, SIGKILL);
        waitpid(exit.si_pid, NULL, 0);
        if (!member) {
            sessions_note_exit(self->sessions, &exit);
            continue;
        }
        g_hash_table_remove(self->running, &member->leader);
        member->leader = 0;
        pod_exited(self, member, &exit);
    }
}

/* Bounded, so that a flood of output cannot put off a stop. */
static gboolean on_output(int fd, G_GNUC_UNUSED GIOCondition condition, G_GNUC_UNUSED void *data) {
    struct epoll_event ready[64];
    const int count = epoll_wait(fd, ready, G_N_ELEMENTS(ready), 0);
    for (int i = 0; i < count; i++) {
        pod *member = ready[i].data.ptr;
        if (pod_copy_output(member) == 0) epoll_ctl(fd, EPOLL_CTL_DEL, member->from_pod, NULL);
    }
    return G_SOURCE_CONTINUE;
}

static gboolean on_signal(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    gang *self = data;
    for (struct signalfd_siginfo got; read(fd, &got, sizeof got) > 0;)
        if (got.ssi_signo != SIGCHLD && got.ssi_signo != SIGXFSZ) self->fatal_signal = (int)got.ssi_signo;
    return G_SOURCE_CONTINUE;
}

/* These two only end the wait, since exits must be collected first. A request to stop stays readable. */
static gboolean on_stop(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, G_GNUC_UNUSED void *data) {
    return G_SOURCE_REMOVE;
}

static gboolean on_deadline(G_GNUC_UNUSED void *data) { return G_SOURCE_CONTINUE; }

static void await_change(gang *self) {
    const berth_time next = MIN(self->next_warning, self->next_copy);
    const berth_time idle = self->until ? BUDGET_EVERY : G_MAXINT;
    const berth_time most = self->due->len ? RETRY_AFTER : idle, left = MIN(self->deadline, next) - now();
    const guint timeout = g_timeout_add((guint)CLAMP(left, 0, most), on_deadline, NULL);
    g_main_context_iteration(NULL, TRUE);
    g_source_remove(timeout);
    if (now() < self->next_copy) return;
    redirect_copy(self->copies);
    self->next_copy = now() + COPY_EVERY;
}

static bool has_work(const gang *self) { return g_hash_table_size(self->running) || self->due->len; }

static bool is_out_of_budget(const gang *self) {
    g_autofree char *text = NULL;
    return self->until && g_file_get_contents(self->until, &text, NULL, NULL) && *text &&
           now() >= g_ascii_strtoll(text, NULL, 10);
}

static void go_on(gang *self) {
    if (asked_to_stop()) end(self, "stopped", RECEIPT_NO_EXIT_CODE, NULL);
    if (self->fatal_signal) lose(self);
    if (is_out_of_budget(self)) end(self, "disrupted", RECEIPT_NO_EXIT_CODE, g_strdup("its budget ran out"));
    if (now() >= self->deadline) end(self, "timed-out", RECEIPT_NO_EXIT_CODE, NULL);
    if (self->verdict.outcome) return;
    const spawn_failure failure = run_due(self);
    if (failure.cause && !failure.shortage)
        end(self, "failed", 127, failure.cause);
    else
        g_free(failure.cause);
    if (now() >= self->next_warning) give_warnings(self);
}

/* Only what the pipe can hold is copied, in case a process that could not be killed still writes. */
static void drain(pod *member) {
    gssize left = member->from_pod < 0 ? 0 : fcntl(member->from_pod, F_GETPIPE_SZ);
    for (gssize got = 0; left > 0 && (got = pod_copy_output(member)) > 0;) left -= got;
    berth_output_end(member->log);
}

static gint64 microseconds(struct timeval span) { return span.tv_sec * G_USEC_PER_SEC + span.tv_usec; }

/* Without cgroups, the peak is that of the largest single process. */
static void clear_away(gang *self) {
    descendants_kill();
    redirect_copy(self->copies);
    if (self->terms.scripts) scripts_remove(self->terms.scripts);
    gint64 peak = 0, cpu = 0;
    for (guint i = 0; i < self->pods->len; i++) {
        confine_end(self->pods->pdata[i], &peak, &cpu);
        drain(self->pods->pdata[i]);
    }
    struct rusage reaped = {0};
    getrusage(RUSAGE_CHILDREN, &reaped);
    self->verdict.peak_memory = peak ? peak : (gint64)reaped.ru_maxrss * 1024;
    self->verdict.cpu_time = (cpu ? cpu : microseconds(reaped.ru_utime) + microseconds(reaped.ru_stime)) / 1000;
}

const verdict *gang_wait(gang *self) {
    g_unix_fd_add(self->signals, G_IO_IN, on_signal, self);
    g_unix_fd_add(self->outputs, G_IO_IN, on_output, NULL);
    g_unix_fd_add(SHIM_STOP_FD, G_IO_IN, on_stop, NULL);
    while (!self->verdict.outcome && has_work(self)) {
        await_change(self);
        collect_exits(self);
        if (has_work(self)) go_on(self);
    }
    if (!self->verdict.outcome) end_at_once(self, "succeeded", 0, NULL);
    g_ptr_array_set_size(self->due, 0);
    while (descendants_exist() && now() < self->deadline) {
        await_change(self);
        collect_exits(self);
    }
    clear_away(self);
    return &self->verdict;
}
