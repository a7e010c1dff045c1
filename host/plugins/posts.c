/* Appoints the holders of posts. A post is given away only when its last holder is sure to have stopped: it has
 * resigned, its process or thread has ended, or its lease has run out. Only a plugin that the host has not started
 * needs a lease, so a host that is busy or stopped does not disturb its own. */
#include "host/plugins/posts.h"
#include "host/serve/host.h"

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

void holders_open(roster *all) {
    all->posts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, post_free);
    all->fenced = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
}

void holders_close(roster *all) {
    g_hash_table_destroy(all->posts);
    g_hash_table_destroy(all->fenced);
}

static post *post_of(const host *self, berth_plugin_kind kind, const char *name) {
    const roster *all = self->roster;
    g_autofree char *key = kind == BERTH_PLUGIN_KIND_EXECUTES
                               ? g_strconcat("exec-", executor_of_plugin(self->ledger->settings, name), NULL)
                               : g_strconcat("/", name, NULL);
    post *found = g_hash_table_lookup(all->posts, key);
    if (!found) g_hash_table_insert(all->posts, g_steal_pointer(&key), found = g_new0(post, 1));
    return found;
}

static bool is_fenced(const roster *all, const channel *from) {
    return from->route && g_hash_table_contains(all->fenced, from->route);
}

static bool is_held_by(const post *self, const channel *from) {
    return self->holder && channel_same(self->holder, from);
}

static bool has_stopped(const roster *all, const post *self) {
    if (hub_peer(all->hub, self->holder)) return false;
    if (self->supervised) return !roster_find(all, self->holder, self->name, self->pid);
    /* A local connection breaks only when its process lets go of it. */
    if (!self->holder->remote && !is_fenced(all, self->holder)) return true;
    return !self->lease || monotonic_now() > self->lease_end + LEASE_MARGIN_MS;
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

int holders_admit(host *self, channel *from, const char *name, const berth_request_plugin_join *request, bool *standby,
                  berth_error *err) {
    roster *all = self->roster;
    post *wanted = post_of(self, request->kind, name);
    if (is_held_by(wanted, from) ? request->term != wanted->term : wanted->holder && has_stopped(all, wanted))
        vacate(wanted);
    if (!request->stands_by && (wanted->holder || wanted->reserved))
        return berth_fail_as(err, "conflict", "\"%s\" is active already, and this plugin cannot stand by", name);
    if (!request->stands_by) install(wanted, from, request->name, request->pid, false);
    *standby = !is_held_by(wanted, from) || wanted->dismissed;
    if (from->route) g_hash_table_remove(all->fenced, from->route);
    return 0;
}

static void tell(host *self, const post *about, berth_topic topic, const void *message) {
    g_autoptr(GBytes) body = wire_encode(topic, message, CODEC_FULL);
    hub_reply(self->hub, about->holder, topic, body, NULL);
}

static void appoint(host *self, post *vacant, peer *heir, bool supervised) {
    install(vacant, heir->channel, heir->name, heir->pid, supervised);
    vacant->lease = supervised ? 0 : self->ledger->settings->plugin_timeout + WIRE_HEARTBEAT_MS;
    vacant->lease_end = heir->answered_at + vacant->lease;
    heir->standby = heir->ready = false;
    if (heir->kind == BERTH_PLUGIN_KIND_EXECUTES)
        executor_note(self->ledger, executor_of_plugin(self->ledger->settings, heir->post),
                      (executor_needs){heir->needs_command, heir->needs_image, heir->needs_pods_apart});
    tell(self, vacant, BERTH_HOLDER_APPOINTED, &(berth_holder_appointed){.term = vacant->term, .lease = vacant->lease});
}

static void consider(host *self, peer *each) {
    if (each->kind == BERTH_PLUGIN_KIND_DECIDES || !each->standby || !each->ready || each->silence) return;
    post *wanted = post_of(self, each->kind, each->post);
    if (wanted->holder) return;
    const member *plugin = roster_member(self->roster, each);
    if (wanted->reserved == (plugin && plugin->arriving)) appoint(self, wanted, each, plugin != NULL);
}

static gboolean review(G_GNUC_UNUSED void *key, void *value, void *context) {
    const roster *all = context;
    post *each = value;
    const peer *holder = each->holder ? hub_peer(all->hub, each->holder) : NULL;
    if (holder) each->lease_end = MAX(each->lease_end, holder->answered_at + each->lease);
    if (each->holder && has_stopped(all, each)) vacate(each);
    return !each->holder && !each->reserved;
}

void holders_tend(host *self) {
    g_hash_table_foreach_remove(self->roster->posts, review, self->roster);
    /* By index, since sending drops a peer that has gone. */
    for (guint i = 0; i < self->hub->peers->len; i++) consider(self, self->hub->peers->pdata[i]);
}

void holders_reserve(host *self, const peer *heir) {
    post *wanted = post_of(self, heir->kind, heir->post);
    wanted->reserved = true;
    if (!wanted->holder || wanted->dismissed) return;
    wanted->dismissed = true;
    tell(self, wanted, BERTH_HOLDER_DISMISSED, &(berth_holder_dismissed){.term = wanted->term});
}

void holders_release(host *self) {
    GHashTableIter posts;
    g_hash_table_iter_init(&posts, self->roster->posts);
    for (post *each = NULL; g_hash_table_iter_next(&posts, NULL, (void **)&each);) each->reserved = false;
}

static gboolean has_term(G_GNUC_UNUSED void *key, void *value, void *term) {
    const post *each = value;
    return each->holder && each->term == *(int64_t *)term;
}

void holders_resign(host *self, int64_t term) {
    post *held = g_hash_table_find(self->roster->posts, has_term, &term);
    if (!held) return;
    peer *holder = hub_peer(self->hub, held->holder);
    if (holder && held->dismissed)
        holder->standby = true;
    else
        g_ptr_array_remove(self->hub->peers, holder);
    vacate(held);
}

void holders_fence(const roster *all, const peer *silent) {
    if (silent->kind != BERTH_PLUGIN_KIND_DECIDES && !silent->standby)
        g_hash_table_add(all->fenced, g_bytes_ref(silent->channel->route));
}

int holders_check(const host *self, const channel *from, berth_topic topic, berth_error *err) {
    if (topic == BERTH_REQUEST_PLUGIN_JOIN || topic == BERTH_REQUEST_PLUGIN_RESIGN) return 0;
    if (is_fenced(self->roster, from))
        return berth_fail_as(err, "denied", "this plugin was deposed for its silence, and must join again");
    const peer *sender = hub_peer(self->hub, from);
    if (!sender || !sender->standby || sender->kind == BERTH_PLUGIN_KIND_DECIDES ||
        topic == BERTH_REQUEST_PLUGIN_READY || topic == BERTH_REQUEST_PLUGIN_ALIVE ||
        topic == BERTH_REQUEST_PLUGIN_FAULT)
        return 0;
    return berth_fail_as(err, "denied", "\"%s\" is a standby, and only the active holder may act", sender->post);
}
