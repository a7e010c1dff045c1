/* Sends each call's next request when its back-off, the token buckets and the credentials allow, oldest call first,
 * and makes the callbacks. A call has at most one request under way. */
#include "support/aws/call.h"

#include <glib.h>
#include <string.h>

enum { DEFAULT_BACKOFF = 1000, DEFAULT_TIMEOUT = 30000 };

struct berth_ec2 {
    berth_plugin *plugin;
    berth_timer *next_step;
    ec2_credentials *credentials;
    ec2_transport *transport;
    ec2_buckets buckets;
    berth_time first_backoff;
    GQueue entries;
};

typedef struct {
    berth_ec2 *client;
    ec2_call *call;
    int64_t due; /* BERTH_NEVER while a request is under way */
    berth_ec2_done *done;
    void *context;
} entry;

static bool is_region(const char *region, berth_error *err) {
    if (!region)
        berth_fail(err, "no AWS region: give the setting `region`, or set AWS_REGION");
    else if (g_regex_match_simple("^[a-z0-9-]{1,63}\\z", region, G_REGEX_RAW, 0))
        return true;
    else
        berth_fail(err, "the AWS region must be a name such as us-east-1");
    return false;
}

int berth_ec2_check_region(const char *region, berth_error *err) { return !region || is_region(region, err) ? 0 : -1; }

static void finish(entry *e) {
    e->done(e->context, &e->call->result);
    berth_arena_free(e->call->arena);
}

void berth_ec2_free(berth_ec2 *self) {
    if (!self) return;
    for (entry *e; (e = g_queue_pop_head(&self->entries));) {
        if (e->call->body) ec2_call_fail(e->call, BERTH_EC2_NO_ANSWER, "Cancelled", "the EC2 client was closed");
        finish(e);
    }
    berth_unwatch(self->plugin, ec2_credentials_fd(self->credentials));
    berth_timer_free(self->next_step);
    g_clear_pointer(&self->credentials, ec2_credentials_free);
    g_clear_pointer(&self->transport, ec2_transport_free);
    g_free(self);
}

void ec2_submit(berth_ec2 *self, ec2_call *call, berth_ec2_done *done, void *context) {
    entry *e = berth_alloc(call->arena, sizeof *e);
    *e = (entry){.client = self, .call = call, .done = done, .context = context};
    g_queue_push_tail(&self->entries, e);
    berth_timer_set(self->next_step, 0);
}

static void on_reply(void *context, const ec2_reply *reply) {
    entry *e = context;
    ec2_call *call = e->call;
    int64_t asked = call->instances, before = call->result.instances.count;
    ec2_next next = ec2_call_advance(call, reply);
    ec2_buckets_refund(&e->client->buckets, call->action, asked - (call->result.instances.count - before));
    ec2_buckets_hold(&e->client->buckets, call->action, reply->retry_after, g_get_monotonic_time());
    if (next == EC2_RENEW_CREDENTIALS) ec2_credentials_reject(e->client->credentials);
    berth_timer_set(e->client->next_step, 0);
    e->due = 0;
    if (next == EC2_BACK_OFF)
        e->due = berth_add(g_get_monotonic_time(), ec2_backoff(e->client->first_backoff, call->failures));
}

/* The call keeps its own copy for scrubbing, since the keys may be renewed before the reply comes. */
static void remember(berth_arena *arena, char **kept, const char *value) {
    if (g_strcmp0(*kept, value) != 0) *kept = value ? (char *)berth_format(arena, "%s", value) : NULL;
}

static void send_request(entry *e, const ec2_keys *keys, int64_t now) {
    ec2_call *call = e->call;
    int64_t wait = ec2_buckets_take(&e->client->buckets, call->action, call->instances, now);
    e->due = wait ? now + wait : BERTH_NEVER;
    if (wait) return;
    remember(call->arena, &call->keys.key, keys->key);
    remember(call->arena, &call->keys.secret, keys->secret);
    remember(call->arena, &call->keys.token, keys->token);
    berth_error err;
    if (ec2_transport_send(e->client->transport, keys, call->body, ec2_call_launches(call), on_reply, e, &err) < 0)
        ec2_call_fail(call, BERTH_EC2_NO_ANSWER, "NotSent", err.message);
}

static bool any_due(const berth_ec2 *self, int64_t now) {
    for (const GList *link = self->entries.head; link; link = link->next) {
        const entry *e = link->data;
        if (e->call->body && e->due <= now) return true;
    }
    return false;
}

/* Asks for credentials once for all calls, because asking again after a failure would start another lookup. */
static void send_due(berth_ec2 *self, int64_t now) {
    const ec2_keys *keys = NULL;
    berth_error err;
    int lookup = ec2_credentials_get(self->credentials, &keys, &err);
    for (const GList *link = self->entries.head; link && lookup <= 0; link = link->next) {
        entry *e = link->data;
        if (!e->call->body || e->due > now) continue;
        if (lookup < 0)
            ec2_call_fail(e->call, BERTH_EC2_NO_ANSWER, "NoCredentials", err.message);
        else
            send_request(e, keys, now);
    }
}

/* Takes out the calls that have ended, and sets the timer for the rest. Those that are due already are waiting for
 * credentials, whose descriptor wakes them. */
static GQueue sweep(berth_ec2 *self, int64_t now) {
    GQueue ended = G_QUEUE_INIT;
    int64_t wake = BERTH_NEVER;
    for (GList *link = self->entries.head, *next; link; link = next) {
        entry *e = link->data;
        next = link->next;
        if (!e->call->body) {
            g_queue_unlink(&self->entries, link);
            g_queue_push_tail_link(&ended, link);
        } else if (e->due > now) {
            wake = MIN(wake, e->due);
        }
    }
    berth_timer_set(self->next_step, wake == BERTH_NEVER ? wake : (wake - now) / 1000 + 1);
    return ended;
}

static void step(berth_ec2 *self, bool lookup_ended) {
    int64_t now = g_get_monotonic_time();
    if (lookup_ended || any_due(self, now)) send_due(self, now);
    GQueue ended = sweep(self, now);
    for (entry *e; (e = g_queue_pop_head(&ended));) finish(e);
}

static void on_time(void *context) { step(context, false); }

static int on_lookup_ended(G_GNUC_UNUSED berth_plugin *plugin, void *context, G_GNUC_UNUSED berth_error *err) {
    step(context, true);
    return 0;
}

berth_ec2 *berth_ec2_for_plugin(berth_plugin *plugin, const berth_ec2_options *options, berth_error *err) {
    if (berth_simulation(plugin)) {
        berth_fail(err, "a simulation cannot call EC2; use berth_provider_open");
        return NULL;
    }
    g_autofree char *region = options->region ? g_strdup(options->region) : ec2_default_region();
    if (!is_region(region, err)) return NULL;
    berth_time timeout = options->timeout > 0 ? options->timeout : DEFAULT_TIMEOUT;
    ec2_transport *transport = ec2_transport_new(plugin, region, timeout, err);
    if (!transport) return NULL;
    berth_ec2 *self = g_new(berth_ec2, 1);
    *self = (berth_ec2){.plugin = plugin,
                        .credentials = ec2_credentials_new(region),
                        .transport = transport,
                        .buckets = {.others = berth_holder_count(plugin) - 1},
                        .next_step = berth_timer_new(plugin, on_time, self),
                        .first_backoff = options->first_backoff > 0 ? options->first_backoff : DEFAULT_BACKOFF};
    berth_watch(plugin, ec2_credentials_fd(self->credentials), on_lookup_ended, self);
    return self;
}
