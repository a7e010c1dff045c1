/* Runs a profile's credential_process, without a shell and in a process group of its own, which is killed if the
 * program takes too long or the lookup is cancelled. Its standard error is dropped, since it may hold secrets. */
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ec2/credentials_lookup.h"

enum { TIME_LIMIT_S = 60, EXIT_CHECK_MS = 10 };

static void detach(void *unused) {
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    (void)signal(SIGPIPE, SIG_DFL);
    setsid();
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Reads what is there now. Sets the descriptor to -1 at the end, which makes poll ignore it. */
static void drain(struct pollfd *pipe, GString *output) {
    char block[4096];
    while (output->len <= LOOKUP_MAX_BYTES && poll(pipe, 1, 0) > 0) {
        ssize_t size = read(pipe->fd, block, sizeof block);
        if (size > 0)
            g_string_append_len(output, block, size);
        else
            pipe->fd = -1;
    }
}

/* Returns NULL once the program has exited, or else why it must be stopped. The end of the output proves nothing,
 * since an agent that the program starts may keep the pipe open. */
static const char *await_exit(lookup *self, GPid pid, int pipe, GString *output, int *status) {
    struct pollfd watched[] = {{.fd = pipe, .events = POLLIN}, {.fd = self->cancel, .events = POLLIN}};
    gint64 deadline = g_get_monotonic_time() + TIME_LIMIT_S * G_TIME_SPAN_SECOND;
    while (g_get_monotonic_time() < deadline) {
        pid_t exited = waitpid(pid, status, WNOHANG);
        drain(&watched[0], output);
        if (exited) return NULL;
        if (output->len > LOOKUP_MAX_BYTES) return "wrote over 1 MiB";
        poll(watched, G_N_ELEMENTS(watched), EXIT_CHECK_MS);
        if (watched[1].revents) return "was cancelled";
    }
    return berth_format(self->arena, "did not end within %d seconds", TIME_LIMIT_S);
}

int lookup_process(lookup *self, const char *profile, const char *command) {
    const char *source = berth_format(self->arena, "the credential_process of AWS profile \"%s\"", profile);
    g_auto(GStrv) arguments = NULL;
    if (!g_shell_parse_argv(command, NULL, &arguments, NULL))
        return berth_fail(&self->err, "%s is empty or has an unclosed quote", source);

    GSpawnFlags flags =
        G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_CLOEXEC_PIPES;
    g_autoptr(GError) error = NULL;
    GPid pid = 0;
    int pipe = -1, status = 0;
    if (!g_spawn_async_with_pipes(NULL, arguments, NULL, flags, detach, NULL, &pid, NULL, &pipe, NULL, &error))
        return berth_fail(&self->err, "%s cannot start: %s", source, error->message);

    g_autoptr(GString) output = g_string_new("");
    const char *fault = await_exit(self, pid, pipe, output, &status);
    close(pipe);
    if (fault) {
        kill(-pid, SIGKILL);
        waitpid(pid, NULL, 0);
        return berth_fail(&self->err, "%s %s", source, fault);
    }
    if (WIFSIGNALED(status)) return berth_fail(&self->err, "%s was killed by signal %d", source, WTERMSIG(status));
    if (WEXITSTATUS(status))
        return berth_fail(&self->err, "%s exited with %d; run it yourself to see why", source, WEXITSTATUS(status));
    return lookup_accept_json(self, source, output->str, JSON_OF_PROCESS);
}
