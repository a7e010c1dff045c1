/* What hooks answer, and the gates that an operator opens. */
#include "host/serve/hooks/hooks.h"
#include "host/serve/requests/call.h"

static hook *sender(const call *self, berth_error *err) {
    hook *from = hooks_of_peer(self->host, self->plugin);
    if (!from) berth_fail_as(err, "denied", "plugin \"%s\" is no hook that is in force", self->plugin->post);
    return from;
}

int hook_amend(const call *self, berth_error *err) {
    hook *from = sender(self, err);
    return from ? reviews_take(self->host, from, self->body, err) : -1;
}

int hook_rule(const call *self, berth_error *err) {
    hook *from = sender(self, err);
    if (from && self->host->hooks->changed) hooks_record(self->host);
    return from ? hook_take_rulings(self->host, from, self->body, err) : -1;
}

void hook_note_unreadable(const call *self, const berth_error *err) {
    hook *from = hooks_of_peer(self->host, self->plugin);
    if (!from) return;
    const char *why = berth_format(self->ledger->scratch, "its answer cannot be read: %s", err->message);
    if (self->message->topic == BERTH_REQUEST_HOOK_AMEND) reviews_fail(self->host, from, why);
    if (self->message->topic == BERTH_REQUEST_HOOK_RULE && from->question) hook_fail(self->host, from, why);
}

int gate_open(const call *self, berth_error *err) { return ledger_open_gate(self->ledger, self->body, err); }
