/* The queue of Slurm's commands, and the child that runs its head. No shell is involved. One timer serves for starting
 * the next command, for its time-out and for looking whether a child that has closed its output is gone. */
#include "commands.h"

#include <berth/machine.h>
#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <grp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_OUTPUT = 1 << 30, MOST_COMPLAINT = 600, REAP_AFTER = 2 };

typedef struct {
    GStrv argv;
    char *input;
    berth_optional uid, umask;
    berth_optional limits[RLIM_NLIMITS];
    command_done_fn *done;
    void *context;
    GDestroyNotify release;
} queued;

typedef struct {
    const queued *what;
    const berth_identity *who;
} child_terms;

typedef struct {
    command_runner *runner;
    int fd;
    GString *text;
} stream;

struct command_runner {
    berth_plugin *plugin;
    const settings *config;
    GQueue line;
    berth_timer *timer;
    GPid child;      /* 0 unless the head is running */
    gint64 deadline; /* monotonic */
    const char *killed_for;
    stream output, errors;
};

static void queued_free(void *data) {
    queued *it = data;
    if (it->release) it->release(it->context);
    g_strfreev(it->argv);
    g_free(it->input);
    g_free(it);
}

static void stream_close(stream *it) {
    if (it->fd < 0) return;
    berth_unwatch(it->runner->plugin, it->fd);
    close(it->fd);
    it->fd = -1;
}

static void kill_child(command_runner *self, const char *cause) {
    kill(self->child, SIGKILL);
    self->killed_for = cause;
    stream_close(&self->output);
    stream_close(&self->errors);
}

static int on_readable(berth_plugin *plugin G_GNUC_UNUSED, void *context, berth_error *err G_GNUC_UNUSED) {
    stream *it = context;
    command_runner *self = it->runner;
    if (it->fd < 0) return 0;
    char chunk[1 << 16];
    ssize_t size = read(it->fd, chunk, sizeof chunk);
    if (size > 0)
        g_string_append_len(it->text, chunk, size);
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        stream_close(it);
    if (it->text->len > MOST_OUTPUT) kill_child(self, "it printed more than 1 GiB");
    if (self->output.fd < 0 && self->errors.fd < 0) berth_timer_set(self->timer, 0);
    return 0;
}

static void stream_open(stream *it, int fd) {
    it->fd = fd;
    it->text = g_string_new(NULL);
    g_unix_set_fd_nonblocking(fd, TRUE, NULL);
    berth_watch(it->runner->plugin, fd, on_readable, it);
}

static char *stream_take(stream *it) {
    g_autoptr(GString) text = g_steal_pointer(&it->text);
    return g_utf8_make_valid(text->str, (gssize)text->len);
}

/* No hard limit is raised, so a submitter gets nothing that the host does not have. */
static void assume_limits(const queued *what) {
    if (what->umask.set) umask((mode_t)(what->umask.value & 0777));
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        const berth_optional soft = what->limits[resource];
        struct rlimit limit;
        if (!soft.set || getrlimit(resource, &limit) < 0) continue;
        limit.rlim_cur = soft.value == BERTH_UNLIMITED ? limit.rlim_max : MIN((rlim_t)soft.value, limit.rlim_max);
        setrlimit(resource, &limit);
    }
}

/* Runs between fork and exec. A command must not outlive a killed host, whose successor would not see its effect. */
static void prepare_child(void *data) {
    const child_terms *terms = data;
    const berth_identity *who = terms->who;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (who->other && (setgroups((size_t)who->group_count, who->groups) || setgid(who->gid) || setuid(who->uid)))
        _exit(126);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    assume_limits(terms->what);
}

/* Berth's own variables may hold secrets, which sbatch would hand to the job, or change what a command prints. */
static GStrv environment(const settings *config) {
    const char *path = g_getenv("PATH");
    GStrv all = g_environ_setenv(NULL, "SLURM_TIME_FORMAT", "%s", TRUE);
    all = g_environ_setenv(all, "TZ", "UTC", TRUE);
    all = g_environ_setenv(all, "SLURM_BITSTR_LEN", "0", TRUE); /* or a long list of array tasks is cut short */
    if (path) all = g_environ_setenv(all, "PATH", path, TRUE);
    return config->conf ? g_environ_setenv(all, "SLURM_CONF", config->conf, TRUE) : all;
}

char *command_output(const settings *config, const char *const *argv, berth_error *err) {
    g_auto(GStrv) variables = environment(config), words = g_strdupv((GStrv)argv);
    g_free(words[0]);
    words[0] = g_build_filename(config->bin ? config->bin : "", argv[0], NULL);
    g_autoptr(GError) failure = NULL;
    g_autofree char *output = NULL, *errors = NULL;
    int status = 0;
    if (g_spawn_sync("/", words, variables, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, &errors, &status, &failure) &&
        g_spawn_check_wait_status(status, &failure))
        return g_utf8_make_valid(output, -1);
    g_autofree char *complaint = g_utf8_make_valid(errors && *errors ? errors : failure->message, -1);
    berth_fail(err, "cannot run %s: %s", argv[0], g_strdelimit(g_strstrip(complaint), "\r\n", ' '));
    return NULL;
}

static int open_input(const char *text, berth_error *err) {
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd >= 0 && pwrite(fd, text, strlen(text), 0) == (ssize_t)strlen(text)) return fd;
    berth_fail(err, "cannot store its input: %s", g_strerror(errno));
    if (fd >= 0) close(fd);
    return -1;
}

static int spawn_as(command_runner *self, const queued *head, const berth_identity *who, berth_error *err) {
    int input = open_input(head->input ? head->input : "", err), output = -1, errors = -1;
    if (input < 0) return -1;
    g_auto(GStrv) variables = environment(self->config);
    g_autoptr(GError) failure = NULL;
    child_terms terms = {head, who};
    bool spawned = g_spawn_async_with_pipes_and_fds(
        "/", (const char *const *)head->argv, (const char *const *)variables,
        G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH | G_SPAWN_CLOEXEC_PIPES, prepare_child, &terms, input, -1, -1,
        NULL, NULL, 0, &self->child, NULL, &output, &errors, &failure);
    close(input);
    if (!spawned) return berth_fail(err, "%s", failure->message);
    stream_open(&self->output, output);
    stream_open(&self->errors, errors);
    self->killed_for = NULL;
    self->deadline = g_get_monotonic_time() + self->config->command_timeout * 1000;
    berth_timer_set(self->timer, self->config->command_timeout);
    return 0;
}

static int spawn(command_runner *self, const queued *head, berth_error *err) {
    const berth_identity *who = berth_identity_find(head->uid, berth_scratch(self->plugin), err);
    return who ? spawn_as(self, head, who, err) : -1;
}

static void finish(command_runner *self, const char *output, const char *complaint, bool unanswered) {
    queued *head = g_queue_pop_head(&self->line);
    g_autofree char *name = g_path_get_basename(head->argv[0]);
    g_autofree char *failure = NULL;
    if (complaint) {
        g_autofree char *cut = g_utf8_make_valid(complaint, (gssize)MIN(strlen(complaint), (size_t)MOST_COMPLAINT));
        g_strdelimit(g_strstrip(cut), "\r\n", ' ');
        failure = g_str_has_prefix(cut, name) ? g_strdup(cut) : g_strdup_printf("%s: %s", name, cut);
    }
    berth_timer_set(self->timer, 0);
    if (head->done)
        head->done(self->plugin, &(command_result){output, failure, unanswered}, head->context);
    else if (failure)
        berth_log_at(self->plugin, BERTH_LOG_WARNING, "%s", failure);
    queued_free(head);
}

/* The exit code is 1 whatever went wrong, so only the words tell a refusal from silence. */
static bool tells_of_silence(const char *complaint) {
    return g_regex_match_simple("Unable to contact slurm controller|Socket timed out|Zero Bytes were transmitted|"
                                "Communication \\w+ failure|Connection re(fused|set)|Transport endpoint|"
                                "Protocol authentication error|in standby mode",
                                complaint, 0, 0);
}

static void reap(command_runner *self) {
    int status = 0;
    if (waitpid(self->child, &status, WNOHANG) == 0) {
        berth_timer_set(self->timer, REAP_AFTER);
        return;
    }
    self->child = 0;
    g_autofree char *output = stream_take(&self->output), *errors = stream_take(&self->errors);
    g_autoptr(GError) failure = NULL;
    if (self->killed_for)
        finish(self, "", self->killed_for, true);
    else if (g_spawn_check_wait_status(status, &failure))
        finish(self, output, NULL, false);
    else
        finish(self, output, *errors ? errors : failure->message, WIFSIGNALED(status) || tells_of_silence(errors));
}

static void on_timer(void *context) {
    command_runner *self = context;
    berth_error err;
    if (self->child) {
        if (g_get_monotonic_time() >= self->deadline) kill_child(self, "it gave no answer within command_timeout");
        if (self->output.fd < 0 && self->errors.fd < 0) reap(self);
    } else if (self->line.length && spawn(self, g_queue_peek_head(&self->line), &err) < 0) {
        self->child = 0;
        finish(self, "", err.message, false);
    }
}

command_runner *commands_new(berth_plugin *plugin, const settings *config) {
    command_runner *self = g_new(command_runner, 1);
    stream closed = {.runner = self, .fd = -1};
    *self = (command_runner){.plugin = plugin,
                             .config = config,
                             .timer = berth_timer_new(plugin, on_timer, self),
                             .output = closed,
                             .errors = closed};
    return self;
}

void commands_free(command_runner *self) {
    if (self->child) {
        kill_child(self, NULL);
        while (waitpid(self->child, NULL, 0) < 0 && errno == EINTR) continue;
        g_string_free(self->output.text, TRUE);
        g_string_free(self->errors.text, TRUE);
    }
    g_queue_clear_full(&self->line, queued_free);
    berth_timer_free(self->timer);
    g_free(self);
}

void commands_run(command_runner *self, const command *what, command_done_fn *done, void *context,
                  GDestroyNotify release) {
    queued *it = g_new(queued, 1);
    *it = (queued){.argv = g_strdupv((GStrv)what->argv),
                   .input = g_strdup(what->input),
                   .uid = what->uid,
                   .umask = what->umask,
                   .done = done,
                   .context = context,
                   .release = release};
    for (uint32_t i = 0; i < what->limits.count; i++) {
        const int resource = berth_limit_resource(what->limits.items[i].name);
        if (resource >= 0) it->limits[resource] = (berth_optional){true, what->limits.items[i].value};
    }
    if (self->config->bin) {
        g_free(it->argv[0]);
        it->argv[0] = g_build_filename(self->config->bin, what->argv[0], NULL);
    }
    g_queue_push_tail(&self->line, it);
    if (!self->child) berth_timer_set(self->timer, 0);
}
