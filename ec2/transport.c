/* Drives libcurl's multi-socket interface from an epoll set. One timerfd serves libcurl's deadline and the caller's.
 *
 * libcurl signs correctly only if the scope is spelled out, the body is given whole, the URL has no query or escape,
 * and no header is empty. So the session token is the only header that is set here. */
#include "ec2/transport.h"

#include "ec2/xml.h"

#include <curl/curl.h>
#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { EVENTS_PER_STEP = 64 }; /* any more leave the descriptor readable */

struct ec2_transport {
    CURLM *multi;
    int epoll, timer, watched;
    int64_t curl_due, caller_due;
    berth_time timeout;
    char *url, *scope, *ca_bundle;
    GHashTable *transfers;
};

typedef struct {
    ec2_transport *transport;
    CURL *easy;
    struct curl_slist *headers;
    GString *received;
    bool too_large;
    char failure[CURL_ERROR_SIZE];
    ec2_replied *replied;
    void *context;
} transfer;

static const char *variable(const char *name) {
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

static char *endpoint(const char *region, berth_error *err) {
    const char *ignore = variable("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS");
    const char *name = variable("AWS_ENDPOINT_URL_EC2") ? "AWS_ENDPOINT_URL_EC2" : "AWS_ENDPOINT_URL";
    const char *url = variable(name);
    if (!url || (ignore && g_ascii_strcasecmp(ignore, "true") == 0))
        return g_strdup_printf("https://ec2.%s.amazonaws.com%s/", region, g_str_has_prefix(region, "cn-") ? ".cn" : "");
    if (g_regex_match_simple("^https?://[^/?#@%\\s]+(/[^?#%\\s]*)?\\z", url, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return g_strdup(url);
    berth_fail(err, "%s must be an http:// or https:// URL without a user, a query or percent escapes", name);
    return NULL;
}

static void arm(const ec2_transport *self) {
    int64_t due = MAX(1, MIN(self->curl_due, self->caller_due));
    struct itimerspec setting = {0};
    if (due != BERTH_NEVER) setting.it_value = (struct timespec){due / G_USEC_PER_SEC, due % G_USEC_PER_SEC * 1000};
    timerfd_settime(self->timer, TFD_TIMER_ABSTIME, &setting, NULL);
}

static int watch(const ec2_transport *self, int fd, uint32_t events) {
    struct epoll_event event = {.events = events, .data.fd = fd};
    if (epoll_ctl(self->epoll, EPOLL_CTL_MOD, fd, &event) == 0) return 0;
    return epoll_ctl(self->epoll, EPOLL_CTL_ADD, fd, &event);
}

/* Reporting a failure would end the multi handle for good; a socket that is not watched merely times out. */
static int on_socket(CURL *easy G_GNUC_UNUSED, curl_socket_t fd, int what, void *context, void *tag G_GNUC_UNUSED) {
    const ec2_transport *self = context;
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(self->epoll, EPOLL_CTL_DEL, fd, NULL);
    else
        watch(self, fd, (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0));
    return 0;
}

static int on_deadline(CURLM *multi G_GNUC_UNUSED, long milliseconds, void *context) {
    ec2_transport *self = context;
    self->curl_due = milliseconds < 0 ? BERTH_NEVER : g_get_monotonic_time() + milliseconds * 1000;
    arm(self);
    return 0;
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *context) {
    transfer *t = context;
    t->too_large = t->received->len + size * count > EC2_XML_MAX_BYTES;
    if (t->too_large) return 0;
    g_string_append_len(t->received, bytes, (gssize)(size * count));
    return size * count;
}

static void transfer_free(void *data) {
    transfer *t = data;
    curl_multi_remove_handle(t->transport->multi, t->easy);
    curl_easy_cleanup(t->easy);
    curl_slist_free_all(t->headers);
    g_string_free(t->received, TRUE);
    g_free(t);
}

ec2_transport *ec2_transport_new(const char *region, berth_time timeout, int watched, berth_error *err) {
    char *url = endpoint(region, err);
    if (!url) return NULL;
    curl_global_init(CURL_GLOBAL_DEFAULT);
    ec2_transport *self = g_new(ec2_transport, 1);
    *self = (ec2_transport){.multi = curl_multi_init(),
                            .epoll = epoll_create1(EPOLL_CLOEXEC),
                            .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
                            .watched = watched,
                            .curl_due = BERTH_NEVER,
                            .caller_due = BERTH_NEVER,
                            .timeout = timeout,
                            .url = url,
                            .scope = g_strdup_printf("aws:amz:%s:ec2", region),
                            .ca_bundle = g_strdup(variable("AWS_CA_BUNDLE")),
                            .transfers = g_hash_table_new_full(NULL, NULL, transfer_free, NULL)};
    if (!self->multi || watch(self, self->timer, EPOLLIN) < 0 || watch(self, watched, EPOLLIN) < 0) {
        berth_fail(err, "cannot set up the EC2 client: %s", g_strerror(errno));
        ec2_transport_free(self);
        return NULL;
    }
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETDATA, self);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERFUNCTION, on_deadline);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERDATA, self);
    return self;
}

void ec2_transport_free(ec2_transport *self) {
    g_hash_table_destroy(self->transfers);
    curl_multi_cleanup(self->multi);
    curl_global_cleanup();
    if (self->epoll >= 0) close(self->epoll);
    if (self->timer >= 0) close(self->timer);
    g_free(self->url);
    g_free(self->scope);
    g_free(self->ca_bundle);
    g_free(self);
}

int ec2_transport_fd(const ec2_transport *self) { return self->epoll; }

void ec2_transport_wake_at(ec2_transport *self, int64_t when) {
    self->caller_due = when;
    arm(self);
}

static void sign(transfer *t, const ec2_keys *keys) {
    curl_easy_setopt(t->easy, CURLOPT_AWS_SIGV4, t->transport->scope);
    curl_easy_setopt(t->easy, CURLOPT_USERNAME, keys->key);
    curl_easy_setopt(t->easy, CURLOPT_PASSWORD, keys->secret);
    if (!keys->token || !*keys->token) return;
    char *header = g_strconcat("X-Amz-Security-Token: ", keys->token, NULL);
    t->headers = curl_slist_append(NULL, header);
    g_free(header);
    curl_easy_setopt(t->easy, CURLOPT_HTTPHEADER, t->headers);
}

int ec2_transport_send(ec2_transport *self, const ec2_keys *keys, const char *body, bool once, ec2_replied *replied,
                       void *context, berth_error *err) {
    if (strpbrk(keys->key, "\r\n") || (keys->token && strpbrk(keys->token, "\r\n")))
        return berth_fail(err, "the access key or the session token contains a line break");
    CURL *easy = curl_easy_init();
    if (!easy) return berth_fail(err, "libcurl cannot make a request");
    transfer *t = g_new(transfer, 1);
    *t = (transfer){
        .transport = self, .easy = easy, .received = g_string_new(NULL), .replied = replied, .context = context};
    curl_easy_setopt(easy, CURLOPT_PRIVATE, t);
    curl_easy_setopt(easy, CURLOPT_URL, self->url);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "berth");
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)once);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)MIN(self->timeout, INT32_MAX));
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, t->failure);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, t);
    if (self->ca_bundle) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, self->ca_bundle);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    sign(t, keys);
    CURLMcode added = curl_multi_add_handle(self->multi, easy);
    g_hash_table_add(self->transfers, t);
    if (added == CURLM_OK) return 0;
    g_hash_table_remove(self->transfers, t);
    return berth_fail(err, "libcurl cannot make a request: %s", curl_multi_strerror(added));
}

static void deliver(ec2_transport *self, CURL *easy, CURLcode outcome) {
    char *data = NULL;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &data);
    transfer *t = (transfer *)(void *)data;
    ec2_reply reply = {.body = t->received->str, .size = t->received->len};
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &reply.status);
    if (t->too_large) g_snprintf(t->failure, sizeof t->failure, "the reply exceeds %d MiB", EC2_XML_MAX_BYTES >> 20);
    if (outcome != CURLE_OK) reply.failure = *t->failure ? t->failure : curl_easy_strerror(outcome);
    t->replied(t->context, &reply);
    g_hash_table_remove(self->transfers, t);
}

static int curl_events(uint32_t events) {
    return (events & (EPOLLIN | EPOLLHUP) ? CURL_CSELECT_IN : 0) | (events & EPOLLOUT ? CURL_CSELECT_OUT : 0) |
           (events & EPOLLERR ? CURL_CSELECT_ERR : 0);
}

bool ec2_transport_step(ec2_transport *self) {
    struct epoll_event events[EVENTS_PER_STEP];
    int count = epoll_wait(self->epoll, events, EVENTS_PER_STEP, 0), left = 0;
    bool watched = false;
    for (int i = 0; i < count; i++) {
        int fd = events[i].data.fd;
        if (fd == self->watched)
            watched = true;
        else if (fd != self->timer)
            curl_multi_socket_action(self->multi, fd, curl_events(events[i].events), &left);
    }
    if (self->curl_due <= g_get_monotonic_time()) {
        /* libcurl does not announce a deadline again if it finds that it was woken a little early. */
        long next = -1;
        curl_multi_socket_action(self->multi, CURL_SOCKET_TIMEOUT, 0, &left);
        curl_multi_timeout(self->multi, &next);
        on_deadline(self->multi, next, self);
    }
    for (const CURLMsg *message; (message = curl_multi_info_read(self->multi, &left));)
        if (message->msg == CURLMSG_DONE) deliver(self, message->easy_handle, message->data.result);
    arm(self);
    return watched;
}
