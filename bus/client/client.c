/* Requests to the host, one at a time. With one address there is nothing to search for, and nothing more is sent. */
#include "bus/client/internal.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RETRY_MS = 50 };

client *client_new(const char *state_dir) {
    client *self = g_new(client, 1);
    *self = (client){.arena = berth_arena_new(), .patience = CLIENT_PATIENCE_MS};
    self->state_dir = berth_format(self->arena, "%s", state_dir);
    return self;
}

void client_hang_up(client *self) {
    link_close(&self->link);
    g_clear_pointer(&self->survey, survey_free);
}

void client_free(client *self) {
    client_hang_up(self);
    berth_arena_free(self->arena);
    g_free(self);
}

const char *client_state_dir(const client *self) { return self->state_dir; }

bool client_host_is_away(const berth_error *err) {
    return g_str_equal(err->code, CLIENT_NO_HOST) || g_str_equal(err->code, CLIENT_LOST);
}

static const char *keep(client *self, const char *text) { return text ? berth_format(self->arena, "%s", text) : NULL; }

void client_aim(client *self, const char *address, const char *secret_key, const char *host_key) {
    address = keep(self, address);
    BERTH_PUSH(self->arena, self->endpoints,
               (endpoint){address, address, keep(self, secret_key), keep(self, host_key)});
}

void client_set_patience(client *self, berth_time patience) { self->patience = patience; }

berth_time client_patience(const client *self) { return self->patience; }

int64_t client_epoch(const client *self) { return self->epoch; }

bool client_has_several(const client *self) { return self->endpoints.count > 1; }

const char *client_address(const client *self) {
    return self->endpoints.count ? self->endpoints.items[self->current].address : NULL;
}

host_survey *client_survey(const client *self) { return survey_new(self->endpoints.items, self->endpoints.count); }

static bool is_remote(const client *self) { return self->endpoints.count && wire_is_tcp(client_address(self)); }

/* `made` gets what must be freed after it. Its address is NULL on failure. */
static endpoint current_endpoint(const client *self, char **made, berth_error *err) {
    if (self->endpoints.count) return self->endpoints.items[self->current];
    *made = wire_address(self->state_dir, WIRE_CONTROL_SOCKET, err);
    return (endpoint){.address = *made, .name = self->state_dir};
}

bool client_may_subscribe(const client *self) {
    g_autofree char *path = g_build_filename(self->state_dir, WIRE_EVENTS_SOCKET, NULL);
    struct stat socket;
    return !self->endpoints.count && (geteuid() == 0 || (stat(path, &socket) == 0 && socket.st_uid == geteuid()));
}

int client_connect(const client *self, void *socket, berth_error *err) {
    g_autofree char *made = NULL;
    const endpoint host = current_endpoint(self, &made, err);
    return host.address ? endpoint_join(&host, socket, err) : -1;
}

int client_connect_events(const client *self, void *socket, const char *tcp_events, berth_error *err) {
    if (is_remote(self) ? !tcp_events : !client_may_subscribe(self))
        return berth_fail_as(err, "denied",
                             "only the host's own user and root can subscribe, or a key through bus.events");
    const endpoint host = is_remote(self) ? self->endpoints.items[self->current] : (endpoint){0};
    /* The host knows its port, but not by what name it is reached. */
    g_autofree char *address = host.address
                                   ? g_strdup_printf("%.*s%s", (int)(strrchr(host.address, ':') - host.address),
                                                     host.address, strrchr(tcp_events, ':'))
                                   : wire_address(self->state_dir, WIRE_EVENTS_SOCKET, err);
    if (!address) return -1;
    if (endpoint_connect(&host, address, socket))
        return berth_fail(err, "cannot subscribe to %s: %s", address, zmq_strerror(errno));
    return 0;
}

static int dial(client *self, berth_error *err) {
    g_autofree char *made = NULL;
    const endpoint host = current_endpoint(self, &made, err);
    return host.address ? link_open(&self->link, &host, true, err) : -1;
}

int client_probe(client *self, berth_error *err) {
    if (!is_remote(self)) {
        g_autofree char *made = NULL;
        const endpoint host = current_endpoint(self, &made, err);
        return host.address ? endpoint_probe(&host, true, err) : -1;
    }
    client_hang_up(self);
    const int result = dial(self, err);
    client_hang_up(self);
    return result;
}

/* False if no answer will come. */
static bool await_news(client *self) {
    if (client_has_several(self)) return leader_await(self);
    zmq_pollitem_t items[LINK_POLL_ITEMS];
    link_poll_items(&self->link, items);
    return zmq_poll(items, LINK_POLL_ITEMS, -1) >= 0 || errno == EINTR;
}

void *client_exchange(client *self, berth_topic topic, GBytes *request, berth_arena *arena, berth_error *err) {
    void *answer = NULL;
    bool may_come = wire_send(self->link.socket, NULL, topic, request, NULL);
    while (may_come && await_news(self)) {
        /* An answer that came just before the break still counts. */
        may_come = wire_patience(self->link.monitor) != 0;
        if (link_take_reply(&self->link, topic, arena, &answer, err)) return answer;
    }
    client_hang_up(self);
    berth_fail_as(err, CLIENT_LOST, "the host went away before it answered, and may have carried out the request");
    return NULL;
}

static void name_leader(client *self, berth_arena *arena, berth_error *refusal) {
    berth_error ignored;
    g_autoptr(GBytes) request = wire_encode(BERTH_REQUEST_HOST_STATUS, &(berth_request_host_status){0}, CODEC_SPARSE);
    const berth_reply_status *status = client_exchange(self, BERTH_REQUEST_HOST_STATUS, request, arena, &ignored);
    if (!status || !status->following || status->journal_away || !status->leader) return;
    if (!strstr(refusal->message, status->leader))
        berth_fail_as(refusal, CLIENT_NOT_LEADER, "%s; the leader is %s", refusal->message, status->leader);
}

void *client_request(client *self, berth_topic topic, const void *body, berth_arena *arena, berth_error *err) {
    g_autoptr(GBytes) bytes = wire_encode(topic, body, CODEC_SPARSE);
    if (g_bytes_get_size(bytes) > CODEC_MAX_REQUEST) {
        berth_fail_as(err, "limit", "the request is too large: %zu bytes, and the limit is %d MiB; send it in parts",
                      g_bytes_get_size(bytes), CODEC_MAX_REQUEST >> 20);
        return NULL;
    }
    if (client_has_several(self)) return leader_request(self, topic, body, bytes, arena, err);
    if (!self->link.socket && dial(self, err)) return NULL;
    void *answer = client_exchange(self, topic, bytes, arena, err);
    if (!answer && g_str_equal(err->code, CLIENT_NOT_LEADER)) name_leader(self, arena, err);
    return answer;
}

void *client_insist(client *self, berth_topic topic, const void *body, berth_time patience, berth_arena *arena,
                    berth_error *err) {
    void *answer = client_request(self, topic, body, arena, err);
    if (answer || client_has_several(self) || !g_str_equal(err->code, CLIENT_LOST)) return answer;
    const berth_error loss = *err;
    const int64_t deadline = berth_add(g_get_monotonic_time(), berth_multiply(patience, G_TIME_SPAN_MILLISECOND));
    while (g_get_monotonic_time() < deadline) {
        g_usleep(RETRY_MS * G_TIME_SPAN_MILLISECOND);
        answer = client_request(self, topic, body, arena, err);
        if (answer || !(client_host_is_away(err) || g_str_equal(err->code, CLIENT_NOT_LEADER))) return answer;
    }
    *err = loss;
    return NULL;
}
