/* The web plugin's HTTP server. libmicrohttpd has no thread here: it runs when its epoll descriptor is readable or its
 * timer is due. Every response leaves through `respond`, so none lacks the protective headers. */
#include "web.h"

enum { MOST_CONNECTIONS = 128, BYTES_PER_CONNECTION = 32 << 10, IDLE_SECONDS = 15 };

static const berth_label headers[] = {
    {"Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
                                "img-src 'self'; "
                                "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                                "require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-store"},
};

static enum MHD_Result respond(const exchange *asked) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(asked->body), (char *)asked->body, MHD_RESPMEM_MUST_COPY);
    if (!response) return MHD_NO;
    MHD_add_response_header(response, "Content-Type", asked->type);
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
        MHD_add_response_header(response, headers[i].name, headers[i].value);
    for (uint32_t i = 0; i < asked->headers.count; i++)
        MHD_add_response_header(response, asked->headers.items[i].name, asked->headers.items[i].value);
    enum MHD_Result result = MHD_queue_response(asked->connection, asked->status, response);
    MHD_destroy_response(response);
    return result;
}

static void screen(const server *web, exchange *asked, const char *path, const char *method) {
    if (!address_is_ours(exchange_header(asked, "Host"), web->names))
        exchange_refuse(asked, MHD_HTTP_FORBIDDEN, "denied",
                        "the Host header does not name this server; add the name to the web plugin's setting `hosts`");
    else
        routes_check_method(asked, path, method);
}

/* Called once for the headers, once for each piece of a body, once at the request's end and again when resumed. */
static enum MHD_Result on_request(void *plugin, struct MHD_Connection *connection, const char *path, const char *method,
                                  G_GNUC_UNUSED const char *version, G_GNUC_UNUSED const char *upload,
                                  size_t *upload_size, void **context) {
    exchange *asked = *context;
    if (*upload_size) return MHD_NO;
    if (!asked) {
        *context = asked = exchange_new(connection);
        screen(berth_data(plugin), asked, path, method);
    } else if (!asked->status) {
        routes_follow(plugin, asked, path);
    }
    return asked->status ? respond(asked) : MHD_YES;
}

static void on_completed(G_GNUC_UNUSED void *unused, G_GNUC_UNUSED struct MHD_Connection *connection, void **context,
                         G_GNUC_UNUSED enum MHD_RequestTerminationCode why) {
    g_clear_pointer((exchange **)context, exchange_free);
}

static unsigned connections(const server *web) {
    return MHD_get_daemon_info(web->daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections;
}

static int run(berth_plugin *self, berth_error *err) {
    const server *web = berth_data(self);
    /* At its limit the library stops accepting, and starts again only in the run after one that made room. */
    unsigned before = 0;
    do {
        before = connections(web);
        if (MHD_run(web->daemon) != MHD_YES) return berth_fail(err, "the HTTP server could not poll its connections");
    } while (connections(web) < before);
    MHD_UNSIGNED_LONG_LONG wait = 0;
    bool timed = MHD_get_timeout(web->daemon, &wait) == MHD_YES;
    berth_wake_at(self, timed ? berth_now(self) + (berth_time)wait : BERTH_NEVER);
    return 0;
}

static int on_readable(berth_plugin *self, G_GNUC_UNUSED void *context, berth_error *err) { return run(self, err); }

static int check(berth_plugin *self, berth_error *err) {
    return address_check(self, err) ? -1 : proxy_check(self, err);
}

static int serve(berth_plugin *self, server *web, berth_error *err) {
    const int fd = address_listen(self, web, err);
    if (fd < 0) return -1;
    web->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, self,
                                   MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
                                   (unsigned)MOST_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
                                   (size_t)BYTES_PER_CONNECTION, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
                                   MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL, MHD_OPTION_END);
    if (!web->daemon) return berth_fail(err, "cannot start the HTTP server; check the limit on open files");
    web->epoll = MHD_get_daemon_info(web->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    berth_watch(self, web->epoll, on_readable, NULL);
    return 0;
}

static void server_free(server *web) {
    series_free(web->series);
    proxy_close(&web->proxy);
    g_strfreev(web->names);
    g_free(web->url);
    g_free(web);
}

static int start(berth_plugin *self, berth_error *err) {
    if (berth_simulation(self)) return 0;
    server *web = g_new0(server, 1);
    if (check(self, err) || proxy_open(self, &web->proxy, err) || serve(self, web, err)) {
        server_free(web);
        return -1;
    }
    web->series = series_new(self);
    berth_set_data(self, web);
    return 0;
}

static int synced(berth_plugin *self, G_GNUC_UNUSED berth_error *err) {
    const server *web = berth_data(self);
    if (!web) return 0;
    series_sample_soon(web->series);
    berth_request(self, BERTH_REQUEST_LOGIN_OFFER, &(berth_request_login_offer){.address = web->url}, NULL, NULL);
    return 0;
}

/* So that a new queue's series starts with the queue. */
static int on_config(berth_plugin *self, G_GNUC_UNUSED const berth_event_config_applied *event,
                     G_GNUC_UNUSED berth_error *err) {
    const server *web = berth_data(self);
    if (web) series_sample_soon(web->series);
    return 0;
}

/* By now every request to the host has been answered or refused, so no connection is suspended. */
static void stop(berth_plugin *self) {
    server *web = berth_data(self);
    if (!web) return;
    berth_unwatch(self, web->epoll);
    MHD_stop_daemon(web->daemon);
    server_free(web);
}

BERTH_PLUGIN(.name = "web", .kind = BERTH_PLUGIN_KIND_ACTS,
             .settings = BERTH_SETTINGS("listen", "hosts", "url", "user_header", "proxy_secret_file", "proxy_role",
                                        "proxy_admins"),
             .check = check, .start = start, .stop = stop, .synced = synced, .wake = run,
             .handlers = BERTH_HANDLERS(BERTH_ON(event_config_applied, on_config)));
