/* Loads, unloads, swaps and scales plugins on a live host, one change at a time. A newcomer is a standby until all
 * newcomers have caught up and, if they act, one has started in place of the holder. Nothing is removed before then,
 * and only by plugins_tend: between rounds, and never beneath a call into a plugin on the loop. */
#include "host/plugins/hosted.h"

#include <inttypes.h>

/* How many times plugin_timeout a holder has to stop and its successor to start. */
enum { HANDOVER_FACTOR = 4 };

#define SHADOW "-shadow"

const char *plugins_shadow_name(const char *name) {
    g_autofree char *full = g_strconcat(name, SHADOW, NULL);
    return g_intern_string(full);
}

const char *plugins_shadow_path(const plugins *self, const char *name) {
    const hosted *shadow = hosted_named(self, plugins_shadow_name(name));
    return shadow ? shadow->path : NULL;
}

static int check_order(const plugins *self, const change_order *order, berth_error *err) {
    const char *name = order->name;
    if (!self->setup.state_dir) return berth_fail_as(err, "unavailable", "this host is only planning");
    if (self->change.asker) return berth_fail_as(err, "conflict", "another change of plugins is under way");
    const bool shadows = order->verb == CHANGE_SHADOW;
    if (!shadows && hosted_elsewhere(self, name))
        return berth_fail_as(err, "conflict", "\"%s\" runs elsewhere; start and stop it there with `berth plugin run`",
                             name);
    const hosted *present = hosted_named(self, name);
    const bool known = present || (shadows && hosted_elsewhere(self, name));
    if (present && present->part != PEER_SERVES && (order->verb != CHANGE_UNLOAD || present->part == PEER_STANDS_IN))
        return berth_fail_as(err, "conflict", "\"%s\" only %s a stage; change that stage instead", name,
                             present->part == PEER_SHADOWS ? "shadows" : "stands in for");
    if (shadows && present && present->kind != BERTH_PLUGIN_KIND_DECIDES)
        return berth_fail(err, "\"%s\" is no stage of a round, so it can have no shadow", name);
    if (order->verb == CHANGE_SWAP && known && !order->path && !plugins_shadow_path(self, name))
        return berth_fail_as(err, "not-found", "\"%s\" has no shadow to promote; name a file", name);
    if (order->verb == CHANGE_LOAD && known)
        return berth_fail_as(err, "conflict", "there is a plugin \"%s\" already; swap it instead", name);
    if (order->verb != CHANGE_LOAD && !known)
        return berth_fail_as(err, "not-found", "the host has started no plugin \"%s\" (see `berth plugins`)", name);
    if (order->verb == CHANGE_SCALE && (order->replicas < 1 || order->replicas > MOST_REPLICAS))
        return berth_fail(err, "a plugin has from 1 to %d replicas, not %" PRId64, MOST_REPLICAS, order->replicas);
    if (order->path && !g_path_is_absolute(order->path))
        return berth_fail(err, "the path \"%s\" is not absolute", order->path);
    return 0;
}

berth_labels changeover_merge(const plugin_setting *old, const berth_labels *changes, berth_arena *arena) {
    berth_labels merged = {0};
    for (uint32_t i = 0; old && i < old->settings.count; i++)
        if (!berth_label_of(changes, old->settings.items[i].name)) BERTH_PUSH(arena, merged, old->settings.items[i]);
    for (uint32_t i = 0; i < changes->count; i++)
        if (*changes->items[i].value) BERTH_PUSH(arena, merged, changes->items[i]);
    return merged;
}

/* Marks all but `kept` of a plugin's replicas as leaving, standbys first, and returns how many it has. */
static int64_t mark_leavers(const plugins *self, const char *name, int64_t kept) {
    int64_t count = 0;
    for (int active = 1; active >= 0; active--)
        for (guint i = 0; i < self->hosted->len; i++) {
            hosted *each = self->hosted->pdata[i];
            const peer *joined = hosted_peer(self, each);
            if (!each->retired && g_str_equal(each->setting.name, name) && active == (joined && !joined->standby))
                each->leaving = ++count > kept;
        }
    return count;
}

static void undo(plugins *self) {
    for (guint i = self->hosted->len; i-- > 0;) {
        hosted *each = self->hosted->pdata[i];
        each->leaving = false;
        if (each->arriving) hosted_retire(self, each);
    }
}

int plugins_change(plugins *self, const change_order *order, channel *asker, GBytes *tag, berth_arena *arena,
                   berth_error *err) {
    if (check_order(self, order, err)) return -1;
    const hosted *old = hosted_named(self, order->name);
    const hosted *promoted =
        order->verb == CHANGE_SWAP && !order->path ? hosted_named(self, plugins_shadow_name(order->name)) : NULL;
    const bool shadows = order->verb == CHANGE_SHADOW, scales = order->verb == CHANGE_SCALE;
    const char *name = shadows ? plugins_shadow_name(order->name) : order->name;
    /* What the newcomers take their settings from, and in a promotion or a scale their file. */
    const hosted *model = promoted ? promoted : old;
    const char *path = model && (promoted || scales) ? model->path : order->path;
    berth_labels settings =
        changeover_merge(model ? &model->setting : hosted_elsewhere(self, order->name), &order->settings, arena);
    int64_t present = mark_leavers(self, name, scales ? order->replicas : 0);
    int64_t wanted = scales ? order->replicas - present : path ? MAX(1, present) : 0;
    for (int64_t i = 0; i < wanted; i++) {
        if (hosted_add(self, name, shadows ? PEER_SHADOWS : PEER_SERVES, path, &settings, err) == 0) continue;
        undo(self);
        return -1;
    }
    const char *candidate = order->verb == CHANGE_SWAP ? plugins_shadow_path(self, name) : NULL;
    if (order->verb == CHANGE_UNLOAD || (candidate && !g_strcmp0(candidate, path)))
        mark_leavers(self, plugins_shadow_name(name), 0);
    self->change = (changeover){.name = g_intern_string(name),
                                .verb = order->verb,
                                .replaces = !scales,
                                .asker = channel_ref(asker),
                                .tag = tag ? g_bytes_ref(tag) : NULL};
    return 0;
}

static int check_newcomer(const hosted *old, const hosted *fresh, berth_error *err) {
    if (old->kind != fresh->kind)
        return berth_fail(err, "its kind is \"%s\", not \"%s\"", codec_words_plugin_kind[fresh->kind],
                          codec_words_plugin_kind[old->kind]);
    for (berth_topic topic = 1; fresh->kind == BERTH_PLUGIN_KIND_DECIDES && (int)topic < CODEC_TOPICS; topic++)
        if (old->handles[topic] && !fresh->handles[topic] && topic != BERTH_ROUND_VICTIMS)
            return berth_fail(err, "it does not handle %s", codec_topics[topic].name);
    return 0;
}

int changeover_admit(plugins *self, hosted *plugin, const berth_request_plugin_join *request, berth_error *err) {
    if (plugin->retired) return berth_fail_as(err, "conflict", "\"%s\" has been unloaded", plugin->setting.name);
    plugin->kind = request->kind;
    memset(plugin->handles, 0, sizeof plugin->handles);
    for (uint32_t i = 0; i < request->topics.count; i++)
        plugin->handles[codec_find_topic(request->topics.items[i], strlen(request->topics.items[i]))] = true;
    const bool shadows = plugin->part == PEER_SHADOWS;
    if (shadows && request->hook && !request->topics.count)
        return berth_fail(err, "a hook cannot be a shadow; try it with `berth plan` or `berth simulate`");
    if (shadows && request->kind != BERTH_PLUGIN_KIND_DECIDES)
        return berth_fail(err, "a shadow must be a plugin that decides");
    g_autofree char *name =
        g_strndup(plugin->setting.name, strlen(plugin->setting.name) - (shadows ? strlen(SHADOW) : 0));
    const hosted *old = hosted_named(self, name);
    return plugin->arriving && old ? check_newcomer(old, plugin, err) : 0;
}

void changeover_discard(plugins *self) {
    if (self->change.asker) channel_unref(self->change.asker);
    if (self->change.handing_over) posts_release(self);
    g_bytes_unref(self->change.tag);
    self->change = (changeover){0};
}

static void conclude(plugins *self, berth_topic topic, const void *reply) {
    g_autoptr(GBytes) body = wire_encode(topic, reply, CODEC_FULL);
    hub_reply(self->hub, self->change.asker, topic, body, self->change.tag);
    changeover_discard(self);
}

static void give_up(plugins *self, const hosted *fresh, const char *cause) {
    const char *name = self->change.name;
    g_autofree char *stays = hosted_named(self, name) ? g_strdup_printf("; \"%s\" stays as it was", name) : NULL;
    g_autofree char *text = g_strdup_printf("cannot load %s: %s%s", fresh->path, cause, stays ? stays : "");
    log_at(BERTH_LOG_ERROR, "berth", "%s", text);
    undo(self);
    conclude(self, BERTH_REPLY_ERROR, &(berth_reply_error){"invalid", text});
}

static void log_change(const plugins *self) {
    const hosted *plugin = hosted_named(self, self->change.name);
    if (!plugin)
        log_at(BERTH_LOG_INFO, "berth", "plugin \"%s\" is unloaded", self->change.name);
    else if (self->change.replaces)
        log_at(BERTH_LOG_INFO, "berth", "plugin \"%s\" now runs from %s", self->change.name, plugin->path);
    else
        log_at(BERTH_LOG_INFO, "berth", "plugin \"%s\" is scaled", self->change.name);
}

static void take_over(plugins *self) {
    static const char *const VERBS[] = {
        [CHANGE_LOAD] = "loaded", [CHANGE_UNLOAD] = "unloaded", [CHANGE_SWAP] = "swapped", [CHANGE_SCALE] = "scaled"};
    bool is_shadow = false, wakes = false;
    for (guint i = self->hosted->len; i-- > 0;) {
        hosted *each = self->hosted->pdata[i];
        const bool decides = each->kind == BERTH_PLUGIN_KIND_DECIDES && each->part == PEER_SERVES;
        is_shadow |=
            (each->arriving || each->leaving) && each->part == PEER_SHADOWS && each->setting.name == self->change.name;
        wakes |= (each->arriving || each->leaving) && decides && self->change.replaces;
        if (each->arriving && decides) hosted_peer(self, each)->standby = false;
        each->arriving = false;
        if (each->leaving) hosted_retire(self, each);
    }
    log_change(self);
    if (wakes) fallback_forgive(self, self->change.name);
    if (!is_shadow) stored_record(self, self->change.name, VERBS[self->change.verb], wakes);
    berth_topic missing = hub_missing_stage(self->hub);
    g_autofree char *text = missing ? g_strdup_printf("nothing is admitted until a plugin that handles %s joins",
                                                      codec_topics[missing].name)
                                    : NULL;
    const char *warning = text;
    conclude(self, BERTH_REPLY_DONE, &(berth_reply_done){.warnings = {&warning, warning != NULL, 0}});
}

typedef struct {
    const hosted *any; /* NULL if there are none */
    bool ended, caught_up, holds;
} newcomers;

static newcomers survey(const plugins *self) {
    newcomers found = {.caught_up = true};
    for (guint i = 0; i < self->hosted->len; i++) {
        const hosted *each = self->hosted->pdata[i];
        if (!each->arriving) continue;
        const peer *joined = hosted_peer(self, each);
        found.any = each;
        found.ended |= !each->pid;
        found.caught_up &= joined && joined->ready;
        found.holds |= joined && !joined->standby;
    }
    return found;
}

static void advance(plugins *self, bool between_rounds) {
    changeover *change = &self->change;
    newcomers fresh = survey(self);
    bool needs_post = fresh.any && change->replaces && fresh.any->kind != BERTH_PLUGIN_KIND_DECIDES && !fresh.holds;
    if (fresh.any && *change->failure.code) {
        give_up(self, fresh.any, change->failure.message);
    } else if (fresh.any && fresh.ended) {
        give_up(self, fresh.any, "its process ended or hung before it caught up; see the host's log");
    } else if (needs_post && change->handing_over) {
        if (monotonic_now() > change->deadline) give_up(self, fresh.any, "the active plugin does not stop");
    } else if (needs_post && fresh.caught_up) {
        change->handing_over = true;
        change->deadline = monotonic_now() + HANDOVER_FACTOR * (self->settings->plugin_timeout + WIRE_HEARTBEAT_MS);
        posts_reserve(self, hosted_peer(self, fresh.any));
    } else if (fresh.caught_up && between_rounds) {
        take_over(self);
    }
}

void plugins_tend(plugins *self, bool between_rounds) {
    for (guint i = self->hosted->len; i-- > 0;) {
        hosted *each = self->hosted->pdata[i];
        if (each->retired && g_atomic_int_get(&each->thread_ended)) g_ptr_array_remove_index(self->hosted, i);
    }
    if (self->change.asker) advance(self, between_rounds);
    if (between_rounds) fallback_tend(self);
    posts_tend(self);
}
