/* Reads credentials from their files, or runs the kubeconfig's program for them: without a shell, in a process group of
 * its own, and never waited for. Its standard error is dropped and its output never quoted, since both hold secrets. */
#include "credentials.h"

#include "api.h"
#include "formats/quantity.h"
#include "timer.h"

#include <glib-unix.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIME_LIMIT_S = 60, CHECK_MS = 20, MAX_OUTPUT = 1 << 20 };
/* An answer stands for at least this long, however bad, so that the program is not run for each request. */
#define LEAST_LIFE G_TIME_SPAN_SECOND
#define RENEWAL_LEAD G_TIME_SPAN_MINUTE

struct credentials {
    berth_plugin *plugin;
    const kubeconfig *config;
    void (*settled)(void *context);
    void *context;
    timer *check;
    GPid pid; /* 0 unless the program is running */
    int pipe;
    GString *output;
    int64_t started, answered, renew_at; /* monotonic */
    json_t *status;                      /* of the last ExecCredential, or NULL and a failure */
    berth_error failure;
};

void papers_clear(papers *self) {
    g_free(self->token);
    g_free(self->certificate);
    g_free(self->key);
    g_free(self->authority);
}

static void fail(credentials *self, const char *cause) {
    berth_fail(&self->failure, "the credential program %s %s", self->config->program.arguments.items[0], cause);
    self->answered = g_get_monotonic_time();
    self->renew_at = self->answered + LEAST_LIFE;
}

static void accept_output(credentials *self) {
    json_auto_t *answer = json_loadb(self->output->str, self->output->len, 0, NULL);
    json_t *status = json_object_get(answer, "status");
    const char *expiry = JSON_TEXT(status, "expirationTimestamp");
    berth_time expires = BERTH_NEVER;
    if (!JSON_TEXT(status, "token") &&
        !(JSON_TEXT(status, "clientCertificateData") && JSON_TEXT(status, "clientKeyData"))) {
        fail(self, "printed no ExecCredential with a token, or with a certificate and its key");
    } else if (expiry && timestamp_parse(expiry, &expires, &self->failure)) {
        fail(self, "printed an expirationTimestamp that is not an RFC 3339 time");
    } else {
        int64_t life = berth_multiply(MAX(0, expires - g_get_real_time() / 1000), 1000);
        self->status = json_incref(status);
        self->answered = g_get_monotonic_time();
        self->renew_at = berth_add(self->answered, MAX(LEAST_LIFE, life - MIN(life / 2, RENEWAL_LEAD)));
    }
}

static void end_program(credentials *self, bool has_exited) {
    if (!has_exited) {
        kill(-self->pid, SIGKILL);
        waitpid(self->pid, NULL, 0);
    }
    close(self->pipe);
    self->pid = 0;
}

/* The end of the output proves nothing, since an agent that the program starts may keep the pipe open. */
static void check_program(void *context) {
    credentials *self = context;
    int status = 0;
    bool has_exited = waitpid(self->pid, &status, WNOHANG) != 0;
    char block[4096];
    for (ssize_t size; self->output->len <= MAX_OUTPUT && (size = read(self->pipe, block, sizeof block)) > 0;)
        g_string_append_len(self->output, block, size);
    if (self->output->len > MAX_OUTPUT) {
        fail(self, "wrote over 1 MiB");
    } else if (has_exited && status) {
        fail(self, "failed; run it yourself to see why");
    } else if (has_exited) {
        accept_output(self);
    } else if (g_get_monotonic_time() - self->started > TIME_LIMIT_S * G_TIME_SPAN_SECOND) {
        fail(self, berth_format(berth_scratch(self->plugin), "did not end within %d seconds", TIME_LIMIT_S));
    } else {
        timer_within(self->check, CHECK_MS);
        return;
    }
    end_program(self, has_exited);
    self->settled(self->context);
}

static json_t *describe_cluster(const kubeconfig *config) {
    g_autofree char *authority = NULL;
    berth_error told_by_the_next_request;
    secret_read(&config->authority, &authority, &told_by_the_next_request);
    g_autofree char *data = authority ? g_base64_encode((const guchar *)authority, strlen(authority)) : NULL;
    return json_pack("{ss ss* ss*}", "server", config->server, "certificate-authority-data", data, "proxy-url",
                     config->proxy);
}

static char **environment_for(const kubeconfig *config) {
    const credential_program *program = &config->program;
    char **environment = g_get_environ();
    for (uint32_t i = 0; i < program->environment.count; i++)
        environment = g_environ_setenv(environment, program->environment.items[i].name,
                                       program->environment.items[i].value, TRUE);
    json_auto_t *info =
        json_pack("{ss ss s{sb so*}}", "apiVersion", program->api_version, "kind", "ExecCredential", "spec",
                  "interactive", 0, "cluster", program->wants_cluster ? describe_cluster(config) : NULL);
    g_autofree char *text = json_dumps(info, JSON_COMPACT);
    return g_environ_setenv(environment, "KUBERNETES_EXEC_INFO", text ? text : "", TRUE);
}

static void detach(G_GNUC_UNUSED void *unused) {
    sigset_t none;
    sigemptyset(&none);
    (void)signal(SIGPIPE, SIG_DFL);
    setsid();
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void start_program(credentials *self) {
    berth_arena *arena = berth_scratch(self->plugin);
    const berth_strings *words = &self->config->program.arguments;
    char **arguments = berth_alloc(arena, (words->count + 1) * sizeof(char *));
    for (uint32_t i = 0; i < words->count; i++) arguments[i] = (char *)words->items[i];
    g_auto(GStrv) environment = environment_for(self->config);
    g_autoptr(GError) error = NULL;
    json_decref(g_steal_pointer(&self->status));
    GSpawnFlags flags =
        G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_CLOEXEC_PIPES;
    if (!g_spawn_async_with_pipes(NULL, arguments, environment, flags, detach, NULL, &self->pid, NULL, &self->pipe,
                                  NULL, &error)) {
        fail(self, berth_format(arena, "cannot start: %s", error->message));
        return;
    }
    g_unix_set_fd_nonblocking(self->pipe, TRUE, NULL);
    g_string_truncate(self->output, 0);
    self->started = g_get_monotonic_time();
    timer_within(self->check, CHECK_MS);
}

credentials *credentials_new(berth_plugin *plugin, const kubeconfig *config, void (*settled)(void *context),
                             void *context) {
    credentials *self = g_new(credentials, 1);
    *self = (credentials){.plugin = plugin,
                          .config = config,
                          .settled = settled,
                          .context = context,
                          .check = timer_new(plugin, check_program, self),
                          .output = g_string_new(NULL)};
    return self;
}

void credentials_free(credentials *self) {
    if (self->pid) end_program(self, false);
    timer_free(self->check);
    g_string_free(self->output, TRUE);
    json_decref(self->status);
    g_free(self);
}

bool credentials_prepare(credentials *self) {
    if (self->config->program.arguments.count && !self->pid && g_get_monotonic_time() >= self->renew_at)
        start_program(self);
    return !self->pid;
}

int credentials_read(const credentials *self, papers *read, berth_error *err) {
    kubeconfig config = *self->config;
    if (config.program.arguments.count && !self->status) return berth_fail(err, "%s", self->failure.message);
    if (JSON_TEXT(self->status, "token")) config.token.text = JSON_TEXT(self->status, "token");
    if (JSON_TEXT(self->status, "clientKeyData")) {
        config.certificate.text = JSON_TEXT(self->status, "clientCertificateData");
        config.key.text = JSON_TEXT(self->status, "clientKeyData");
    }
    if (secret_read(&config.token, &read->token, err) || secret_read(&config.certificate, &read->certificate, err) ||
        secret_read(&config.key, &read->key, err) || secret_read(&config.authority, &read->authority, err))
        return -1;
    if (read->token) g_strstrip(read->token);
    return 0;
}

void credentials_refused(credentials *self, int64_t sent) {
    if (sent >= self->answered) self->renew_at = MIN(self->renew_at, self->answered + LEAST_LIFE);
}
