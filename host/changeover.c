/* Loads, unloads and swaps plugins on a live host, one change at a time. A newcomer is a standby, which gets no round,
 * until it has caught up. Nothing is removed before then, and only by changeover_tend: between rounds, and never
 * beneath a call into a plugin on the loop. */
#include "host/loop.h"

static bool is_cloud(const char *name) {
    return g_str_equal(name, "fleet-manager") || g_str_equal(name, "capacity-blocks");
}

static int check_supported(const char *name, berth_plugin_kind kind, berth_error *err) {
    if (kind != BERTH_PLUGIN_KIND_EXECUTES && !is_cloud(name)) return 0;
    return berth_fail(err, "\"%s\" is %s, which cannot be changed on a live host; restart the host instead", name,
                      is_cloud(name) ? "a cloud plugin" : "an executor");
}

static member *named(const roster *all, const char *name) {
    for (guint i = 0; i < all->members->len; i++) {
        member *each = all->members->pdata[i];
        if (!each->retired && g_str_equal(each->setting.name, name)) return each;
    }
    return NULL;
}

static int check_leaver(const member *old, const char *name, berth_error *err) {
    if (!old) return berth_fail_as(err, "not-found", "the host has started no plugin \"%s\"", name);
    if (check_supported(name, old->kind, err)) return -1;
    if (!old->thread) return 0;
    return berth_fail(err, "\"%s\" runs on a thread of the host, and can be changed only with runs = \"process\"",
                      name);
}

int changeover_begin(host *self, const char *name, bool removes, const char *path, channel *asker, GBytes *tag,
                     berth_error *err) {
    if (!self->state_dir) return berth_fail_as(err, "unavailable", "this host is only planning");
    if (self->change.asker) return berth_fail_as(err, "conflict", "another change of plugins is under way");
    member *old = named(self->roster, name), *fresh = NULL;
    if (removes && check_leaver(old, name, err)) return -1;
    if (!removes && old)
        return berth_fail_as(err, "conflict", "there is a plugin \"%s\" already; swap it instead", name);
    if (path && !g_path_is_absolute(path)) return berth_fail(err, "the path \"%s\" is not absolute", path);
    if (path && !(fresh = roster_add_standby(self->roster, name, path, old, err))) return -1;
    self->change =
        (changeover){.old = old, .fresh = fresh, .asker = channel_ref(asker), .tag = tag ? g_bytes_ref(tag) : NULL};
    return 0;
}

/* Two plugins in one stage would both answer each round. */
static int check_stage(const host *self, berth_topic topic, berth_error *err) {
    const member *old = self->change.old, *fresh = self->change.fresh;
    const char *name = codec_topics[topic].name;
    if (old && old->handles[topic] && !fresh->handles[topic] && topic != BERTH_ROUND_VICTIMS)
        return berth_fail(err, "it does not handle %s", name);
    const peer *leaver = old ? roster_peer(self->roster, old) : NULL;
    for (guint i = 0; fresh->handles[topic] && !(old && old->handles[topic]) && i < self->hub->peers->len; i++) {
        const peer *other = self->hub->peers->pdata[i];
        if (other != leaver && !other->standby && other->kind == BERTH_PLUGIN_KIND_DECIDES && other->handles[topic])
            return berth_fail_as(err, "conflict", "\"%s\" handles %s already", other->name, name);
    }
    return 0;
}

static int check_standby(const host *self, const char *own_name, berth_error *err) {
    const member *old = self->change.old, *fresh = self->change.fresh;
    if (check_supported(own_name, fresh->kind, err)) return -1;
    if (old && old->kind != fresh->kind)
        return berth_fail(err, "its kind is \"%s\", not \"%s\"", codec_words_plugin_kind[fresh->kind],
                          codec_words_plugin_kind[old->kind]);
    for (berth_topic topic = 1; fresh->kind == BERTH_PLUGIN_KIND_DECIDES && (int)topic < CODEC_TOPICS; topic++)
        if (check_stage(self, topic, err)) return -1;
    return 0;
}

int changeover_admit(host *self, member *plugin, const berth_request_plugin_join *request, berth_error *err) {
    if (plugin->retired) return berth_fail_as(err, "conflict", "\"%s\" has been unloaded", plugin->setting.name);
    plugin->kind = request->kind;
    memset(plugin->handles, 0, sizeof plugin->handles);
    for (uint32_t i = 0; i < request->topics.count; i++)
        plugin->handles[codec_find_topic(request->topics.items[i], strlen(request->topics.items[i]))] = true;
    if (!plugin->standby || check_standby(self, request->name, err) == 0) return 0;
    self->change.failure = *err;
    return -1;
}

void changeover_discard(host *self) {
    if (self->change.asker) channel_unref(self->change.asker);
    g_bytes_unref(self->change.tag);
    self->change = (changeover){0};
}

static void conclude(host *self, berth_topic topic, const void *reply) {
    g_autoptr(GBytes) body = wire_encode(topic, reply, CODEC_FULL);
    hub_reply(self->hub, self->change.asker, topic, body, self->change.tag);
    changeover_discard(self);
}

static void give_up(host *self) {
    changeover *change = &self->change;
    const char *cause = *change->failure.code ? change->failure.message
                                              : "its process ended or hung before it caught up; see the host's log";
    g_autofree char *stays =
        change->old ? g_strdup_printf("; \"%s\" stays as it was", change->old->setting.name) : NULL;
    g_autofree char *text = g_strdup_printf("cannot load %s: %s%s", change->fresh->path, cause, stays ? stays : "");
    wire_log("berth", "%s", text);
    roster_retire(self->roster, change->fresh);
    conclude(self, BERTH_REPLY_ERROR, &(berth_reply_error){"invalid", text});
}

static void take_over(host *self, peer *successor) {
    member *old = self->change.old, *fresh = self->change.fresh;
    if (successor) {
        fresh->standby = successor->standby = false;
        wire_log("berth", "plugin \"%s\" now runs from %s", fresh->setting.name, fresh->path);
    } else {
        wire_log("berth", "plugin \"%s\" is unloaded", old->setting.name);
    }
    if (old) roster_retire(self->roster, old);
    berth_topic missing = rounds_missing_stage(self);
    g_autofree char *text = missing ? g_strdup_printf("nothing is admitted until a plugin that handles %s joins",
                                                      codec_topics[missing].name)
                                    : NULL;
    const char *warning = text;
    conclude(self, BERTH_REPLY_DONE, &(berth_reply_done){.warnings = {&warning, warning != NULL, 0}});
}

void changeover_tend(host *self) {
    const changeover *change = &self->change;
    if (!change->asker) return;
    peer *successor = change->fresh ? roster_peer(self->roster, change->fresh) : NULL;
    if (change->fresh && (*change->failure.code || !change->fresh->pid))
        give_up(self);
    else if (!self->rounds.open && (!change->fresh || (successor && successor->ready)))
        take_over(self, successor);
}
