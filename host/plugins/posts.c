/* Appoints the holders of posts. A post is given away only when its last holder is sure to have stopped: it has
 * resigned, its process or thread has ended, or its lease has run out. Only a plugin that the host has not started
 * needs a lease, so a host that is busy or stopped does not disturb its own. */
#include "host/plugins/hosted.h"

/* For a callback that began just within the lease, and for clocks that run at different rates. */
enum { LEASE_MARGIN_MS = 500 };

typedef struct {
    channel *holder; /* NULL if the post is vacant */
    char *name;      /* this and `pid` are as the holder joined */
    int64_t pid, term;
    bool supervised, dismissed, reserved;
    berth_time lease, lease_end;
} post;

static void vacate(post *self) {
    g_clear_pointer(&self->holder, channel_unref);
    g_free(self->name);
    *self = (post){.reserved = self->reserved};
}

static void post_free(void *data) {
    vacate(data);
    g_free(data);
}

void posts_open(plugins *self) {
    self->posts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, post_free);
    self->fenced = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
}

void posts_close(plugins *self) {
    g_hash_table_destroy(self->posts);
    g_hash_table_destroy(self->fenced);
}

static post *post_of(const plugins *self, berth_plugin_kind kind, const char *name) {
    g_autofree char *key = kind == BERTH_PLUGIN_KIND_EXECUTES
                               ? g_strconcat("exec-", executor_of_plugin(self->settings, name), NULL)
                               : g_strconcat("/", name, NULL);
    post *found = g_hash_table_lookup(self->posts, key);
    if (!found) g_hash_table_insert(self->posts, g_steal_pointer(&key), found = g_new0(post, 1));
    return found;
}

static bool is_fenced(const plugins *self, const channel *from) {
    return from->route && g_hash_table_contains(self->fenced, from->route);
}

static bool is_held_by(const post *self, const channel *from) {
    return self->holder && channel_same(self->holder, from);
}

static bool has_stopped(const plugins *self, const post *held) {
    if (hub_peer(self->hub, held->holder)) return false;
    if (held->supervised) return !hosted_find(self, held->holder, held->name, held->pid);
    /* A local connection breaks only when its process lets go of it. */
    if (!held->holder->remote && !is_fenced(self, held->holder)) return true;
    return !held->lease || monotonic_now() > held->lease_end + LEASE_MARGIN_MS;
}

/* A resignation needs no other proof than the term, so it is not one that can be guessed. */
static void install(post *self, channel *holder, const char *name, int64_t pid, bool supervised) {
    *self = (post){.holder = channel_ref(holder),
                   .name = g_strdup(name),
                   .pid = pid,
                   .term = (int64_t)(g_random_int() >> 12) << 32 | g_random_int() | 1,
                   .supervised = supervised,
                   .reserved = self->reserved};
}

int posts_admit(plugins *self, channel *from, const char *name, const berth_request_plugin_join *request, bool *standby,
                berth_error *err) {
    post *wanted = post_of(self, request->kind, name);
    if (is_held_by(wanted, from) ? request->term != wanted->term : wanted->holder && has_stopped(self, wanted))
        vacate(wanted);
    if (!request->stands_by && (wanted->holder || wanted->reserved))
        return berth_fail_as(err, "conflict", "\"%s\" is active already, and this plugin cannot stand by", name);
    if (!request->stands_by) install(wanted, from, request->name, request->pid, false);
    *standby = !is_held_by(wanted, from) || wanted->dismissed;
    if (from->route) g_hash_table_remove(self->fenced, from->route);
    return 0;
}

static void tell(plugins *self, const post *about, berth_topic topic, const void *message) {
    g_autoptr(GBytes) body = wire_encode(topic, message, CODEC_FULL);
    hub_reply(self->hub, about->holder, topic, body, NULL);
}

static void appoint(plugins *self, post *vacant, peer *heir, bool supervised) {
    install(vacant, heir->channel, heir->said->name, heir->said->pid, supervised);
    vacant->lease = supervised ? 0 : self->settings->plugin_timeout + WIRE_HEARTBEAT_MS;
    vacant->lease_end = heir->answered_at + vacant->lease;
    heir->standby = heir->ready = false;
    if (heir->said->kind == BERTH_PLUGIN_KIND_EXECUTES)
        self->setup.on_executor(self->setup.context, executor_of_plugin(self->settings, heir->post), heir->said);
    if (*self->setup.started && !self->setup.clock)
        self->setup.on_event(self->setup.context, BERTH_EVENT_PLUGIN_APPOINTED,
                             &(berth_event_plugin_appointed){.plugin = heir->post, .pid = heir->said->pid}, false);
    tell(self, vacant, BERTH_HOLDER_APPOINTED, &(berth_holder_appointed){.term = vacant->term, .lease = vacant->lease});
}

static void consider(plugins *self, peer *each) {
    if (each->said->kind == BERTH_PLUGIN_KIND_DECIDES || !each->standby || !each->ready || each->silence) return;
    post *wanted = post_of(self, each->said->kind, each->post);
    if (wanted->holder) return;
    const hosted *plugin = hosted_as(self, each);
    if (wanted->reserved == (plugin && plugin->arriving)) appoint(self, wanted, each, plugin != NULL);
}

static gboolean review(G_GNUC_UNUSED void *key, void *value, void *context) {
    const plugins *self = context;
    post *each = value;
    const peer *holder = each->holder ? hub_peer(self->hub, each->holder) : NULL;
    if (holder) each->lease_end = MAX(each->lease_end, holder->answered_at + each->lease);
    if (each->holder && has_stopped(self, each)) vacate(each);
    return !each->holder && !each->reserved;
}

void posts_tend(plugins *self) {
    g_hash_table_foreach_remove(self->posts, review, self);
    /* By index, since sending drops a peer that has gone. */
    for (guint i = 0; i < self->hub->peers->len; i++) consider(self, self->hub->peers->pdata[i]);
}

void posts_reserve(plugins *self, const peer *heir) {
    post *wanted = post_of(self, heir->said->kind, heir->post);
    wanted->reserved = true;
    if (!wanted->holder || wanted->dismissed) return;
    wanted->dismissed = true;
    tell(self, wanted, BERTH_HOLDER_DISMISSED, &(berth_holder_dismissed){.term = wanted->term});
}

void posts_release(plugins *self) {
    GHashTableIter posts;
    g_hash_table_iter_init(&posts, self->posts);
    for (post *each = NULL; g_hash_table_iter_next(&posts, NULL, (void **)&each);) each->reserved = false;
}

static gboolean has_term(G_GNUC_UNUSED void *key, void *value, void *term) {
    const post *each = value;
    return each->holder && each->term == *(int64_t *)term;
}

void posts_resign(plugins *self, int64_t term) {
    post *held = g_hash_table_find(self->posts, has_term, &term);
    if (!held) return;
    peer *holder = hub_peer(self->hub, held->holder);
    if (holder && held->dismissed)
        holder->standby = true;
    else
        hub_drop(self->hub, holder, "it has resigned");
    vacate(held);
}

void posts_fence(const plugins *self, const peer *silent) {
    if (silent->said->kind != BERTH_PLUGIN_KIND_DECIDES && !silent->standby)
        g_hash_table_add(self->fenced, g_bytes_ref(silent->channel->route));
}

int posts_check(const plugins *self, const channel *from, bool may_stand_by, berth_error *err) {
    if (is_fenced(self, from))
        return berth_fail_as(err, "denied", "this plugin was deposed for its silence, and must join again");
    const peer *sender = hub_peer(self->hub, from);
    if (!sender || !sender->standby || sender->said->kind == BERTH_PLUGIN_KIND_DECIDES || may_stand_by) return 0;
    return berth_fail_as(err, "denied", "\"%s\" is a standby, and only the active holder may act", sender->post);
}
