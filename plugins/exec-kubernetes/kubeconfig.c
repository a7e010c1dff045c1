/* Finds the way to the API server as kubectl does: in kubeconfig files, or else in the pod's service account. */
#include "kubeconfig.h"

#include <glib.h>
#include <string.h>

#define SERVICE_ACCOUNT_DIR "/var/run/secrets/kubernetes.io/serviceaccount"

static const char *filled(const char *text) { return text && *text ? text : NULL; }

static int read_service_account(const char *folder, berth_arena *arena, berth_kubeconfig *config, berth_error *err) {
    const char *host = filled(g_getenv("KUBERNETES_SERVICE_HOST")), *port = filled(g_getenv("KUBERNETES_SERVICE_PORT"));
    if (!host || !port)
        return berth_fail(err,
                          "found no kubeconfig, and KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set "
                          "as in a pod; name a file with KUBECONFIG or the setting \"kubeconfig\"");
    config->server = berth_format(arena, strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
    config->authority.file = berth_format(arena, "%s/ca.crt", folder);
    config->token.file = berth_format(arena, "%s/token", folder);
    return 0;
}

int kubeconfig_load(const berth_plugin *plugin, berth_arena *arena, berth_kubeconfig *config, berth_error *err) {
    const char *files = filled(berth_setting(plugin, "kubeconfig", NULL));
    const char *folder = filled(berth_setting(plugin, "service_account_dir", NULL));
    const char *home = berth_format(arena, "%s/.kube/config", g_get_home_dir());
    if (files && folder) return berth_fail(err, "set only one of \"kubeconfig\" and \"service_account_dir\"");
    if (!files && !folder) files = filled(g_getenv("KUBECONFIG"));
    if (!files && !folder && g_file_test(home, G_FILE_TEST_EXISTS)) files = home;
    *config = (berth_kubeconfig){0};
    if (files) return berth_kubeconfig_read(files, filled(berth_setting(plugin, "context", NULL)), arena, config, err);
    return read_service_account(folder ? folder : SERVICE_ACCOUNT_DIR, arena, config, err);
}
