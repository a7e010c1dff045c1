/* Drives libcurl's multi-socket interface with a watch for each of its sockets and a timer for its deadline. */
#include <berth/http.h>
#include <glib.h>

struct berth_http {
    berth_plugin *plugin;
    berth_http_ended *ended;
    CURLM *multi;
    berth_timer *deadline;
    GHashTable *connections; /* by descriptor */
};

typedef struct {
    berth_http *http;
    curl_socket_t fd;
} connection;

static void act(berth_http *self, curl_socket_t fd) {
    int left = 0;
    curl_multi_socket_action(self->multi, fd, 0, &left);
    for (const CURLMsg *message; (message = curl_multi_info_read(self->multi, &left));) {
        char *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        if (message->msg == CURLMSG_DONE) self->ended(transfer, message->data.result);
    }
}

static int on_ready(G_GNUC_UNUSED berth_plugin *plugin, void *context, G_GNUC_UNUSED berth_error *err) {
    const connection *ready = context;
    act(ready->http, ready->fd);
    return 0;
}

static void connection_free(void *data) {
    connection *it = data;
    berth_unwatch(it->http->plugin, it->fd);
    g_free(it);
}

static int follow_socket(G_GNUC_UNUSED CURL *easy, curl_socket_t fd, int what, void *context, G_GNUC_UNUSED void *tag) {
    berth_http *self = context;
    g_hash_table_remove(self->connections, GINT_TO_POINTER(fd));
    if (what == CURL_POLL_REMOVE) return 0;
    connection *it = g_memdup2(&(connection){self, fd}, sizeof *it);
    g_hash_table_insert(self->connections, GINT_TO_POINTER(fd), it);
    berth_watch_for(self->plugin, fd,
                    (what & CURL_POLL_IN ? BERTH_READABLE : 0) | (what & CURL_POLL_OUT ? BERTH_WRITABLE : 0), on_ready,
                    it);
    return 0;
}

static int follow_deadline(G_GNUC_UNUSED CURLM *multi, long milliseconds, void *context) {
    berth_timer_set(((berth_http *)context)->deadline, milliseconds < 0 ? BERTH_NEVER : milliseconds);
    return 0;
}

/* libcurl does not announce a deadline again if it finds that it was woken a little early. */
static void on_deadline(void *context) {
    berth_http *self = context;
    long next = -1;
    act(self, CURL_SOCKET_TIMEOUT);
    curl_multi_timeout(self->multi, &next);
    follow_deadline(self->multi, next, self);
}

berth_http *berth_http_new(berth_plugin *plugin, berth_http_ended *ended, berth_error *err) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    berth_http *self = g_new(berth_http, 1);
    *self = (berth_http){.plugin = plugin,
                         .ended = ended,
                         .multi = curl_multi_init(),
                         .deadline = berth_timer_new(plugin, on_deadline, self),
                         .connections = g_hash_table_new_full(NULL, NULL, NULL, connection_free)};
    if (!self->multi) {
        berth_fail(err, "libcurl cannot set up an HTTP client");
        berth_http_free(self);
        return NULL;
    }
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETFUNCTION, follow_socket);
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETDATA, self);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERFUNCTION, follow_deadline);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERDATA, self);
    return self;
}

void berth_http_free(berth_http *self) {
    curl_multi_cleanup(self->multi);
    curl_global_cleanup();
    g_hash_table_destroy(self->connections);
    berth_timer_free(self->deadline);
    g_free(self);
}

int berth_http_add(berth_http *self, CURL *easy, berth_error *err) {
    const CURLMcode added = curl_multi_add_handle(self->multi, easy);
    return added == CURLM_OK ? 0 : berth_fail(err, "libcurl cannot make a request: %s", curl_multi_strerror(added));
}

void berth_http_remove(berth_http *self, CURL *easy) { curl_multi_remove_handle(self->multi, easy); }
