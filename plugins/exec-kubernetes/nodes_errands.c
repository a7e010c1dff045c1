/* Changes to Nodes and pods, one at a time for each object. A pass asks for whatever it finds undone, so nothing is
 * repeated here: a failure only delays the next try. */
#include "nodes_view.h"

enum { RETRY_MS = 2000 };

typedef struct {
    kube_nodes *owner;
    char *uid, *doing;
    char *problem; /* as last logged */
    bool is_open, is_overtaken;
    int64_t retry_at; /* monotonic */
} errand;

static void errand_free(void *data) {
    errand *self = data;
    g_free(self->uid);
    g_free(self->doing);
    g_free(self->problem);
    g_free(self);
}

GHashTable *errands_new(void) { return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, errand_free); }

static void on_answer(void *context, const api_reply *reply) {
    errand *self = context;
    if (reply->stopping) return;
    kube_nodes *owner = self->owner;
    bool has_failed = reply->failure && reply->status != 404;
    if (has_failed && g_strcmp0(self->problem, reply->failure) != 0) {
        berth_log_at(owner->plugin, BERTH_LOG_WARNING, "cannot %s yet: %s", self->doing, reply->failure);
        g_free(self->problem);
        self->problem = g_strdup(reply->failure);
    }
    self->is_open = false;
    self->retry_at = has_failed ? g_get_monotonic_time() + RETRY_MS * G_TIME_SPAN_MILLISECOND : BERTH_NEVER;
    if (self->is_overtaken) g_hash_table_remove(owner->errands, self->uid);
    nodes_tend(owner);
}

void errand_run(kube_nodes *self, const char *uid, const char *doing, const api_request *request) {
    errand *known = g_hash_table_lookup(self->errands, uid);
    if (!known) {
        known = g_memdup2(&(errand){.owner = self, .uid = g_strdup(uid)}, sizeof *known);
        g_hash_table_insert(self->errands, known->uid, known);
    }
    if (known->is_open || known->retry_at == BERTH_NEVER) return;
    if (known->retry_at > g_get_monotonic_time()) {
        berth_timer_within(self->next_pass, RETRY_MS);
        return;
    }
    g_free(known->doing);
    known->doing = g_strdup(doing);
    known->is_open = true;
    api_send(self->server, request, on_answer, known);
}

void errand_settle(kube_nodes *self, const char *uid) {
    errand *known = g_hash_table_lookup(self->errands, uid);
    if (known && known->is_open)
        known->is_overtaken = true;
    else
        g_hash_table_remove(self->errands, uid);
}
