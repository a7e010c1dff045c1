/* A submitter sees their own jobs and use only. The host and the plugins that answer for it share these rules. */
#include "model/query/query.h"

#include <inttypes.h>

int narrow_job(const berth_state *state, const char *user, berth_job_id id, berth_error *err) {
    const berth_job *job = user ? lookup_first(state, id) : NULL;
    if (!job || g_str_equal(job->user, user)) return 0;
    return berth_fail_as(err, "denied", "job %" PRId64 " belongs to another user, not to %s", id, user);
}

int narrow_job_list(const view_context *self, berth_request_job_list *request, berth_error *err) {
    const char *user = self->only_user;
    if (!user) return 0;
    for (uint32_t i = 0; i < request->jobs.count; i++)
        if (narrow_job(self->state, user, request->jobs.items[i], err)) return -1;
    if (narrow_job(self->state, user, request->array, err)) return -1;
    if (request->user && !g_str_equal(request->user, user))
        return berth_fail_as(err, "denied", "user %s may list only their own jobs", user);
    request->user = user;
    return 0;
}

int narrow_usage(const char *user, berth_request_usage_read *request, berth_error *err) {
    if (user && request->user && !g_str_equal(user, request->user))
        return berth_fail_as(err, "denied", "%s has the role submitter, and may not see the usage of another user",
                             user);
    if (user) request->user = user;
    return 0;
}

static void hide_others(berth_node_view *node, const berth_state *state, const char *user) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < node->jobs.count; i++)
        if (g_str_equal(berth_find_job(state, node->jobs.items[i])->user, user))
            node->jobs.items[kept++] = node->jobs.items[i];
    node->other_jobs = node->jobs.count - kept;
    node->jobs.count = kept;
}

void narrow_nodes(const view_context *self, berth_reply_nodes *reply) {
    for (uint32_t i = 0; self->only_user && i < reply->nodes.count; i++)
        hide_others(reply->nodes.items[i], self->state, self->only_user);
}
