/* The settings for a proxy that says who the user is. Anyone who can reach the port can set a header, so it is believed
 * only beside a secret that the proxy shares. */
#include "web.h"

#include <sys/stat.h>

enum { SHORTEST_SECRET = 16 };

int proxy_check(berth_plugin *self, berth_error *err) {
    const char *header = berth_setting(self, "user_header", NULL), *role = berth_setting(self, "proxy_role", NULL);
    const char *file = berth_setting(self, "proxy_secret_file", NULL);
    if (!header && (role || file || berth_setting(self, "proxy_admins", NULL)))
        return berth_fail(err, "the settings for a proxy need user_header, the header that names the user");
    if (!header) return 0;
    if (!g_regex_match_simple("^[A-Za-z0-9_-]+\\z", header, G_REGEX_RAW, 0))
        return berth_fail(err, "user_header: \"%.64s\" is not a header's name, such as X-Forwarded-User", header);
    if (!file || !g_path_is_absolute(file))
        return berth_fail(err, "user_header: anyone could send that header, so set proxy_secret_file to the absolute "
                               "path of a secret that the proxy sends as X-Berth-Proxy-Secret");
    if (role && !g_strv_contains(WORDS("submitter", "observer"), role))
        return berth_fail(err, "proxy_role: \"%.64s\" is not submitter or observer; name admins in proxy_admins", role);
    return 0;
}

static char *read_digest(const char *path, berth_error *err) {
    g_autofree char *secret = NULL;
    g_autoptr(GError) error = NULL;
    struct stat file;
    if (!g_file_get_contents(path, &secret, NULL, &error))
        berth_fail(err, "proxy_secret_file: %s", error->message);
    else if (stat(path, &file) || file.st_mode & (S_IROTH | S_IWOTH))
        berth_fail(err, "proxy_secret_file: %s is open to every user; run `chmod o-rw` on it", path);
    else if (strlen(g_strstrip(secret)) < SHORTEST_SECRET)
        berth_fail(err, "proxy_secret_file: %s needs at least %d characters; try `openssl rand -hex 32`", path,
                   SHORTEST_SECRET);
    else
        return g_compute_checksum_for_string(G_CHECKSUM_SHA256, secret, -1);
    return NULL;
}

int proxy_open(berth_plugin *self, proxy_settings *proxy, berth_error *err) {
    proxy->header = berth_setting(self, "user_header", NULL);
    if (!proxy->header) return 0;
    proxy->role =
        g_str_equal(berth_setting(self, "proxy_role", ""), "observer") ? BERTH_ROLE_OBSERVER : BERTH_ROLE_SUBMITTER;
    proxy->admins = g_strsplit_set(berth_setting(self, "proxy_admins", ""), ", ", -1);
    proxy->digest = read_digest(berth_setting(self, "proxy_secret_file", ""), err);
    return proxy->digest ? 0 : -1;
}

void proxy_close(proxy_settings *proxy) {
    g_strfreev(proxy->admins);
    g_free(proxy->digest);
}
