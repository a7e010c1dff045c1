/* Appoints the holders of posts. A post is given away only when its last holder is sure to have stopped: it has
 * resigned, its process or thread has ended, or its lease has run out. Only a plugin that the host has not started
 * needs a lease, so a host that is busy or stopped does not disturb its own.
 *
 * A post has one office, or one for each replica if they split the pools. Which office has a pool follows from their
 * number and from a list of names, and those change only while all are vacant. So no pool ever has two holders. */
#include "host/plugins/hosted.h"

/* For a callback that began just within the lease, and for clocks that run at different rates. */
enum { LEASE_MARGIN_MS = 500 };

typedef struct {
    channel *holder; /* NULL if the office is vacant */
    char *name;      /* this and `pid` are as the holder joined */
    int64_t pid, term;
    bool supervised, dismissed;
    berth_time lease, lease_end;
} office;

typedef struct {
    GArray *offices;
    berth_arena *arena;  /* of the next */
    berth_strings names; /* of the pools and blocks that there were when the offices were made */
    bool reserved;
} post;

#define EACH_OFFICE(each, of)                                                                                          \
    for (office * (each) = (office *)(of)->offices->data; (each) < (office *)(of)->offices->data + (of)->offices->len; \
         (each)++)

static void vacate(void *data) {
    office *self = data;
    g_clear_pointer(&self->holder, channel_unref);
    g_free(self->name);
    *self = (office){0};
}

static post *post_new(void) {
    post *self = g_new(post, 1);
    *self = (post){.offices = g_array_new(FALSE, TRUE, sizeof(office)), .arena = berth_arena_new()};
    g_array_set_clear_func(self->offices, vacate);
    g_array_set_size(self->offices, 1);
    return self;
}

static void post_free(void *data) {
    post *self = data;
    g_array_unref(self->offices);
    berth_arena_free(self->arena);
    g_free(self);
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
    if (!found) g_hash_table_insert(self->posts, g_steal_pointer(&key), found = post_new());
    return found;
}

static bool is_fenced(const plugins *self, const channel *from) {
    return from->route && g_hash_table_contains(self->fenced, from->route);
}

static office *office_of(const post *self, const channel *from) {
    EACH_OFFICE(each, self) if (each->holder && channel_same(each->holder, from)) return each;
    return NULL;
}

static bool is_vacant(const post *self) {
    EACH_OFFICE(each, self) if (each->holder) return false;
    return true;
}

static bool has_stopped(const plugins *self, const office *held) {
    if (hub_peer(self->hub, held->holder)) return false;
    if (held->supervised) return !hosted_find(self, held->holder, held->name, held->pid);
    /* A local connection breaks only when its process lets go of it. */
    if (!held->holder->remote && !is_fenced(self, held->holder)) return true;
    return !held->lease || monotonic_now() > held->lease_end + LEASE_MARGIN_MS;
}

static void review(const plugins *self, post *held) {
    EACH_OFFICE(each, held) {
        const peer *holder = each->holder ? hub_peer(self->hub, each->holder) : NULL;
        if (holder) each->lease_end = MAX(each->lease_end, holder->answered_at + each->lease);
        if (each->holder && has_stopped(self, each)) vacate(each);
    }
}

/* A resignation needs no other proof than the term, so it is not one that can be guessed. */
static void install(office *self, channel *holder, const char *name, int64_t pid, bool supervised) {
    *self = (office){.holder = channel_ref(holder),
                     .name = g_strdup(name),
                     .pid = pid,
                     .term = (int64_t)(g_random_int() >> 12) << 32 | g_random_int() | 1,
                     .supervised = supervised};
}

int posts_admit(plugins *self, channel *from, const char *name, const berth_request_plugin_join *request, bool *standby,
                berth_error *err) {
    post *wanted = post_of(self, request->kind, name);
    EACH_OFFICE(each, wanted) {
        if (each->holder && (channel_same(each->holder, from) ? request->term != each->term : has_stopped(self, each)))
            vacate(each);
    }
    if (!request->stands_by && (!is_vacant(wanted) || wanted->reserved))
        return berth_fail_as(err, "conflict", "\"%s\" is active already, and this plugin cannot stand by", name);
    if (!request->stands_by) {
        g_array_set_size(wanted->offices, 1);
        install((office *)wanted->offices->data, from, request->name, request->pid, false);
    }
    const office *own = office_of(wanted, from);
    *standby = !own || own->dismissed;
    if (from->route) g_hash_table_remove(self->fenced, from->route);
    return 0;
}

static void tell(plugins *self, const office *about, berth_topic topic, const void *message) {
    g_autoptr(GBytes) body = wire_encode(topic, message, CODEC_FULL);
    hub_reply(self->hub, about->holder, topic, body, NULL);
}

static void appoint(plugins *self, const post *of, office *vacant, peer *heir) {
    const bool supervised = hosted_as(self, heir) != NULL;
    install(vacant, heir->channel, heir->said->name, heir->said->pid, supervised);
    vacant->lease = supervised ? 0 : self->settings->plugin_timeout + WIRE_HEARTBEAT_MS;
    vacant->lease_end = heir->answered_at + vacant->lease;
    heir->standby = heir->ready = false;
    if (heir->said->kind == BERTH_PLUGIN_KIND_EXECUTES)
        self->setup.on_executor(self->setup.context, executor_of_plugin(self->settings, heir->post), heir->said);
    if (*self->setup.started && !self->setup.clock)
        self->setup.on_event(self->setup.context, BERTH_EVENT_PLUGIN_APPOINTED,
                             &(berth_event_plugin_appointed){.plugin = heir->post, .pid = heir->said->pid}, false);
    berth_holder_share share = {
        .index = vacant - (office *)of->offices->data, .holders = of->offices->len, .names = of->names};
    tell(self, vacant, BERTH_HOLDER_APPOINTED,
         &(berth_holder_appointed){
             .term = vacant->term, .lease = vacant->lease, .share = share.holders > 1 ? &share : NULL});
}

static void dismiss_all(plugins *self, const post *held) {
    EACH_OFFICE(each, held) {
        if (!each->holder || each->dismissed) continue;
        each->dismissed = true;
        tell(self, each, BERTH_HOLDER_DISMISSED, &(berth_holder_dismissed){.term = each->term});
    }
}

/* Each replica of a simulation would have a cloud of its own. */
static bool splits(const plugins *self, const peer *each) {
    return each->said->splits && each->said->kind == BERTH_PLUGIN_KIND_ACTS && !self->setup.clock;
}

/* Returns the first standby that could take an office, and counts them. */
static peer *find_heirs(const plugins *self, const post *wanted, bool must_split, guint *count) {
    peer *first = NULL;
    *count = 0;
    for (guint i = 0; i < self->hub->peers->len; i++) {
        peer *each = self->hub->peers->pdata[i];
        if (each->said->kind == BERTH_PLUGIN_KIND_DECIDES || !each->standby || !each->ready || each->silence ||
            (must_split && !splits(self, each)) || post_of(self, each->said->kind, each->post) != wanted)
            continue;
        const hosted *plugin = hosted_as(self, each);
        if (wanted->reserved != (plugin && plugin->arriving) || office_of(wanted, each->channel)) continue;
        if (!(*count)++) first = each;
    }
    return first;
}

/* Pools and then blocks, so that each kind is dealt evenly. */
static void make_offices(const plugins *self, post *vacant, guint count) {
    g_array_set_size(vacant->offices, count);
    berth_arena_clear(vacant->arena);
    vacant->names = (berth_strings){0};
    const berth_pool_spec_list pools = berth_all_pools(self->hub->state, vacant->arena);
    g_autoptr(GHashTable) blocks = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < pools.count; i++)
        BERTH_PUSH(vacant->arena, vacant->names, berth_format(vacant->arena, "%s", pools.items[i]->name));
    for (uint32_t i = 0; i < pools.count; i++)
        if (pools.items[i]->block && g_hash_table_add(blocks, (char *)pools.items[i]->block))
            BERTH_PUSH(vacant->arena, vacant->names, berth_format(vacant->arena, "%s", pools.items[i]->block));
}

/* Whether every holder splits, and can be expected to resign at once. Until then the others had better work on. */
static bool can_deal_anew(const plugins *self, const post *held) {
    EACH_OFFICE(each, held) {
        const peer *holder = each->holder ? hub_peer(self->hub, each->holder) : NULL;
        if (each->holder && (!holder || holder->silence || !splits(self, holder))) return false;
    }
    return true;
}

static void fill(plugins *self, post *wanted) {
    guint heirs = 0;
    if (is_vacant(wanted)) {
        find_heirs(self, wanted, true, &heirs);
        make_offices(self, wanted, MAX(1, heirs));
    }
    EACH_OFFICE(each, wanted) if (each->dismissed) return;
    bool is_short = false;
    EACH_OFFICE(each, wanted) {
        peer *heir = each->holder ? NULL : find_heirs(self, wanted, wanted->offices->len > 1, &heirs);
        if (heir) appoint(self, wanted, each, heir);
        is_short |= !each->holder;
    }
    if (!wanted->reserved && can_deal_anew(self, wanted) && (is_short || find_heirs(self, wanted, true, &heirs)))
        dismiss_all(self, wanted);
}

static gboolean is_unused(G_GNUC_UNUSED void *key, void *value, void *context) {
    review(context, value);
    return is_vacant(value) && !((const post *)value)->reserved;
}

static bool is_short_of_holders(const post *self) {
    EACH_OFFICE(each, self) if (!each->holder) return true;
    return false;
}

void posts_tend(plugins *self) {
    g_hash_table_foreach_remove(self->posts, is_unused, self);
    /* By index, since sending drops a peer that has gone. */
    for (guint i = 0; i < self->hub->peers->len; i++) {
        const peer *each = self->hub->peers->pdata[i];
        if (each->said->kind == BERTH_PLUGIN_KIND_DECIDES || !(each->standby || each->said->splits)) continue;
        post *wanted = post_of(self, each->said->kind, each->post);
        if (each->standby ? each->ready : is_short_of_holders(wanted)) fill(self, wanted);
    }
}

void posts_reserve(plugins *self, const peer *heir) {
    post *wanted = post_of(self, heir->said->kind, heir->post);
    wanted->reserved = true;
    dismiss_all(self, wanted);
}

void posts_release(plugins *self) {
    GHashTableIter posts;
    g_hash_table_iter_init(&posts, self->posts);
    for (post *each = NULL; g_hash_table_iter_next(&posts, NULL, (void **)&each);) each->reserved = false;
}

static office *find_term(const plugins *self, int64_t term) {
    GHashTableIter posts;
    g_hash_table_iter_init(&posts, self->posts);
    for (post *held = NULL; g_hash_table_iter_next(&posts, NULL, (void **)&held);)
        EACH_OFFICE(each, held) if (each->holder && each->term == term) return each;
    return NULL;
}

void posts_resign(plugins *self, int64_t term) {
    office *held = find_term(self, term);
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
