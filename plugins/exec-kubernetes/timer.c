/* Each timer is a timerfd that the plugin's runtime watches. */
#include "timer.h"

#include <errno.h>
#include <glib.h>
#include <sys/timerfd.h>
#include <unistd.h>

struct timer {
    berth_plugin *plugin;
    int fd;
    int64_t due; /* monotonic microseconds */
    void (*ring)(void *context);
    void *context;
};

static int on_readable(G_GNUC_UNUSED berth_plugin *plugin, void *context, G_GNUC_UNUSED berth_error *err) {
    timer *self = context;
    uint64_t rings = 0;
    if (read(self->fd, &rings, sizeof rings) <= 0) return 0;
    self->due = BERTH_NEVER;
    self->ring(self->context);
    return 0;
}

timer *timer_new(berth_plugin *plugin, void (*ring)(void *context), void *context) {
    int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (fd < 0) g_error("cannot make a timer: %s", g_strerror(errno));
    timer *self = g_memdup2(&(timer){plugin, fd, BERTH_NEVER, ring, context}, sizeof *self);
    berth_watch(plugin, fd, on_readable, self);
    return self;
}

void timer_free(timer *self) {
    berth_unwatch(self->plugin, self->fd);
    close(self->fd);
    g_free(self);
}

void timer_within(timer *self, berth_time span) {
    int64_t due = berth_add(g_get_monotonic_time(), berth_multiply(MAX(0, span), 1000));
    if (due >= self->due) return;
    self->due = due;
    struct itimerspec setting = {.it_value = {due / G_USEC_PER_SEC, due % G_USEC_PER_SEC * 1000}};
    timerfd_settime(self->fd, TFD_TIMER_ABSTIME, &setting, NULL);
}
