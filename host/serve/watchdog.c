/* Code that hangs inside the host cannot be ended alone. The host then starts again in place, as after a crash, and
 * gives that plugin a process, where a hang costs only the plugin. */
#include "host/postgres/postgres.h"
#include "host/serve/host.h"

#include <unistd.h>

#define HUNG "BERTH_HUNG_PLUGINS"

struct watchdog {
    host *host;
    GThread *thread;
    GAsyncQueue *stop;
};

char **watchdog_take_hung(void) {
    char **names = g_strsplit(g_getenv(HUNG) ? g_getenv(HUNG) : "", "\n", -1);
    g_unsetenv(HUNG);
    return names;
}

void watchdog_restart(void *context, const char *name) {
    const host *self = context;
    log_at(BERTH_LOG_ERROR, "berth",
           "plugin \"%s\" hangs inside the host, which starts again and gives it a process of its own", name);
    g_autofree char *line = NULL, *earlier = g_strjoinv("\n", self->hung),
                    *all = g_strconcat(name, "\n", earlier, NULL);
    gsize size = 0;
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    if (g_file_get_contents("/proc/self/cmdline", &line, &size, NULL))
        for (char *word = line; word < line + size; word += strlen(word) + 1) g_ptr_array_add(argv, word);
    g_ptr_array_add(argv, NULL);
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), HUNG, all, TRUE);
    if (self->password) environment = g_environ_setenv(environment, POSTGRES_PASSWORD, self->password, TRUE);
    if (program) execve(program, (char **)argv->pdata, environment);
    log_at(BERTH_LOG_ERROR, "berth", "cannot start again: %s", g_strerror(errno));
    _exit(1);
}

/* It counts its own ticks, so the time for which the whole host was stopped is held against no one. */
static void *watch_calls(void *data) {
    enum { TICK_MS = 1000 };
    const struct watchdog *self = data;
    hub *bus = self->host->hub;
    const berth_time limit = MAX(self->host->ledger->settings->plugin_timeout, PLUGINS_LEAST_HANG_MS);
    unsigned last = 0;
    for (berth_time stuck = 0; !g_async_queue_timeout_pop(self->stop, TICK_MS * G_TIME_SPAN_MILLISECOND);) {
        const unsigned calls = bus->calls;
        const char *name = bus->calling;
        stuck = name && calls == last ? stuck + TICK_MS : 0;
        last = calls;
        if (stuck >= limit) watchdog_restart(self->host, name);
    }
    return NULL;
}

struct watchdog *watchdog_start(host *watched) {
    struct watchdog *self = g_memdup2(&(struct watchdog){.host = watched, .stop = g_async_queue_new()}, sizeof *self);
    self->thread = g_thread_new("watchdog", watch_calls, self);
    return self;
}

void watchdog_stop(struct watchdog *self) {
    g_async_queue_push(self->stop, self);
    g_thread_join(self->thread);
    g_async_queue_unref(self->stop);
    g_free(self);
}
