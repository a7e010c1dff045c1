/* The end of a program's output proves nothing, since an agent that it starts may keep the pipe open. */
#include <berth/process.h>

#include <glib-unix.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIME_LIMIT_S = 60, MAX_OUTPUT = 1 << 20 };

struct berth_secret_program {
    GPid pid;
    int pipe;
    bool has_exited;
    int64_t deadline; /* monotonic */
    GString *output;
};

static void detach(G_GNUC_UNUSED void *unused) {
    sigset_t none;
    sigemptyset(&none);
    (void)signal(SIGPIPE, SIG_DFL);
    setsid();
    sigprocmask(SIG_SETMASK, &none, NULL);
}

berth_secret_program *berth_secret_program_start(char **arguments, char **environment, berth_error *err) {
    const GSpawnFlags flags =
        G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_CLOEXEC_PIPES;
    berth_secret_program self = {.deadline = g_get_monotonic_time() + TIME_LIMIT_S * G_TIME_SPAN_SECOND};
    g_autoptr(GError) error = NULL;
    if (!g_spawn_async_with_pipes(NULL, arguments, environment, flags, detach, NULL, &self.pid, NULL, &self.pipe, NULL,
                                  &error)) {
        berth_fail(err, "cannot start: %s", error->message);
        return NULL;
    }
    g_unix_set_fd_nonblocking(self.pipe, TRUE, NULL);
    self.output = g_string_new(NULL);
    return g_memdup2(&self, sizeof self);
}

int berth_secret_program_check(berth_secret_program *self, berth_error *err) {
    int status = 0;
    self->has_exited = waitpid(self->pid, &status, WNOHANG) != 0;
    char block[4096];
    for (ssize_t size = 0; self->output->len <= MAX_OUTPUT && (size = read(self->pipe, block, sizeof block)) > 0;)
        g_string_append_len(self->output, block, size);
    if (self->output->len > MAX_OUTPUT) return berth_fail(err, "wrote over 1 MiB");
    if (WIFSIGNALED(status)) return berth_fail(err, "was killed by signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status)) return berth_fail(err, "exited with %d; run it yourself to see why", WEXITSTATUS(status));
    if (self->has_exited) return 0;
    return g_get_monotonic_time() < self->deadline ? 1 : berth_fail(err, "did not end within %d seconds", TIME_LIMIT_S);
}

const char *berth_secret_program_output(const berth_secret_program *self) { return self->output->str; }

void berth_secret_program_free(berth_secret_program *self) {
    if (!self) return;
    if (!self->has_exited) {
        kill(-self->pid, SIGKILL);
        waitpid(self->pid, NULL, 0);
    }
    close(self->pipe);
    g_string_free(self->output, TRUE);
    g_free(self);
}
