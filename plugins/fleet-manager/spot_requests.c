/* Cancels the spot request behind each machine as soon as a listing shows it. The machine runs on. A template can make
 * the request persistent, and EC2 would then replace the machine after its end with one that has none of Berth's tags.
 * An instant fleet's requests are never persistent. */
#include "manager.h"

typedef struct {
    berth_time due, listed;
    int failures;
} request_memo;

static void on_cancelled(void *context, const berth_ec2_result *result) {
    g_autoptr(id_errand) call = context;
    manager *self = call->self;
    if (self->stopping || result->verdict == BERTH_EC2_OK) return;
    GHashTableIter each;
    void *id = NULL;
    for (g_hash_table_iter_init(&each, call->ids); g_hash_table_iter_next(&each, &id, NULL);) {
        request_memo *memo = g_hash_table_lookup(self->spot_requests, id);
        if (!memo || (result->refusals.count && !berth_label_of(&result->refusals, id))) continue;
        if (!memo->failures)
            berth_log_at(self->plugin, BERTH_LOG_WARNING,
                         "cannot cancel spot request %s yet, which would replace its machine if it is persistent: %s",
                         (char *)id, result->message ? result->message : "no answer");
        memo->due = manager_retry_time(self, ++memo->failures);
    }
}

static gboolean is_forgotten(void *id G_GNUC_UNUSED, void *memo, void *context) {
    const manager *self = context;
    return berth_now(self->plugin) > berth_add(((const request_memo *)memo)->listed, self->settings.missing_grace);
}

void spot_requests_cancel(manager *self, const berth_ec2_result *listing) {
    berth_strings ids = {0};
    for (uint32_t i = 0; i < listing->instances.count; i++) {
        const berth_ec2_instance *seen = &listing->instances.items[i];
        if (!seen->spot_request || berth_label_of(&seen->tags, "aws:ec2:fleet-id") ||
            g_strcmp0(berth_label_of(&seen->tags, TAG_OWNER), self->owner) ||
            !berth_holds(self->plugin, berth_label_of(&seen->tags, TAG_POOL)))
            continue;
        request_memo *memo = memo_of(self->spot_requests, seen->spot_request, sizeof *memo);
        memo->listed = berth_now(self->plugin);
        if (memo->due > memo->listed) continue;
        memo->due = BERTH_NEVER;
        BERTH_PUSH(berth_scratch(self->plugin), ids, seen->spot_request);
    }
    g_hash_table_foreach_remove(self->spot_requests, is_forgotten, self);
    if (ids.count) berth_ec2_cancel_spot_requests(self->cloud, &ids, on_cancelled, id_errand_new(self, &ids));
}
