/* Finds plugins that hang. Silence is counted in the host's own heartbeats, not by the clock, so the time for which
 * the host was busy or stopped is held against no one. */
#include "host/plugins/hosted.h"

#include <inttypes.h>
#include <signal.h>

/* A plugin answers nothing while it starts or loads a snapshot, and gets this many times as long for that. */
enum { LOADING_FACTOR = 4 };

static void count_silence(const plugins *self, peer *each, berth_time limit) {
    if (each->ready && !each->asked_at) return;
    each->silence += WIRE_HEARTBEAT_MS;
    if (each->silence / (each->ready ? 1 : LOADING_FACTOR) <= limit) return;
    const hosted *plugin = hosted_as(self, each);
    if (plugin && plugin->thread && each->silence > PLUGINS_LEAST_HANG_MS)
        self->setup.on_hang(self->setup.context, plugin->setting.name);
    if (plugin ? !plugin->pid : !each->answers) return;
    log_at(BERTH_LOG_ERROR, "berth", "plugin \"%s\" has been silent for %" PRId64 "s, and is %s",
           plugin ? plugin->setting.name : each->said->name, each->silence / 1000,
           plugin ? "killed" : "dropped from the bus");
    if (plugin)
        kill(plugin->pid, SIGKILL);
    else
        posts_fence(self, each);
    hub_drop(self->hub, each, "it was silent for too long");
}

static void count_absence(const plugins *self, hosted *plugin, berth_time limit) {
    plugin->absence = !plugin->pid || hosted_peer(self, plugin) ? 0 : plugin->absence + WIRE_HEARTBEAT_MS;
    if (plugin->retired ? plugin->absence <= SUPERVISOR_PATIENCE_MS : plugin->absence / LOADING_FACTOR <= limit) return;
    log_at(BERTH_LOG_ERROR, "berth", "plugin \"%s\" is not on the bus after %" PRId64 "s, and is killed",
           plugin->setting.name, plugin->absence / 1000);
    kill(plugin->pid, SIGKILL);
}

void plugins_check_health(plugins *self) {
    const berth_time limit = self->settings->plugin_timeout;
    for (guint i = self->hub->peers->len; i-- > 0;) count_silence(self, self->hub->peers->pdata[i], limit);
    for (guint i = 0; i < self->hosted->len; i++) count_absence(self, self->hosted->pdata[i], limit);
}

/* Posts are tended at once, so that a first holder is not seen as ready before it has started. */
void plugins_note_ready(plugins *self, peer *from) {
    from->ready = true;
    posts_tend(self);
}

/* And here, so that no lease is renewed without its post knowing. */
void plugins_note_alive(plugins *self, peer *from, int64_t seq) {
    if (from->asked_at) from->latency = g_get_monotonic_time() - from->asked_at;
    from->asked_at = 0;
    from->answered_seq = seq;
    from->answered_at = monotonic_now();
    from->answers = true;
    from->unanswered = 0; /* The heartbeat came behind every question. */
    posts_tend(self);
}
