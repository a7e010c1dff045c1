/* A plugin's watches and timers, each a source on its loop. One that is removed gets no call, even if it was ready in
 * the same turn, and a plugin that stands down loses them all. */
#include "base/loop.h"
#include "bus/runtime/runtime.h"

#include <glib-unix.h>

typedef struct {
    berth_plugin *plugin;
    GIOCondition wanted;
    berth_watch_fn *call;
    void *context;
} watch;

struct berth_timer {
    berth_plugin *plugin;
    GSource *source;
    int64_t due; /* monotonic microseconds, so that it never rings early */
    void (*ring)(void *context);
    void *context;
};

/* If it is false, the plugin's timers may have been freed. */
static bool may_call(berth_plugin *self) { return !self->failed && runtime_may_call(self); }

static void after_call(berth_plugin *self, int result, const berth_error *err) {
    runtime_check(self, result, err);
    berth_arena_clear(self->scratch);
}

/* An earlier callback of this turn may have taken what there was to read. */
static gboolean on_ready(int fd, G_GNUC_UNUSED GIOCondition condition, void *data) {
    const watch it = *(watch *)data;
    berth_error err;
    if (may_call(it.plugin) && g_poll(&(GPollFD){.fd = fd, .events = it.wanted}, 1, 0) == 1)
        after_call(it.plugin, it.call(it.plugin, it.context, &err), &err);
    return G_SOURCE_CONTINUE;
}

void berth_watch_for(berth_plugin *self, int fd, unsigned conditions, berth_watch_fn *call, void *context) {
    const watch it = {self, (conditions & BERTH_READABLE ? G_IO_IN : 0) | (conditions & BERTH_WRITABLE ? G_IO_OUT : 0),
                      call, context};
    GSource *source = g_unix_fd_source_new(fd, it.wanted);
    g_source_set_callback(source, G_SOURCE_FUNC(on_ready), g_memdup2(&it, sizeof it), g_free);
    g_source_set_can_recurse(source, TRUE); /* as in loop_add */
    g_source_attach(source, self->loop);
    g_hash_table_insert(self->watches, GINT_TO_POINTER(fd), source);
}

void berth_watch(berth_plugin *self, int fd, berth_watch_fn *call, void *context) {
    berth_watch_for(self, fd, BERTH_READABLE, call, context);
}

void berth_unwatch(berth_plugin *self, int fd) { g_hash_table_remove(self->watches, GINT_TO_POINTER(fd)); }

static berth_time timer_patience(void *data) {
    const berth_timer *timer = data;
    return timer->due == BERTH_NEVER ? BERTH_NEVER : (timer->due - g_get_monotonic_time() + 999) / 1000;
}

/* An earlier callback of this turn may have put it off. */
static void ring_if_due(void *data) {
    berth_timer *timer = data;
    berth_plugin *self = timer->plugin;
    if (timer_patience(timer) > 0 || !may_call(self)) return;
    timer->due = BERTH_NEVER;
    timer->ring(timer->context);
    after_call(self, 0, NULL);
}

berth_timer *berth_timer_new(berth_plugin *self, void (*ring)(void *context), void *context) {
    static const loop_task task = {.patience = timer_patience, .run = ring_if_due};
    berth_timer *timer = g_new(berth_timer, 1);
    *timer = (berth_timer){self, loop_add(self->loop, &task, timer), BERTH_NEVER, ring, context};
    g_hash_table_insert(self->timers, timer->source, timer);
    return timer;
}

void berth_timer_free(berth_timer *timer) {
    if (timer) g_hash_table_remove(timer->plugin->timers, timer->source);
}

static int64_t due_after(berth_time span) {
    return berth_add(g_get_monotonic_time(), berth_multiply(MAX(0, span), 1000));
}

void berth_timer_set(berth_timer *timer, berth_time span) { timer->due = due_after(span); }

void berth_timer_within(berth_timer *timer, berth_time span) {
    const int64_t due = due_after(span);
    timer->due = MIN(timer->due, due);
}
