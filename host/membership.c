/* The requests by which plugins join the bus, stay on it and are changed. */
#include "host/call.h"

#include <inttypes.h>

/* Two executors would each start every job. */
static int check_joiner(const call *self, berth_error *err) {
    const berth_request_plugin_join *request = self->body;
    const hub *bus = self->host->hub;
    if (request->model && request->model != MODEL_VERSION)
        return berth_fail_as(err, "conflict",
                             "plugin \"%s\" folds events by model %" PRId64 ", but the host by model %d", request->name,
                             request->model, MODEL_VERSION);
    for (guint i = 0; request->kind == BERTH_PLUGIN_KIND_EXECUTES && i < bus->peers->len; i++) {
        const peer *other = bus->peers->pdata[i];
        if (other->kind == BERTH_PLUGIN_KIND_EXECUTES && other != hub_peer(bus, self->from))
            return berth_fail_as(err, "conflict", "\"%s\" is the executor already", other->name);
    }
    return 0;
}

int membership_join(const call *self, berth_error *err) {
    const berth_request_plugin_join *request = self->body;
    host *server = self->host;
    member *plugin = roster_find(server->roster, request->name, request->pid);
    if ((plugin && changeover_admit(server, plugin, request, err)) || check_joiner(self, err)) return -1;
    berth_reply_welcome welcome = {server->state_dir, plugin ? plugin->setting.settings : (berth_labels){0}};
    if (request->kind == BERTH_PLUGIN_KIND_EXECUTES) server->ledger->needs_command = request->needs_command;
    hub_join(server->hub, self->from, request, &welcome, self->tag, server->ledger->state);
    peer *joined = hub_peer(server->hub, self->from);
    if (joined) joined->standby = plugin && plugin->standby;
    return 1;
}

int membership_load(const call *self, berth_error *err) {
    const berth_request_plugin_load *request = self->body;
    return changeover_begin(self->host, request->name, false, request->path, self->from, self->tag, err) ? -1 : 1;
}

int membership_unload(const call *self, berth_error *err) {
    const berth_request_plugin_unload *request = self->body;
    return changeover_begin(self->host, request->name, true, NULL, self->from, self->tag, err) ? -1 : 1;
}

int membership_swap(const call *self, berth_error *err) {
    const berth_request_plugin_swap *request = self->body;
    return changeover_begin(self->host, request->name, true, request->path, self->from, self->tag, err) ? -1 : 1;
}

int membership_ready(const call *self, G_GNUC_UNUSED berth_error *err) {
    hub_peer(self->host->hub, self->from)->ready = true;
    return 0;
}

int membership_alive(const call *self, G_GNUC_UNUSED berth_error *err) {
    health_note_answer(hub_peer(self->host->hub, self->from), ((berth_request_plugin_alive *)self->body)->seq);
    return 0;
}

int membership_fault(const call *self, G_GNUC_UNUSED berth_error *err) {
    const berth_request_plugin_fault *request = self->body;
    host *server = self->host;
    const peer *from = hub_peer(server->hub, self->from);
    const member *plugin = roster_find(server->roster, from->name, from->pid);
    if (from->standby) {
        berth_fail(&server->change.failure, "%s", request->message);
        return 0;
    }
    /* A plugin inside the host cannot be started again without it. */
    if (plugin && (server->virtual_time || (request->fatal && (plugin->descriptor || !server->started)))) {
        const char *source = plugin->setting.source;
        berth_fail(&server->failure, "%s%splugin \"%s\": %s", source ? source : "", source ? ": " : "",
                   plugin->setting.name, request->message);
    } else {
        wire_log(from->name, "%s", request->message);
        if (from->kind == BERTH_PLUGIN_KIND_DECIDES) rounds_fail(server);
    }
    return 0;
}

int membership_scale(G_GNUC_UNUSED const call *self, berth_error *err) { return berth_fail(err, "not built"); }
