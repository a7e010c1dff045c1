/* Cancels the spot request behind each machine as soon as a listing shows it. The machine runs on. A template can make
 * the request persistent, and EC2 would then replace the machine after its end with one that has none of Berth's tags.
 * An instant fleet's requests are never persistent. */
#include "support/providers/providers.h"

/* The longest back-off, and how long a request that is no longer listed is remembered. */
enum { PATIENCE_MS = 5 * 60 * 1000 };

typedef struct {
    berth_time due, listed;
    int failures;
} request_memo;

typedef struct {
    spot_requests *self;
    GPtrArray *ids;
} cancellation;

static void on_cancelled(void *context, const berth_ec2_result *result) {
    g_autofree cancellation *call = context;
    g_autoptr(GPtrArray) ids = call->ids;
    const spot_requests *self = call->self;
    for (guint i = 0; self->known && result->verdict != BERTH_EC2_OK && i < ids->len; i++) {
        const char *id = ids->pdata[i];
        request_memo *memo = g_hash_table_lookup(self->known, id);
        if (!memo || (result->refusals.count && !berth_label_of(&result->refusals, id))) continue;
        if (!memo->failures)
            berth_log_at(self->plugin, BERTH_LOG_WARNING,
                         "cannot cancel spot request %s yet, which would replace its machine if it is persistent: %s",
                         id, result->message ? result->message : "no answer");
        const berth_time wait = berth_multiply(self->backoff, (berth_time)1 << MIN(memo->failures, 30));
        memo->failures++;
        memo->due = berth_now(self->plugin) + MIN(wait, PATIENCE_MS);
    }
}

static gboolean is_forgotten(void *id G_GNUC_UNUSED, void *memo, void *plugin) {
    return berth_now(plugin) > ((const request_memo *)memo)->listed + PATIENCE_MS;
}

void spot_requests_cancel(spot_requests *self, const berth_ec2_result *listing, const char *owner) {
    if (!self->known) return;
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t i = 0; i < listing->instances.count; i++) {
        const berth_ec2_instance *seen = &listing->instances.items[i];
        if (!seen->spot_request || berth_label_of(&seen->tags, "aws:ec2:fleet-id") ||
            g_strcmp0(berth_label_of(&seen->tags, BERTH_TAG_OWNER), owner) ||
            !berth_holds(self->plugin, berth_label_of(&seen->tags, BERTH_TAG_POOL)))
            continue;
        request_memo *memo = g_hash_table_lookup(self->known, seen->spot_request);
        if (!memo) g_hash_table_insert(self->known, g_strdup(seen->spot_request), memo = g_new0(request_memo, 1));
        memo->listed = berth_now(self->plugin);
        if (memo->due > memo->listed) continue;
        memo->due = BERTH_NEVER;
        g_ptr_array_add(ids, g_strdup(seen->spot_request));
    }
    g_hash_table_foreach_remove(self->known, is_forgotten, self->plugin);
    if (!ids->len) return;
    const cancellation call = {self, g_ptr_array_ref(ids)};
    berth_ec2_cancel_spot_requests(self->client, &(berth_strings){(const char **)ids->pdata, ids->len, 0}, on_cancelled,
                                   g_memdup2(&call, sizeof call));
}
