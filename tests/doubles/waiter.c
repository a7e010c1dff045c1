/* Uses timers and watches in one fixed sequence, and logs each call. It leaves a timer and a watch behind at `stop`. */
#include <berth/plugin.h>
#include <glib.h>
#include <unistd.h>

typedef struct {
    berth_plugin *plugin;
    berth_timer *first, *put_off, *freed, *cancelled, *sooner;
    int pipe[2];
} waiter;

static void on_wrong(void *context) { berth_log(((waiter *)context)->plugin, "call: wrong"); }

static int on_readable(berth_plugin *plugin, void *context, berth_error *err) {
    const waiter *self = context;
    char byte = 0;
    berth_log(plugin, "call: readable");
    return read(self->pipe[0], &byte, 1) == 1 ? 0 : berth_fail(err, "cannot read");
}

static int on_writable(berth_plugin *plugin, void *context, berth_error *err) {
    const waiter *self = context;
    berth_log(plugin, "call: writable");
    berth_unwatch(plugin, self->pipe[1]);
    return write(self->pipe[1], "x", 1) == 1 ? 0 : berth_fail(err, "cannot write");
}

static void on_sooner(void *context) {
    waiter *self = context;
    berth_log(self->plugin, "call: sooner");
    berth_watch(self->plugin, self->pipe[0], on_writable, self);
    berth_watch(self->plugin, self->pipe[0], on_readable, self);
    berth_watch_for(self->plugin, self->pipe[1], BERTH_WRITABLE, on_writable, self);
}

/* The three timers that it takes back are due in this same turn. */
static void on_first(void *context) {
    waiter *self = context;
    berth_log(self->plugin, "call: first");
    berth_timer_free(self->first);
    berth_timer_free(self->freed);
    berth_timer_set(self->put_off, 3600000);
    berth_timer_set(self->cancelled, BERTH_NEVER);
    berth_timer_within(self->sooner, 3600000);
    berth_timer_within(self->sooner, 20);
    berth_timer_within(self->sooner, BERTH_NEVER);
}

static berth_timer *due_now(waiter *self, void (*ring)(void *context)) {
    berth_timer *timer = berth_timer_new(self->plugin, ring, self);
    berth_timer_set(timer, 0);
    return timer;
}

static int start(berth_plugin *plugin, berth_error *err) {
    int ends[2];
    if (pipe(ends)) return berth_fail(err, "cannot make a pipe");
    waiter *self = g_new(waiter, 1);
    *self = (waiter){.plugin = plugin, .pipe = {ends[0], ends[1]}};
    self->first = due_now(self, on_first);
    self->put_off = due_now(self, on_wrong);
    self->freed = due_now(self, on_wrong);
    self->cancelled = due_now(self, on_wrong);
    self->sooner = berth_timer_new(plugin, on_sooner, self);
    berth_set_data(plugin, self);
    return 0;
}

static void stop(berth_plugin *plugin) {
    waiter *self = berth_data(plugin);
    berth_log(plugin, "call: stop");
    berth_timer_set(self->put_off, 0);
    close(self->pipe[0]);
    close(self->pipe[1]);
    g_free(self);
}

BERTH_PLUGIN(.name = "waiter", .kind = BERTH_PLUGIN_KIND_ACTS, .start = start, .stop = stop);
