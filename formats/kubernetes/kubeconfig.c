/* Reads kubeconfig files as kubectl does. Among several files the first to define a name wins, and only the
 * entries in use are judged. No message quotes a credential. */

#include "formats/tree/tree.h"

#include <berth/manifests.h>
#include <string.h>

enum { MAX_SECRET_MIB = 4 };

typedef struct {
    reader r; /* first, since yaml_read hands back nothing else */
    berth_kubeconfig *config;
    const char *path;
    const char *context, *cluster, *user;
    bool has_user;
} search;

int berth_secret_read(const berth_secret *source, char **text, berth_error *err) {
    *text = g_strdup(source->text);
    if (*text || !source->file) return 0;
    *text = text_file_read(source->file, MAX_SECRET_MIB, err);
    return *text ? 0 : -1;
}

static const char *filled(const char *text) { return text && *text ? text : NULL; }

static const char *text_of(reader *r, const datum *map, const char *key) {
    return filled(datum_text(r, datum_get(r, map, key), NULL));
}

static const char *beside_file(search *s, const char *path) {
    if (!path || g_path_is_absolute(path)) return path;
    g_autofree char *folder = g_path_get_dirname(s->path);
    return berth_format(s->r.arena, "%s/%s", folder, path);
}

static berth_secret read_pem(search *s, const datum *map, const char *key) {
    reader *r = &s->r;
    const char *data_key = berth_format(r->arena, "%s-data", key), *data = text_of(r, map, data_key);
    if (!data) return (berth_secret){.file = beside_file(s, text_of(r, map, key))};
    gsize size = 0;
    g_autofree guchar *bytes = g_base64_decode(data, &size);
    const char *pem = berth_format(r->arena, "%.*s", (int)size, (const char *)bytes);
    if (!strstr(pem, "-----BEGIN ")) datum_fail(r, datum_get(r, map, data_key), "%s is not PEM in base64", data_key);
    return (berth_secret){.text = pem};
}

static void refuse(reader *r, const datum *map, const char *const *keys, const char *advice) {
    for (; *keys; keys++) {
        const datum *value = datum_get(r, map, *keys);
        if (value && (value->children.count || filled(value->text)))
            datum_fail(r, value, "%s is not supported; %s", *keys, advice);
    }
}

static void read_cluster(search *s, const datum *cluster) {
    reader *r = &s->r;
    const char *server = datum_text(r, datum_need(r, cluster, "server"), "");
    if (!g_regex_match_simple("^https://[^/?#@\\s]+(/[^?#\\s]*)?\\z", server, G_REGEX_RAW, 0))
        datum_fail(r, cluster, "server must be an https:// URL without a user or a query");
    if (datum_boolean(r, datum_get(r, cluster, "insecure-skip-tls-verify"), false))
        datum_fail(r, cluster,
                   "Berth always verifies the server; replace insecure-skip-tls-verify by certificate-authority");
    refuse(r, cluster, WORDS("tls-server-name"), "name the server as its certificate does");
    s->config->server = berth_format(r->arena, "%.*s", (int)strlen(server) - g_str_has_suffix(server, "/"), server);
    s->config->proxy = text_of(r, cluster, "proxy-url");
    s->config->authority = read_pem(s, cluster, "certificate-authority");
}

static void read_program(search *s, const datum *exec) {
    reader *r = &s->r;
    berth_credential_program *program = &s->config->program;
    const char *command = datum_text(r, datum_need(r, exec, "command"), "");
    BERTH_PUSH(r->arena, program->arguments, strchr(command, '/') ? beside_file(s, command) : command);
    DATUM_EACH(r, argument, datum_items(r, datum_get(r, exec, "args"))) {
        BERTH_PUSH(r->arena, program->arguments, datum_text(r, argument, ""));
    }
    DATUM_EACH(r, variable, datum_items(r, datum_get(r, exec, "env"))) {
        const char *name = datum_text(r, datum_need(r, variable, "name"), "");
        if (!*name || strchr(name, '=')) datum_fail(r, variable, "a variable's name cannot be empty or contain \"=\"");
        BERTH_PUSH(r->arena, program->environment,
                   (berth_label){name, datum_text(r, datum_get(r, variable, "value"), "")});
    }
    program->api_version = datum_text(r, datum_need(r, exec, "apiVersion"), "");
    program->wants_cluster = datum_boolean(r, datum_get(r, exec, "provideClusterInfo"), false);
    if (!g_strcmp0(text_of(r, exec, "interactiveMode"), "Always"))
        datum_fail(r, exec, "its program needs a terminal, and Berth has none; use another kind of credential");
}

static void read_user(search *s, const datum *user) {
    reader *r = &s->r;
    berth_kubeconfig *config = s->config;
    s->has_user = true;
    refuse(r, user, WORDS("auth-provider", "username", "as"), "use a token, a client certificate or exec");
    config->token.file = beside_file(s, text_of(r, user, "tokenFile"));
    if (!config->token.file) config->token.text = text_of(r, user, "token");
    config->certificate = read_pem(s, user, "client-certificate");
    config->key = read_pem(s, user, "client-key");
    if (!(config->certificate.text || config->certificate.file) != !(config->key.text || config->key.file))
        datum_fail(r, user, "a client certificate and its key must be given together");
    if (datum_get(r, user, "exec")) read_program(s, datum_get(r, user, "exec"));
}

/* The body of an entry: a "cluster" among the "clusters". */
static const datum *entry_named(reader *r, const datum *document, const char *kind, const char *name) {
    DATUM_EACH(r, entry, datum_items(r, datum_get(r, document, berth_format(r->arena, "%ss", kind)))) {
        if (name && !g_strcmp0(text_of(r, entry, "name"), name)) return datum_need(r, entry, kind);
    }
    return NULL;
}

static void find_current_context(reader *r, const datum *document) {
    search *s = (search *)r;
    if (!s->context) s->context = text_of(r, document, "current-context");
}

static void find_context(reader *r, const datum *document) {
    search *s = (search *)r;
    const datum *context = s->cluster ? NULL : entry_named(r, document, "context", s->context);
    if (!context) return;
    s->cluster = datum_text(r, datum_need(r, context, "cluster"), "");
    s->user = text_of(r, context, "user");
}

static void find_cluster_and_user(reader *r, const datum *document) {
    search *s = (search *)r;
    const datum *cluster = s->config->server ? NULL : entry_named(r, document, "cluster", s->cluster);
    const datum *user = s->has_user ? NULL : entry_named(r, document, "user", s->user);
    if (cluster) read_cluster(s, cluster);
    if (user) read_user(s, user);
}

/* A list of files may name some that do not exist. */
static int read_each(search *s, char **paths, void (*visit)(reader *r, const datum *document)) {
    for (char **path = paths; *path && !s->r.failed; path++) {
        if (paths[1] && !g_file_test(*path, G_FILE_TEST_EXISTS)) continue;
        s->r.file = s->path = *path;
        yaml_read(&s->r, *path, visit);
    }
    return s->r.failed ? -1 : 0;
}

int berth_kubeconfig_read(const char *files, const char *context, berth_arena *arena, berth_kubeconfig *config,
                          berth_error *err) {
    g_auto(GStrv) paths = g_strsplit(files, ":", -1);
    *config = (berth_kubeconfig){0};
    search s = {.r = {.arena = arena, .err = err}, .config = config, .context = context};
    if (read_each(&s, paths, find_current_context)) return -1;
    if (!s.context) return berth_fail(err, "%s has no current-context; name one with the setting \"context\"", files);
    if (read_each(&s, paths, find_context)) return -1;
    if (!s.cluster) return berth_fail(err, "%s does not define context \"%s\"", files, s.context);
    if (read_each(&s, paths, find_cluster_and_user)) return -1;
    if (!config->server) return berth_fail(err, "%s does not define cluster \"%s\"", files, s.cluster);
    if (s.user && !s.has_user) return berth_fail(err, "%s does not define user \"%s\"", files, s.user);
    return 0;
}
