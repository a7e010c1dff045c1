/* The end of a program's output proves nothing, since an agent that it starts may keep the pipe open. */
#include "support/process/process.h"

#include <errno.h>
#include <glib-unix.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SECRET_LIMIT_MS = 60000,
    SECRET_MIB = 1,
    OPEN_MIB = 16,
    MOST_AT_ONCE = 1 << 20,
    KEPT_ERRORS = 4096,
    LONGEST_QUOTE = 300
};

struct berth_secret_program {
    GPid pid;
    int pipe, error_pipe; /* the second is -1 for a secret one */
    bool has_exited;
    int status;
    berth_time limit;
    int64_t started; /* monotonic */
    GString *output, *errors;
};

static void detach(void *is_tied) {
    sigset_t none;
    sigemptyset(&none);
    (void)signal(SIGPIPE, SIG_DFL);
    setsid();
    if (is_tied) prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* `input` is -1 for a secret one. */
static berth_secret_program *start(char **arguments, char **environment, int input, berth_time limit,
                                   berth_error *err) {
    const bool is_secret = input < 0;
    const GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES |
                              (is_secret ? G_SPAWN_STDERR_TO_DEV_NULL : 0);
    berth_secret_program self = {.error_pipe = -1, .limit = limit, .started = g_get_monotonic_time()};
    g_autoptr(GError) error = NULL;
    if (!g_spawn_async_with_pipes_and_fds(NULL, (const char *const *)arguments, (const char *const *)environment, flags,
                                          detach, is_secret ? NULL : &self, input, -1, -1, NULL, NULL, 0, &self.pid,
                                          NULL, &self.pipe, is_secret ? NULL : &self.error_pipe, &error)) {
        berth_fail(err, "cannot start: %s", error->message);
        return NULL;
    }
    g_unix_set_fd_nonblocking(self.pipe, TRUE, NULL);
    if (!is_secret) g_unix_set_fd_nonblocking(self.error_pipe, TRUE, NULL);
    self.output = g_string_new(NULL);
    self.errors = g_string_new(NULL);
    return g_memdup2(&self, sizeof self);
}

berth_secret_program *berth_secret_program_start(char **arguments, char **environment, berth_error *err) {
    return start(arguments, environment, -1, SECRET_LIMIT_MS, err);
}

/* The input is a file in memory, so nothing waits for the program to read it. */
berth_secret_program *program_start(char **arguments, const char *input, berth_time limit, berth_error *err) {
    const int file = memfd_create("input", MFD_CLOEXEC);
    berth_secret_program *self = NULL;
    if (file < 0 || pwrite(file, input, strlen(input), 0) != (ssize_t)strlen(input))
        berth_fail(err, "cannot be given its input: %s", g_strerror(errno));
    else
        self = start(arguments, NULL, file, limit, err);
    if (file >= 0) close(file);
    return self;
}

static void drain(int pipe, GString *text) {
    char block[4096];
    const size_t most = text->len + MOST_AT_ONCE;
    for (ssize_t size = 0; text->len <= most && (size = read(pipe, block, sizeof block)) > 0;)
        g_string_append_len(text, block, size);
}

int berth_secret_program_check(berth_secret_program *self, berth_error *err) {
    const bool is_secret = self->error_pipe < 0;
    const int most_mib = is_secret ? SECRET_MIB : OPEN_MIB;
    self->has_exited = waitpid(self->pid, &self->status, WNOHANG) != 0;
    drain(self->pipe, self->output);
    if (!is_secret) drain(self->error_pipe, self->errors);
    if (self->errors->len > KEPT_ERRORS) g_string_erase(self->errors, 0, (gssize)(self->errors->len - KEPT_ERRORS));
    if (self->output->len > (size_t)most_mib << 20) return berth_fail(err, "wrote over %d MiB", most_mib);
    if (WIFSIGNALED(self->status)) return berth_fail(err, "was killed by signal %d", WTERMSIG(self->status));
    if (WEXITSTATUS(self->status))
        return berth_fail(err, "exited with %d%s", WEXITSTATUS(self->status),
                          is_secret ? "; run it yourself to see why" : "");
    if (self->has_exited) return 0;
    if ((g_get_monotonic_time() - self->started) / 1000 < self->limit) return 1;
    return berth_fail(err, "did not end within %g seconds", (double)self->limit / 1000);
}

const char *berth_secret_program_output(const berth_secret_program *self) { return self->output->str; }

bool program_has_refused(const berth_secret_program *self) {
    return WIFEXITED(self->status) && WEXITSTATUS(self->status);
}

const char *program_quote(const char *text, berth_arena *arena) {
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, LONGEST_QUOTE));
    for (char *c = valid; *c; c++)
        if (g_ascii_iscntrl(*c)) *c = ' ';
    return berth_format(arena, "%s", valid);
}

const char *program_last_words(const berth_secret_program *self, berth_arena *arena) {
    g_autofree char *all = g_strchomp(g_strdup(self->errors->str));
    const char *newline = strrchr(all, '\n');
    return *all ? program_quote(newline ? newline + 1 : all, arena) : NULL;
}

void berth_secret_program_free(berth_secret_program *self) {
    if (!self) return;
    if (!self->has_exited) {
        kill(-self->pid, SIGKILL);
        waitpid(self->pid, NULL, 0);
    }
    close(self->pipe);
    if (self->error_pipe >= 0) close(self->error_pipe);
    g_string_free(self->output, TRUE);
    g_string_free(self->errors, TRUE);
    g_free(self);
}
