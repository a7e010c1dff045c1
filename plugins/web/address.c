/* Where the server listens, and the names that it answers to. A page elsewhere can point its own DNS name at this
 * machine, but cannot make a browser send a number or `localhost` as that page's Host. */
#include "web.h"

#include <errno.h>
#include <netdb.h>
#include <unistd.h>

#define DEFAULT_ADDRESS "127.0.0.1:8470"

/* Splits HOST or HOST:PORT, where an IPv6 host is in brackets. The port is -1 if there is none. */
static bool split(const char *text, char **host, int *port) {
    g_autofree char *uri = g_strconcat("http://", text, NULL);
    return !strpbrk(text, "/?#@%") && g_uri_split_network(uri, G_URI_FLAGS_NONE, NULL, host, port, NULL);
}

bool address_is_ours(const char *header, char *const *names) {
    g_autofree char *host = NULL;
    if (!header || !split(header, &host, NULL)) return false;
    for (; *names; names++)
        if (**names && !g_ascii_strcasecmp(host, *names)) return true;
    return g_hostname_is_ip_address(host) || !g_ascii_strcasecmp(host, "localhost");
}

int address_port(const char *header) {
    int port = -1;
    return header && split(header, NULL, &port) ? port : -1;
}

static int check_url(berth_plugin *self, berth_error *err) {
    const char *url = berth_setting(self, "url", NULL);
    if (!url || (g_regex_match_simple("^https?://[][A-Za-z0-9.:_-]{1,260}/?\\z", url, G_REGEX_RAW, 0) &&
                 g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, NULL, NULL, NULL)))
        return 0;
    return berth_fail(err, "url: \"%.80s\" is not an address without a path; write it like https://berth.example.org",
                      url);
}

/* One who listens on every address is also on loopback, which is all that it can know to work. */
static void learn_names(berth_plugin *self, server *web, const char *host, const char *bound) {
    const bool is_any = g_strv_contains(WORDS("0.0.0.0", "::"), host);
    g_autofree char *local = g_strdup_printf("http://localhost:%d", web->port), *named = NULL;
    web->url = g_strdup(berth_setting(self, "url", is_any ? local : bound));
    if (g_str_has_suffix(web->url, "/")) web->url[strlen(web->url) - 1] = 0;
    g_uri_split_network(web->url, G_URI_FLAGS_NONE, NULL, &named, NULL, NULL);
    g_autofree char *names = g_strjoin(",", berth_setting(self, "hosts", ""), named, NULL);
    web->names = g_strsplit_set(names, ", ", -1);
}

static int announce(berth_plugin *self, server *web, int fd) {
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (getsockname(fd, (struct sockaddr *)&bound, &size) ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV))
        return -1;
    g_autofree char *url = g_strdup_printf(bound.ss_family == AF_INET6 ? "http://[%s]:%s" : "http://%s:%s", host, port);
    web->port = (int)g_ascii_strtoll(port, NULL, 10);
    learn_names(self, web, host, url);
    berth_log(self, "the dashboard is at %s/; `berth dashboard` prints a link that logs you in", url);
    return 0;
}

static struct addrinfo *resolve(berth_plugin *self, berth_error *err) {
    g_autofree char *host = NULL;
    const char *address = berth_setting(self, "listen", DEFAULT_ADDRESS);
    int port = -1;
    struct addrinfo *found = NULL, hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    if (split(address, &host, &port) && port >= 0 &&
        !getaddrinfo(host, berth_format(berth_scratch(self), "%d", port), &hints, &found))
        return found;
    berth_fail(err, "listen: \"%s\" is not a numeric address and a port; write it like " DEFAULT_ADDRESS, address);
    return NULL;
}

int address_check(berth_plugin *self, berth_error *err) {
    struct addrinfo *found = resolve(self, err);
    if (!found) return -1;
    freeaddrinfo(found);
    return check_url(self, err);
}

int address_listen(berth_plugin *self, server *web, berth_error *err) {
    struct addrinfo *found = resolve(self, err);
    if (!found) return -1;
    const int on = 1;
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool failed = fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) ||
                  bind(fd, found->ai_addr, found->ai_addrlen) || listen(fd, SOMAXCONN) || announce(self, web, fd);
    int cause = errno;
    freeaddrinfo(found);
    if (failed) {
        if (fd >= 0) close(fd);
        return berth_fail(err, "listen: cannot listen on %s: %s; choose another address or port",
                          berth_setting(self, "listen", DEFAULT_ADDRESS), g_strerror(cause));
    }
    return fd;
}
