/* The requests by which plugins join the hub, stay on it, take part in rounds and are changed. */
#include "host/serve/hooks/hooks.h"
#include "host/serve/requests/call.h"

int plugin_join(const call *self, berth_error *err) {
    berth_request_plugin_join *request = self->body;
    if (permit_join(&self->who, request, err)) return -1;
    if (self->who.pid) request->pid = self->who.pid;
    return plugins_join(self->host->plugins, self->from, request, self->tag, self->ledger->scratch, err) ? -1 : 1;
}

int plugin_ready(const call *self, G_GNUC_UNUSED berth_error *err) {
    plugins_note_ready(self->host->plugins, self->plugin);
    return 0;
}

int plugin_alive(const call *self, G_GNUC_UNUSED berth_error *err) {
    plugins_note_alive(self->host->plugins, self->plugin, ((berth_request_plugin_alive *)self->body)->seq);
    return 0;
}

int plugin_resign(const call *self, G_GNUC_UNUSED berth_error *err) {
    posts_resign(self->host->plugins, ((berth_request_plugin_resign *)self->body)->term);
    return 0;
}

int plugin_fault(const call *self, G_GNUC_UNUSED berth_error *err) {
    const berth_request_plugin_fault *fault = self->body;
    if (!plugins_fault(self->host->plugins, self->plugin, fault)) return 0;
    hook *from = self->plugin->said->topics.count ? NULL : hooks_of_peer(self->host, self->plugin);
    if (from)
        hook_fail(self->host, from, fault->message);
    else
        rounds_fail(&self->host->rounds, self->plugin, fault->message);
    return 0;
}

int plugin_decide(const call *self, berth_error *err) {
    return rounds_take(&self->host->rounds, self->plugin, self->message, err) ? -1 : 1;
}

int plugin_list(const call *self, G_GNUC_UNUSED berth_error *err) {
    const host *server = self->host;
    const berth_plugin_view_list views = plugins_view(server->plugins, self->ledger->scratch);
    for (guint i = 0; i < server->hub->peers->len; i++) {
        const char *public_key = access_public_key(((const peer *)server->hub->peers->pdata[i])->channel->identity);
        const berth_key_view *key = public_key ? keyring_find(server->listeners.keys, public_key) : NULL;
        if (key) views.items[i]->key = key->name;
        const hook *as_hook = hooks_of_peer(server, server->hub->peers->pdata[i]);
        if (as_hook && (views.items[i]->fault = as_hook->fault)) views.items[i]->health = "failing";
        if (((const peer *)server->hub->peers->pdata[i])->post != server->rounds.culprit) continue;
        views.items[i]->fault = server->rounds.fault;
        if (g_str_equal(views.items[i]->health, "ok")) views.items[i]->health = "failing";
    }
    ((berth_reply_plugins *)self->reply)->plugins = views;
    ((berth_reply_plugins *)self->reply)->stages = latency_view(server->hub->latencies, self->ledger->scratch);
    return 0;
}

static int change(const call *self, change_order order, berth_error *err) {
    return plugins_change(self->host->plugins, &order, self->from, self->tag, self->ledger->scratch, err) ? -1 : 1;
}

int plugin_load(const call *self, berth_error *err) {
    const berth_request_plugin_load *asked = self->body;
    return change(self, (change_order){CHANGE_LOAD, asked->name, asked->path, asked->settings, 0}, err);
}

int plugin_unload(const call *self, berth_error *err) {
    const berth_request_plugin_unload *asked = self->body;
    hook *absent = hooks_find(self->host, asked->name);
    if (absent && absent->spec->unlisted && !absent->channel) {
        absent->spec->unlisted = false;
        return 0;
    }
    return change(self, (change_order){.verb = CHANGE_UNLOAD, .name = asked->name}, err);
}

int plugin_swap(const call *self, berth_error *err) {
    const berth_request_plugin_swap *asked = self->body;
    return change(self, (change_order){CHANGE_SWAP, asked->name, *asked->path ? asked->path : NULL, asked->settings, 0},
                  err);
}

int plugin_scale(const call *self, berth_error *err) {
    const berth_request_plugin_scale *asked = self->body;
    return change(self, (change_order){.verb = CHANGE_SCALE, .name = asked->name, .replicas = asked->replicas}, err);
}

int plugin_shadow(const call *self, berth_error *err) {
    const berth_request_plugin_shadow *asked = self->body;
    if (change(self, (change_order){CHANGE_SHADOW, asked->name, asked->path, asked->settings, 0}, err) < 0) return -1;
    shadows_reset(self->host->rounds.shadows, plugins_shadow_name(asked->name));
    return 1;
}

int plugin_read_shadow(const call *self, berth_error *err) {
    const char *name = ((berth_request_shadow_read *)self->body)->name,
               *path = plugins_shadow_path(self->host->plugins, name);
    if (!path) return berth_fail_as(err, "not-found", "\"%s\" has no shadow (see `berth help plugin shadow`)", name);
    berth_reply_shadow *reply = self->reply;
    shadows_compare(&self->host->rounds);
    *reply = shadows_report(self->host->rounds.shadows, plugins_shadow_name(name), self->ledger->scratch);
    reply->path = path;
    for (guint i = 0; i < self->host->hub->peers->len; i++) {
        const peer *each = self->host->hub->peers->pdata[i];
        if (each->post == plugins_shadow_name(name)) reply->skipped += each->spared;
    }
    return 0;
}
