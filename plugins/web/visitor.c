/* What a request shows of who sent it, and whether it comes from this server's own page. The host judges the secret. */
#include "web.h"

#define BEARER "Bearer "
#define PROXY_HEADER "X-Berth-Proxy-Secret"
#define SESSION_HEADER "X-Berth-Session"

/* A browser sends a host's cookies to all of its ports, so two dashboards need two names. */
static const char *cookie_name(const server *web, exchange *asked) {
    const int port = address_port(exchange_header(asked, "Host"));
    return berth_format(asked->arena, "berth_session_%d", port < 0 ? web->port : port);
}

static void set_cookie(const server *web, exchange *asked, const char *secret) {
    g_autofree char *secure = g_strconcat("https://", exchange_header(asked, "Host"), NULL);
    exchange_add_header(asked, "Set-Cookie",
                        berth_format(asked->arena, "%s=%s; Path=/; HttpOnly; SameSite=Strict%s%s",
                                     cookie_name(web, asked), secret ? secret : "", secret ? "" : "; Max-Age=0",
                                     g_ascii_strcasecmp(secure, web->url) ? "" : "; Secure"));
}

/* Any server on another port of this host gets the cookie too, so that holds only half of the secret. The page keeps
 * the rest in its storage, which belongs to one port. A fragment takes it there, since no request carries one. */
void visitor_start_session(const server *web, exchange *asked, const char *secret) {
    const int half = (int)strlen(secret) / 2;
    set_cookie(web, asked, berth_format(asked->arena, "%.*s", half, secret));
    exchange_add_header(asked, "Location", berth_format(asked->arena, "/#session=%s", secret + half));
}

void visitor_end_session(const server *web, exchange *asked) { set_cookie(web, asked, NULL); }

static const char *session_secret(const server *web, exchange *asked) {
    const char *first = MHD_lookup_connection_value(asked->connection, MHD_COOKIE_KIND, cookie_name(web, asked));
    const char *second = exchange_header(asked, SESSION_HEADER);
    if (!first || !second) return NULL;
    exchange_add_header(asked, "X-Berth-Login", "session"); /* The page offers to log out of nothing else. */
    return berth_format(asked->arena, "%s%s", first, second);
}

/* Digests are compared, so the time that it takes tells nothing about the secret. */
static bool is_from_proxy(const proxy_settings *proxy, const exchange *asked) {
    const char *shown = exchange_header(asked, PROXY_HEADER);
    g_autofree char *digest = shown ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, shown, -1) : NULL;
    return digest && g_str_equal(digest, proxy->digest);
}

typedef struct {
    const char *name;
    int count;
} header_count;

static enum MHD_Result count_header(void *context, G_GNUC_UNUSED enum MHD_ValueKind kind, const char *name,
                                    G_GNUC_UNUSED const char *value) {
    header_count *wanted = context;
    wanted->count += !g_ascii_strcasecmp(name, wanted->name);
    return MHD_YES;
}

/* A proxy that adds its header to the client's, instead of replacing that, would let the client choose. */
static int take_from_proxy(const proxy_settings *proxy, exchange *asked, const char *user, berth_error *err) {
    header_count found = {proxy->header, 0};
    MHD_get_connection_values(asked->connection, MHD_HEADER_KIND, count_header, &found);
    if (found.count > 1) return berth_fail(err, "the header %s is given more than once", proxy->header);
    const bool is_admin = g_strv_contains((const char *const *)proxy->admins, user);
    asked->who = (visitor){.user = user, .role = is_admin ? BERTH_ROLE_ADMIN : proxy->role};
    return 0;
}

int visitor_find(const server *web, exchange *asked, berth_error *err) {
    const proxy_settings *proxy = &web->proxy;
    const char *user = proxy->header ? exchange_header(asked, proxy->header) : NULL;
    const char *authorization = exchange_header(asked, "Authorization");
    /* A proxy may pass on a bearer token of its own. */
    if (user && *user && is_from_proxy(proxy, asked)) return take_from_proxy(proxy, asked, user, err);
    asked->who.secret = authorization && !g_ascii_strncasecmp(authorization, BEARER, strlen(BEARER))
                            ? authorization + strlen(BEARER)
                            : session_secret(web, asked);
    if (asked->who.secret && g_str_is_ascii(asked->who.secret)) return 0;
    if (user && *user)
        return berth_fail_as(err, NO_LOGIN, "%s counts only with the right " PROXY_HEADER, proxy->header);
    return berth_fail_as(err, NO_LOGIN,
                         "log in by the link that `berth dashboard` prints, or send the token of `berth dashboard "
                         "--token` as `Authorization: Bearer TOKEN`");
}

static bool is_own_origin(const server *web, const exchange *asked, const char *origin) {
    const char *authority = strstr(origin, "://");
    return !g_ascii_strcasecmp(origin, web->url) ||
           (authority && !g_ascii_strcasecmp(authority + strlen("://"), exchange_header(asked, "Host")));
}

/* SameSite does not tell one port of a host from another. A page can send a header of its own to another origin only
 * after a preflight, which this server never grants. */
int visitor_check_origin(const server *web, const exchange *asked, berth_error *err) {
    const char *origin = exchange_header(asked, "Origin"), *site = exchange_header(asked, "Sec-Fetch-Site");
    if (g_strcmp0(exchange_header(asked, "X-Berth"), "1") != 0)
        return berth_fail_as(err, "denied", "a change needs the header `X-Berth: 1`");
    if ((origin && !is_own_origin(web, asked, origin)) || (site && !g_str_equal(site, "same-origin")))
        return berth_fail_as(err, "denied",
                             "this change comes from a page of another origin; behind a proxy, give the dashboard's "
                             "address in the web plugin's setting `url`");
    return 0;
}
