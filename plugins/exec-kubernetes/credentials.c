/* Reads credentials from their files, or from the kubeconfig's program, which is never waited for. */
#include "credentials.h"

#include "api.h"
#include <berth/process.h>

/* An answer stands for at least this long, however bad, so that the program is not run for each request. */
#define LEAST_LIFE G_TIME_SPAN_SECOND
#define RENEWAL_LEAD G_TIME_SPAN_MINUTE

struct credentials {
    berth_plugin *plugin;
    const berth_kubeconfig *config;
    void (*settled)(void *context);
    void *context;
    berth_timer *check;
    berth_secret_program *running; /* or NULL */
    int64_t answered, renew_at;    /* monotonic */
    json_t *status;                /* of the last ExecCredential, or NULL and a failure */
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

static void accept_output(credentials *self, const char *output) {
    json_auto_t *answer = json_loads(output, 0, NULL);
    json_t *status = json_object_get(answer, "status");
    const char *expiry = JSON_TEXT(status, "expirationTimestamp");
    g_autoptr(GDateTime) end = expiry ? g_date_time_new_from_iso8601(expiry, NULL) : NULL;
    if (!JSON_TEXT(status, "token") &&
        !(JSON_TEXT(status, "clientCertificateData") && JSON_TEXT(status, "clientKeyData"))) {
        fail(self, "printed no ExecCredential with a token, or with a certificate and its key");
    } else if (expiry && !end) {
        fail(self, "printed an expirationTimestamp that is not an RFC 3339 time");
    } else {
        berth_time expires =
            end ? g_date_time_to_unix(end) * 1000 + g_date_time_get_microsecond(end) / 1000 : BERTH_NEVER;
        int64_t life = berth_multiply(MAX(0, expires - g_get_real_time() / 1000), 1000);
        self->status = json_incref(status);
        self->answered = g_get_monotonic_time();
        self->renew_at = berth_add(self->answered, MAX(LEAST_LIFE, life - MIN(life / 2, RENEWAL_LEAD)));
    }
}

static void check_program(void *context) {
    credentials *self = context;
    berth_error err;
    const int result = berth_secret_program_check(self->running, &err);
    if (result == 1) {
        berth_timer_within(self->check, BERTH_SECRET_PROGRAM_CHECK_MS);
        return;
    }
    if (result)
        fail(self, err.message);
    else
        accept_output(self, berth_secret_program_output(self->running));
    g_clear_pointer(&self->running, berth_secret_program_free);
    self->settled(self->context);
}

static json_t *describe_cluster(const berth_kubeconfig *config) {
    g_autofree char *authority = NULL;
    berth_error told_by_the_next_request;
    berth_secret_read(&config->authority, &authority, &told_by_the_next_request);
    g_autofree char *data = authority ? g_base64_encode((const guchar *)authority, strlen(authority)) : NULL;
    return json_pack("{ss ss* ss*}", "server", config->server, "certificate-authority-data", data, "proxy-url",
                     config->proxy);
}

static char **environment_for(const berth_kubeconfig *config) {
    const berth_credential_program *program = &config->program;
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

static void start_program(credentials *self) {
    berth_arena *arena = berth_scratch(self->plugin);
    const berth_strings *words = &self->config->program.arguments;
    char **arguments = berth_alloc(arena, (words->count + 1) * sizeof(char *));
    for (uint32_t i = 0; i < words->count; i++) arguments[i] = (char *)words->items[i];
    g_auto(GStrv) environment = environment_for(self->config);
    berth_error err;
    json_decref(g_steal_pointer(&self->status));
    self->running = berth_secret_program_start(arguments, environment, &err);
    if (self->running)
        berth_timer_within(self->check, BERTH_SECRET_PROGRAM_CHECK_MS);
    else
        fail(self, err.message);
}

credentials *credentials_new(berth_plugin *plugin, const berth_kubeconfig *config, void (*settled)(void *context),
                             void *context) {
    credentials *self = g_new(credentials, 1);
    *self = (credentials){.plugin = plugin,
                          .config = config,
                          .settled = settled,
                          .context = context,
                          .check = berth_timer_new(plugin, check_program, self)};
    return self;
}

void credentials_free(credentials *self) {
    berth_secret_program_free(self->running);
    berth_timer_free(self->check);
    json_decref(self->status);
    g_free(self);
}

bool credentials_prepare(credentials *self) {
    if (self->config->program.arguments.count && !self->running && g_get_monotonic_time() >= self->renew_at)
        start_program(self);
    return !self->running;
}

int credentials_read(const credentials *self, papers *read, berth_error *err) {
    berth_kubeconfig config = *self->config;
    if (config.program.arguments.count && !self->status) return berth_fail(err, "%s", self->failure.message);
    if (JSON_TEXT(self->status, "token")) config.token.text = JSON_TEXT(self->status, "token");
    if (JSON_TEXT(self->status, "clientKeyData")) {
        config.certificate.text = JSON_TEXT(self->status, "clientCertificateData");
        config.key.text = JSON_TEXT(self->status, "clientKeyData");
    }
    if (berth_secret_read(&config.token, &read->token, err) ||
        berth_secret_read(&config.certificate, &read->certificate, err) ||
        berth_secret_read(&config.key, &read->key, err) || berth_secret_read(&config.authority, &read->authority, err))
        return -1;
    if (read->token) g_strstrip(read->token);
    return 0;
}

void credentials_refused(credentials *self, int64_t sent) {
    if (sent >= self->answered) self->renew_at = MIN(self->renew_at, self->answered + LEAST_LIFE);
}
