/* Drives libcurl's multi-socket interface from an epoll set. One timerfd serves libcurl's deadline and the caller's. */
#include <berth/http.h>

#include <errno.h>
#include <glib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { EVENTS_PER_STEP = 64 }; /* any more leave the descriptor readable */

struct http_loop {
    CURLM *multi;
    int epoll, timer, watched;
    int64_t curl_due, caller_due;
};

static void arm(const http_loop *self) {
    int64_t due = MAX(1, MIN(self->curl_due, self->caller_due));
    struct itimerspec setting = {0};
    if (due != BERTH_NEVER) setting.it_value = (struct timespec){due / G_USEC_PER_SEC, due % G_USEC_PER_SEC * 1000};
    timerfd_settime(self->timer, TFD_TIMER_ABSTIME, &setting, NULL);
}

static int watch(const http_loop *self, int fd, uint32_t events) {
    struct epoll_event event = {.events = events, .data.fd = fd};
    if (epoll_ctl(self->epoll, EPOLL_CTL_MOD, fd, &event) == 0) return 0;
    return epoll_ctl(self->epoll, EPOLL_CTL_ADD, fd, &event);
}

/* Reporting a failure would end the multi handle for good; a socket that is not watched merely times out. */
static int on_socket(CURL *easy G_GNUC_UNUSED, curl_socket_t fd, int what, void *context, void *tag G_GNUC_UNUSED) {
    const http_loop *self = context;
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(self->epoll, EPOLL_CTL_DEL, fd, NULL);
    else
        watch(self, fd, (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0));
    return 0;
}

static int on_deadline(CURLM *multi G_GNUC_UNUSED, long milliseconds, void *context) {
    http_loop *self = context;
    self->curl_due = milliseconds < 0 ? BERTH_NEVER : g_get_monotonic_time() + milliseconds * 1000;
    arm(self);
    return 0;
}

http_loop *http_loop_new(int watched, berth_error *err) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    http_loop *self = g_new(http_loop, 1);
    *self = (http_loop){.multi = curl_multi_init(),
                        .epoll = epoll_create1(EPOLL_CLOEXEC),
                        .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
                        .watched = watched,
                        .curl_due = BERTH_NEVER,
                        .caller_due = BERTH_NEVER};
    if (!self->multi || watch(self, self->timer, EPOLLIN) < 0 || (watched >= 0 && watch(self, watched, EPOLLIN) < 0)) {
        berth_fail(err, "cannot set up an HTTP client: %s", g_strerror(errno));
        http_loop_free(self);
        return NULL;
    }
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(self->multi, CURLMOPT_SOCKETDATA, self);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERFUNCTION, on_deadline);
    curl_multi_setopt(self->multi, CURLMOPT_TIMERDATA, self);
    return self;
}

void http_loop_free(http_loop *self) {
    curl_multi_cleanup(self->multi);
    curl_global_cleanup();
    if (self->epoll >= 0) close(self->epoll);
    if (self->timer >= 0) close(self->timer);
    g_free(self);
}

CURLM *http_loop_multi(const http_loop *self) { return self->multi; }

int http_loop_fd(const http_loop *self) { return self->epoll; }

void http_loop_wake_at(http_loop *self, int64_t when) {
    self->caller_due = when;
    arm(self);
}

static int curl_events(uint32_t events) {
    return (events & (EPOLLIN | EPOLLHUP) ? CURL_CSELECT_IN : 0) | (events & EPOLLOUT ? CURL_CSELECT_OUT : 0) |
           (events & EPOLLERR ? CURL_CSELECT_ERR : 0);
}

bool http_loop_step(http_loop *self, http_ended *ended) {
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
    for (const CURLMsg *message; (message = curl_multi_info_read(self->multi, &left));) {
        char *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        if (message->msg == CURLMSG_DONE) ended(transfer, message->data.result);
    }
    arm(self);
    return watched;
}
