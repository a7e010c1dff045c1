/* Lets plugins join the hub, and hears of their failures. */
#include "host/plugins/hosted.h"

#include <inttypes.h>

/* A stranger shares the post of a hosted plugin that was swapped in under another name than its own. */
static const char *post_for(const hub *bus, const hosted *plugin, const char *name) {
    if (plugin) return plugin->setting.name;
    for (guint i = 0; i < bus->peers->len; i++) {
        const peer *other = bus->peers->pdata[i];
        if (other->part == PEER_SERVES && g_str_equal(other->said->name, name)) return other->post;
    }
    return name;
}

/* Two plugins for one executor would each start every job, and two policies for one stage would take turns. */
static int check_rival(const plugins *self, const berth_request_plugin_join *request, const char *post,
                       const peer *other, berth_error *err) {
    const host_settings *settings = self->settings;
    if (other->said->kind != request->kind || other->part != PEER_SERVES) return 0;
    if (other->said->kind == BERTH_PLUGIN_KIND_EXECUTES &&
        !g_strcmp0(executor_of_plugin(settings, post), executor_of_plugin(settings, other->post)))
        return berth_fail_as(err, "conflict", "\"%s\" is the executor already", other->said->name);
    for (uint32_t i = 0; other->said->kind == BERTH_PLUGIN_KIND_DECIDES && i < request->topics.count; i++) {
        berth_topic topic = codec_find_topic(request->topics.items[i], strlen(request->topics.items[i]));
        if (topic && other->handles[topic])
            return berth_fail_as(err, "conflict", "\"%s\" handles %s already", other->said->name,
                                 codec_topics[topic].name);
    }
    return 0;
}

static int check_joiner(plugins *self, const channel *from, const berth_request_plugin_join *request, hosted *plugin,
                        const char *post, berth_error *err) {
    const hub *bus = self->hub;
    if (plugin && changeover_admit(self, plugin, request, err)) return -1;
    if (request->admitted_only && (request->kind == BERTH_PLUGIN_KIND_DECIDES || request->topics.count))
        return berth_fail(err, "plugin \"%s\" takes part in rounds, so it cannot be admitted_only", request->name);
    if (request->model && request->model != MODEL_VERSION)
        return berth_fail_as(err, "conflict",
                             "plugin \"%s\" folds events by model %" PRId64 ", but the host by model %d", request->name,
                             request->model, MODEL_VERSION);
    if (plugin && plugin->part != PEER_SERVES) return 0;
    const peer *former = hub_peer(bus, from);
    for (guint i = 0; i < bus->peers->len; i++) {
        const peer *other = bus->peers->pdata[i];
        if (other != former && !g_str_equal(other->post, post) && check_rival(self, request, post, other, err))
            return -1;
    }
    return 0;
}

static berth_labels settings_for(const plugins *all, const hosted *plugin, const char *post) {
    if (!plugin) plugin = hosted_named(all, post);
    const plugin_setting *setting = plugin ? &plugin->setting : hosted_elsewhere(all, post);
    return setting ? setting->settings : (berth_labels){0};
}

int plugins_join(plugins *self, channel *from, const berth_request_plugin_join *request, GBytes *tag,
                 berth_arena *arena, berth_error *err) {
    hosted *plugin = hosted_find(self, from, request->name, request->pid);
    const char *post = berth_format(arena, "%s", post_for(self->hub, plugin, request->name));
    berth_reply_welcome welcome = {.state_dir = self->setup.state_dir,
                                   .settings = settings_for(self, plugin, post),
                                   .standby = plugin && (plugin->arriving || plugin->part == PEER_SHADOWS ||
                                                         g_hash_table_contains(self->benched, plugin->setting.name)),
                                   .shadow = plugin && plugin->part == PEER_SHADOWS,
                                   .cloud = self->setup.cloud,
                                   .now = *self->setup.now};
    if ((self->setup.trust || self->setup.is_rewound) && request->kind != BERTH_PLUGIN_KIND_DECIDES) {
        welcome.trust = self->setup.trust;
        welcome.epoch = self->hub->state->epoch + !*self->setup.started;
    }
    if (from->remote) welcome.state_mark = runtime_mark_directory(self->setup.state_dir, arena);
    if (check_joiner(self, from, request, plugin, post, err) ||
        (request->kind != BERTH_PLUGIN_KIND_DECIDES && posts_admit(self, from, post, request, &welcome.standby, err))) {
        if (plugin && plugin->arriving) self->change.failure = *err;
        if (plugin && !plugin->is_restored && !*self->setup.started) {
            *self->setup.failure = *err;
            selection_blame(&plugin->setting, self->setup.failure);
        }
        return -1;
    }
    if (request->kind == BERTH_PLUGIN_KIND_EXECUTES) welcome.executor = executor_of_plugin(self->settings, post);
    if (welcome.executor && !welcome.standby) self->setup.on_executor(self->setup.context, welcome.executor, request);
    log_at(BERTH_LOG_DEBUG, "berth", "plugin \"%s\" has joined%s", request->name,
           welcome.standby ? " as a standby" : "");
    hub_join(self->hub, from, post, plugin ? plugin->part : PEER_SERVES, request, &welcome, tag);
    return 0;
}

bool plugins_fault(plugins *self, const peer *from, const berth_request_plugin_fault *request) {
    const hosted *plugin = hosted_as(self, from);
    if (plugin && plugin->arriving) {
        berth_fail(&self->change.failure, "%s", request->message);
        return false;
    }
    /* A plugin inside the host cannot be started again without it. */
    if (plugin && (self->setup.clock ||
                   (request->fatal && (plugin->descriptor || (!*self->setup.started && !plugin->is_restored))))) {
        berth_fail(self->setup.failure, "%s", request->message);
        selection_blame(&plugin->setting, self->setup.failure);
        return false;
    }
    if (from->said->kind == BERTH_PLUGIN_KIND_DECIDES) return true;
    log_at(BERTH_LOG_ERROR, from->said->name, "%s", request->message);
    return false;
}
