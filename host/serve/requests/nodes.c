/* The list of nodes, in which a submitter sees the ids of their own jobs only. */
#include "host/serve/requests/nodes.h"

static void hide_others(berth_node_view *node, const berth_state *state, const char *user) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < node->jobs.count; i++)
        if (g_str_equal(berth_find_job(state, node->jobs.items[i])->user, user))
            node->jobs.items[kept++] = node->jobs.items[i];
    node->other_jobs = node->jobs.count - kept;
    node->jobs.count = kept;
}

int nodes_list(const call *self, berth_error *err) {
    if (call_query(self, err)) return -1;
    const char *user = permit_only_user(&self->who);
    const berth_node_view_list *nodes = &((berth_reply_nodes *)self->reply)->nodes;
    for (uint32_t i = 0; user && i < nodes->count; i++) hide_others(nodes->items[i], self->ledger->state, user);
    return 0;
}
