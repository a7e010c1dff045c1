/* Finds plugins that hang. Silence is counted in the host's own heartbeats, not by the clock, so the time for which
 * the host was busy or stopped is held against no one. */
#include "base/log.h"
#include "host/plugins/posts.h"

#include <inttypes.h>
#include <signal.h>

/* A plugin answers nothing while it starts or loads a snapshot, and gets this many times as long for that. */
enum { LOADING_FACTOR = 4 };

static void count_silence(const roster *self, peer *each, berth_time limit) {
    if (each->ready && !each->asked_at) return;
    each->silence += WIRE_HEARTBEAT_MS;
    if (each->silence / (each->ready ? 1 : LOADING_FACTOR) <= limit) return;
    const member *plugin = roster_member(self, each);
    if (plugin ? !plugin->pid : !each->answers) return;
    log_at(BERTH_LOG_ERROR, "berth", "plugin \"%s\" has been silent for %" PRId64 "s, and is %s",
           plugin ? plugin->setting.name : each->name, each->silence / 1000,
           plugin ? "killed" : "dropped from the bus");
    if (plugin)
        kill(plugin->pid, SIGKILL);
    else
        holders_fence(self, each);
    g_ptr_array_remove(self->hub->peers, each);
}

static void count_absence(const roster *self, member *plugin, berth_time limit) {
    plugin->absence = !plugin->pid || roster_peer(self, plugin) ? 0 : plugin->absence + WIRE_HEARTBEAT_MS;
    if (plugin->retired ? plugin->absence <= SUPERVISOR_PATIENCE_MS : plugin->absence / LOADING_FACTOR <= limit) return;
    log_at(BERTH_LOG_ERROR, "berth", "plugin \"%s\" is not on the bus after %" PRId64 "s, and is killed",
           plugin->setting.name, plugin->absence / 1000);
    kill(plugin->pid, SIGKILL);
}

void health_check(const roster *self, berth_time limit) {
    for (guint i = self->hub->peers->len; i-- > 0;) count_silence(self, self->hub->peers->pdata[i], limit);
    for (guint i = 0; i < self->members->len; i++) count_absence(self, self->members->pdata[i], limit);
}

void health_note_answer(peer *from, int64_t seq) {
    if (from->asked_at) from->latency = g_get_monotonic_time() - from->asked_at;
    from->asked_at = 0;
    from->answered_seq = seq;
    from->answered_at = g_get_monotonic_time() / 1000;
    from->answers = true;
}
