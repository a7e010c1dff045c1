/* The requests by which plugins join the bus, stay on it and are changed. */
#include "base/log.h"
#include "host/plugins/posts.h"
#include "host/serve/call.h"

#include <inttypes.h>

/* A stranger shares the post of a member that was swapped in under another name than its own. */
static const char *post_for(const hub *bus, const member *plugin, const char *name) {
    if (plugin) return plugin->setting.name;
    for (guint i = 0; i < bus->peers->len; i++) {
        const peer *other = bus->peers->pdata[i];
        if (g_str_equal(other->name, name)) return other->post;
    }
    return name;
}

/* Two plugins for one executor would each start every job, and two policies for one stage would take turns. */
static int check_rival(const call *self, const char *post, const peer *other, berth_error *err) {
    const berth_request_plugin_join *request = self->body;
    const host_settings *settings = self->host->ledger->settings;
    if (other->kind != request->kind) return 0;
    if (other->kind == BERTH_PLUGIN_KIND_EXECUTES &&
        !g_strcmp0(executor_of_plugin(settings, post), executor_of_plugin(settings, other->post)))
        return berth_fail_as(err, "conflict", "\"%s\" is the executor already", other->name);
    for (uint32_t i = 0; other->kind == BERTH_PLUGIN_KIND_DECIDES && i < request->topics.count; i++) {
        berth_topic topic = codec_find_topic(request->topics.items[i], strlen(request->topics.items[i]));
        if (topic && other->handles[topic])
            return berth_fail_as(err, "conflict", "\"%s\" handles %s already", other->name, codec_topics[topic].name);
    }
    return 0;
}

static int check_joiner(const call *self, member *plugin, const char *post, berth_error *err) {
    const berth_request_plugin_join *request = self->body;
    const hub *bus = self->host->hub;
    if (plugin && changeover_admit(self->host, plugin, request, err)) return -1;
    if (request->admitted_only && (request->kind == BERTH_PLUGIN_KIND_DECIDES || request->topics.count))
        return berth_fail(err, "plugin \"%s\" takes part in rounds, so it cannot be admitted_only", request->name);
    if (request->model && request->model != MODEL_VERSION)
        return berth_fail_as(err, "conflict",
                             "plugin \"%s\" folds events by model %" PRId64 ", but the host by model %d", request->name,
                             request->model, MODEL_VERSION);
    const peer *former = hub_peer(bus, self->from);
    for (guint i = 0; i < bus->peers->len; i++) {
        const peer *other = bus->peers->pdata[i];
        if (other != former && !g_str_equal(other->post, post) && check_rival(self, post, other, err)) return -1;
    }
    return 0;
}

static berth_labels settings_for(const roster *all, const member *plugin, const char *post) {
    if (!plugin) plugin = roster_named(all, post);
    const plugin_setting *setting = plugin ? &plugin->setting : roster_expected(all, post);
    return setting ? setting->settings : (berth_labels){0};
}

int membership_join(const call *self, berth_error *err) {
    const berth_request_plugin_join *request = self->body;
    host *server = self->host;
    member *plugin = roster_find(server->roster, self->from, request->name, request->pid);
    const char *post = berth_format(server->ledger->scratch, "%s", post_for(server->hub, plugin, request->name));
    berth_reply_welcome welcome = {.state_dir = server->state_dir,
                                   .settings = settings_for(server->roster, plugin, post),
                                   .standby = plugin && plugin->arriving,
                                   .cloud = server->options->cloud};
    if (self->from->remote) welcome.state_mark = runtime_mark_directory(server->state_dir, server->ledger->scratch);
    if (check_joiner(self, plugin, post, err) ||
        (request->kind != BERTH_PLUGIN_KIND_DECIDES &&
         holders_admit(server, self->from, post, request, &welcome.standby, err))) {
        if (plugin && plugin->arriving) server->change.failure = *err;
        return -1;
    }
    if (request->kind == BERTH_PLUGIN_KIND_EXECUTES)
        welcome.executor = executor_of_plugin(server->ledger->settings, post);
    if (welcome.executor && !welcome.standby)
        executor_note(server->ledger, welcome.executor,
                      (executor_needs){request->needs_command, request->needs_image, request->needs_pods_apart});
    log_at(BERTH_LOG_DEBUG, "berth", "plugin \"%s\" has joined%s", request->name,
           welcome.standby ? " as a standby" : "");
    hub_join(server->hub, self->from, post, request, &welcome, self->tag);
    return 1;
}

static int change(const call *self, change_order order, berth_error *err) {
    return changeover_begin(self->host, &order, self->from, self->tag, err) ? -1 : 1;
}

int membership_load(const call *self, berth_error *err) {
    const berth_request_plugin_load *request = self->body;
    return change(self,
                  (change_order){
                      .verb = CHANGE_LOAD, .name = request->name, .path = request->path, .settings = request->settings},
                  err);
}

int membership_unload(const call *self, berth_error *err) {
    const berth_request_plugin_unload *request = self->body;
    return change(self, (change_order){.verb = CHANGE_UNLOAD, .name = request->name}, err);
}

int membership_swap(const call *self, berth_error *err) {
    const berth_request_plugin_swap *request = self->body;
    return change(self,
                  (change_order){
                      .verb = CHANGE_SWAP, .name = request->name, .path = request->path, .settings = request->settings},
                  err);
}

int membership_scale(const call *self, berth_error *err) {
    const berth_request_plugin_scale *request = self->body;
    return change(self, (change_order){.verb = CHANGE_SCALE, .name = request->name, .replicas = request->replicas},
                  err);
}

/* Posts are tended at once, so that a first holder is not seen as ready before it has started. */
int membership_ready(const call *self, G_GNUC_UNUSED berth_error *err) {
    hub_peer(self->host->hub, self->from)->ready = true;
    holders_tend(self->host);
    return 0;
}

/* And here, so that no lease is renewed without its post knowing. */
int membership_alive(const call *self, G_GNUC_UNUSED berth_error *err) {
    health_note_answer(hub_peer(self->host->hub, self->from), ((berth_request_plugin_alive *)self->body)->seq);
    holders_tend(self->host);
    return 0;
}

int membership_resign(const call *self, G_GNUC_UNUSED berth_error *err) {
    holders_resign(self->host, ((berth_request_plugin_resign *)self->body)->term);
    return 0;
}

int membership_fault(const call *self, G_GNUC_UNUSED berth_error *err) {
    const berth_request_plugin_fault *request = self->body;
    host *server = self->host;
    const peer *from = hub_peer(server->hub, self->from);
    const member *plugin = roster_member(server->roster, from);
    if (plugin && plugin->arriving) {
        berth_fail(&server->change.failure, "%s", request->message);
        return 0;
    }
    /* A plugin inside the host cannot be started again without it. */
    if (plugin && (server->virtual_time || (request->fatal && (plugin->descriptor || !server->started)))) {
        berth_fail(&server->failure, "%s", request->message);
        lineup_blame(&plugin->setting, &server->failure);
    } else {
        log_at(BERTH_LOG_ERROR, from->name, "%s", request->message);
        if (from->kind == BERTH_PLUGIN_KIND_DECIDES) rounds_fail(server);
    }
    return 0;
}
