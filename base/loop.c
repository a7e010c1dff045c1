/* A GSource that asks its task what to wait for. */
#include "base/loop.h"

typedef struct {
    GSource source;
    const loop_task *task;
    void *data;
    int fd;
    void *watch;   /* of `fd`, or NULL */
    gint64 due_us; /* as of the last look */
} task_source;

static void follow_fd(task_source *self) {
    const int fd = self->task->fd ? self->task->fd(self->data) : -1;
    if (fd == self->fd) return;
    if (self->watch) g_source_remove_unix_fd(&self->source, self->watch);
    self->watch = fd < 0 ? NULL : g_source_add_unix_fd(&self->source, fd, G_IO_IN);
    self->fd = fd;
}

static gboolean prepare(GSource *source, gint *timeout) {
    task_source *self = (task_source *)source;
    follow_fd(self);
    const berth_time patience = self->task->patience ? self->task->patience(self->data) : BERTH_NEVER;
    *timeout = patience == BERTH_NEVER ? -1 : (gint)CLAMP(patience, 0, G_MAXINT);
    self->due_us = *timeout < 0 ? G_MAXINT64 : g_source_get_time(source) + *timeout * G_TIME_SPAN_MILLISECOND;
    return *timeout == 0;
}

/* GLib itself looks at the descriptor. */
static gboolean check(GSource *source) { return g_source_get_time(source) >= ((task_source *)source)->due_us; }

static gboolean dispatch(GSource *source, G_GNUC_UNUSED GSourceFunc callback, G_GNUC_UNUSED void *unused) {
    const task_source *self = (task_source *)source;
    self->task->run(self->data);
    return G_SOURCE_CONTINUE;
}

GSource *loop_add(GMainContext *loop, const loop_task *task, void *data) {
    static GSourceFuncs functions = {.prepare = prepare, .check = check, .dispatch = dispatch};
    task_source *self = (task_source *)g_source_new(&functions, sizeof *self);
    self->task = task;
    self->data = data;
    self->fd = -1;
    /* Otherwise GLib takes its descriptor out and puts it back around each run, and wakes the loop for both. */
    g_source_set_can_recurse(&self->source, TRUE);
    g_source_attach(&self->source, loop);
    return &self->source;
}

void loop_remove(GSource *source) {
    if (!source) return;
    g_source_destroy(source);
    g_source_unref(source);
}
