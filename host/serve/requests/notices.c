/* Passes on the messages of plugins' own topics. They change no state and are not stored, and their prefix keeps them
 * from ever passing for one of the host's. */
#include "host/serve/requests/call.h"

enum { LONGEST_TOPIC = 200, LARGEST_NOTICE = 64 << 10 };

static bool listens(const peer *each, const char *topic) {
    for (uint32_t i = 0; i < each->said->notices.count; i++)
        if (g_str_has_prefix(topic, each->said->notices.items[i])) return true;
    return false;
}

static int check_topic(const char *topic, berth_error *err) {
    if (strlen(topic) > LONGEST_TOPIC)
        return berth_fail_as(err, "limit", "a topic may have at most %d bytes", LONGEST_TOPIC);
    if (g_regex_match_simple("\\Aext\\.[\\w-]+\\.[\\w.-]+\\z", topic, G_REGEX_RAW, 0)) return 0;
    return berth_fail_as(err, "denied", "\"%s\" is no topic for a plugin; its own are named ext.AUTHOR.NAME", topic);
}

int notices_publish(const call *self, berth_error *err) {
    const berth_request_notice_publish *request = self->body;
    hub *bus = self->host->hub;
    if (permit_topic(&self->who, "publish", request->topic, BY_PREFIX, err) || check_topic(request->topic, err))
        return -1;
    const berth_notice notice = {request->topic, self->plugin->said->name, request->fields};
    g_autoptr(GBytes) body = wire_encode(BERTH_NOTICE, &notice, CODEC_FULL);
    if (g_bytes_get_size(body) > LARGEST_NOTICE)
        return berth_fail_as(err, "limit", "%s: a notice may have at most %d KiB", notice.topic, LARGEST_NOTICE >> 10);
    /* Backwards, since sending drops a peer that has gone. */
    for (guint i = bus->peers->len; i-- > 0;) {
        const peer *each = bus->peers->pdata[i];
        if (each->ready && !each->standby && listens(each, request->topic))
            hub_reply(bus, each->channel, BERTH_NOTICE, body, NULL);
    }
    hub_notify(bus, request->topic, body);
    return 0;
}
