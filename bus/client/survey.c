/* Each address has a link of its own, with at most one question on it. A slow host is never given up on. */
#include "bus/client/survey.h"
#include "base/loop.h"
#include "bus/client/client.h"

/* A leader's answer stands for longer than a client waits for a rival's. */
enum { ASK_AGAIN_MS = 100, ASK_LEADER_AGAIN_MS = 500 };

host_survey *survey_new(const endpoint *endpoints, uint32_t count) {
    host_survey *self = g_new(host_survey, 1);
    *self = (host_survey){.hosts = g_new(sighting, count), .count = count, .began = monotonic_now()};
    for (uint32_t i = 0; i < count; i++)
        self->hosts[i] = (sighting){.where = endpoints[i], .led_at = self->began, .arena = berth_arena_new()};
    return self;
}

void survey_free(host_survey *self) {
    for (uint32_t i = 0; i < self->count; i++) {
        link_close(&self->hosts[i].link);
        berth_arena_free(self->hosts[i].arena);
    }
    g_free(self->hosts);
    g_free(self);
}

static void note(sighting *host, const berth_reply_status *status) {
    host->status = status;
    host->has_spoken = true;
    host->is_asked = false;
    if (status && !status->following) host->led_at = monotonic_now();
    host->ask_at = monotonic_now() + (status && !status->following ? ASK_LEADER_AGAIN_MS : ASK_AGAIN_MS);
    if (status)
        host->failure = (berth_error){0};
    else
        link_close(&host->link);
}

static void ask(sighting *host) {
    host->status = NULL;
    berth_arena_clear(host->arena);
    if (!host->link.socket && link_open(&host->link, &host->where, false, &host->failure)) {
        note(host, NULL);
        return;
    }
    g_autoptr(GBytes) body = wire_encode(BERTH_REQUEST_HOST_STATUS, &(berth_request_host_status){0}, CODEC_SPARSE);
    /* If this fails the link has broken, which its monitor tells. */
    (void)wire_send(host->link.socket, NULL, BERTH_REQUEST_HOST_STATUS, body, NULL);
    host->is_asked = true;
}

static void listen_to(sighting *host) {
    void *status = NULL;
    if (link_take_reply(&host->link, BERTH_REQUEST_HOST_STATUS, host->arena, &status, &host->failure))
        note(host, status);
    if (host->link.socket && link_check(&host->link, &host->where, &host->failure)) note(host, NULL);
}

void survey_step(host_survey *self, berth_time timeout, const host_link *also) {
    zmq_pollitem_t *items = g_new(zmq_pollitem_t, (gsize)(self->count + 1) * LINK_POLL_ITEMS);
    size_t links = 0;
    if (also) link_poll_items(also, items + LINK_POLL_ITEMS * links++);
    for (uint32_t i = 0; i < self->count; i++) {
        sighting *host = &self->hosts[i];
        if (!host->is_asked && monotonic_now() >= host->ask_at) ask(host);
        if (!host->is_asked) timeout = MIN(timeout, loop_until(host->ask_at));
        if (host->link.socket) link_poll_items(&host->link, items + LINK_POLL_ITEMS * links++);
    }
    zmq_poll(items, (int)links * LINK_POLL_ITEMS, CLAMP(timeout, 0, ASK_AGAIN_MS));
    g_free(items);
    for (uint32_t i = 0; i < self->count; i++)
        if (self->hosts[i].link.socket) listen_to(&self->hosts[i]);
}

static bool is_later(const berth_reply_status *a, const berth_reply_status *b) {
    return a->epoch != b->epoch ? a->epoch > b->epoch : a->seq > b->seq;
}

sighting *survey_best(const host_survey *self, bool following) {
    sighting *best = NULL;
    for (sighting *host = self->hosts; host < self->hosts + self->count; host++)
        if (host->status && host->status->following == following && (!best || is_later(host->status, best->status)))
            best = host;
    return best;
}

bool survey_is_complete(const host_survey *self) {
    for (uint32_t i = 0; i < self->count; i++)
        if (!self->hosts[i].has_spoken) return false;
    return true;
}

int survey_fail(const host_survey *self, berth_error *err) {
    g_autoptr(GString) causes = g_string_new(NULL);
    for (const sighting *host = self->hosts; host < self->hosts + self->count; host++) {
        if (*host->failure.code && !client_host_is_away(&host->failure)) {
            *err = host->failure;
            return -1;
        }
        g_string_append(causes, causes->len ? "; " : "");
        if (*host->failure.code)
            g_string_append(causes, host->failure.message);
        else
            g_string_append_printf(causes, "%s %s", host->where.address, host->status ? "follows" : "is silent");
    }
    return berth_fail_as(err, CLIENT_NO_HOST, "no host leads: %s", causes->str);
}
