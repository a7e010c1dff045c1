/* Chooses who takes part in a try, and notices who has left it or holds it up.
 *
 * A seat names a plugin by the channel of its join. One that joins again has forgotten what it was asked, and so
 * rightly counts as another. */
#include "host/rounds/seating.h"

struct seating {
    hub *hub;
    GArray *seats[STAGES];
    GHashTable *suspects; /* channel to the berth_time at which it is tried again */
};

berth_topic seating_topic(stage which) {
    static const berth_topic topics[STAGES] = {BERTH_ROUND_OPEN, BERTH_ROUND_HEADS, BERTH_ROUND_SEARCH,
                                               BERTH_ROUND_DECISIONS};
    return topics[which];
}

static void vacate(void *data) {
    seat *self = data;
    g_queue_clear(&self->backlog);
    channel_unref(self->channel);
}

seating *seating_new(hub *bus) {
    seating *self = g_new(seating, 1);
    *self = (seating){.hub = bus, .suspects = g_hash_table_new_full(NULL, NULL, channel_unref, g_free)};
    for (stage each = 0; each < STAGES; each++) {
        self->seats[each] = g_array_new(FALSE, FALSE, sizeof(seat));
        g_array_set_clear_func(self->seats[each], vacate);
    }
    return self;
}

void seating_free(seating *self) {
    for (stage each = 0; each < STAGES; each++) g_array_unref(self->seats[each]);
    g_hash_table_destroy(self->suspects);
    g_free(self);
}

static bool serves(const peer *plugin, stage which) { return peer_decides(plugin, seating_topic(which)); }

static bool is_suspect(const seating *self, const peer *plugin) {
    return g_hash_table_size(self->suspects) && g_hash_table_contains(self->suspects, plugin->channel);
}

static gboolean has_lapsed(G_GNUC_UNUSED void *key, void *until, G_GNUC_UNUSED void *unused) {
    return *(berth_time *)until <= monotonic_now();
}

static uint32_t seat_all(seating *self, stage which, bool suspects_too) {
    uint32_t able = 0;
    for (guint i = 0; i < self->hub->peers->len; i++) {
        const peer *each = self->hub->peers->pdata[i];
        if (!serves(each, which)) continue;
        able++;
        if (!suspects_too && is_suspect(self, each)) continue;
        seat fresh = {.channel = channel_ref(each->channel), .post = each->post, .index = self->seats[which]->len};
        g_array_append_val(self->seats[which], fresh);
    }
    return able;
}

uint32_t seating_gather(seating *self, stage which) {
    if (g_hash_table_size(self->suspects)) g_hash_table_foreach_remove(self->suspects, has_lapsed, NULL);
    uint32_t able = seat_all(self, which, false);
    return seating_size(self, which) ? able : seat_all(self, which, true);
}

void seating_dismiss(seating *self) {
    for (stage each = 0; each < STAGES; each++) g_array_set_size(self->seats[each], 0);
}

uint32_t seating_size(const seating *self, stage which) { return self->seats[which]->len; }

seat *seating_seat(const seating *self, stage which, uint64_t number) {
    return &g_array_index(self->seats[which], seat, number % seating_size(self, which));
}

seat *seating_find(const seating *self, stage which, const peer *plugin) {
    for (uint32_t i = 0; i < seating_size(self, which); i++)
        if (seating_seat(self, which, i)->channel == plugin->channel) return seating_seat(self, which, i);
    return NULL;
}

static peer *occupant(const seating *self, const seat *place) {
    for (guint i = 0; i < self->hub->peers->len; i++) {
        peer *each = self->hub->peers->pdata[i];
        if (each->channel == place->channel) return each->ready ? each : NULL;
    }
    return NULL;
}

void seating_tell(seating *self, seat *to, berth_topic topic, GBytes *body) {
    to->told_at = g_get_monotonic_time();
    hub_send(self->hub, to->channel, topic, body, NULL);
}

void seating_ask(seating *self, seat *to, berth_topic topic, GBytes *body) {
    peer *plugin = occupant(self, to);
    to->owes = true;
    if (!plugin) return;
    plugin->asked++;
    seating_tell(self, to, topic, body);
}

bool seating_is_broken(const seating *self) {
    for (stage which = 0; which < STAGES; which++)
        for (uint32_t i = 0; i < seating_size(self, which); i++)
            if (seating_seat(self, which, i)->owes && !occupant(self, seating_seat(self, which, i))) return true;
    return false;
}

bool seating_is_alive(const seating *self, stage which, berth_time since) {
    for (uint32_t i = 0; i < seating_size(self, which); i++) {
        const peer *plugin = occupant(self, seating_seat(self, which, i));
        if (!plugin || plugin->answered_at <= since) return false;
    }
    return true;
}

void seating_suspect(seating *self, const seat *culprit, berth_time until) {
    g_hash_table_insert(self->suspects, channel_ref(culprit->channel), g_memdup2(&until, sizeof until));
}

bool seating_blame(seating *self, stage which, berth_time until) {
    for (uint32_t i = 0; i < seating_size(self, which); i++) {
        const seat *each = seating_seat(self, which, i);
        if (each->owes && !each->awaits) seating_suspect(self, each, until);
    }
    for (guint i = 0; i < self->hub->peers->len; i++)
        if (serves(self->hub->peers->pdata[i], which) && !is_suspect(self, self->hub->peers->pdata[i])) return true;
    return false;
}

void seating_trust(seating *self, const peer *plugin) {
    if (is_suspect(self, plugin)) g_hash_table_remove(self->suspects, plugin->channel);
}
