/* Leads each query to its view. */
#include "model/query/query.h"

#include <berth/query.h>

int view_choose_states(const char *const *words, const berth_strings *chosen, unsigned *bits, berth_error *err) {
    *bits = 0;
    for (uint32_t i = 0; i < chosen->count; i++) {
        int found = codec_find_word(words, chosen->items[i]);
        if (found < 0) {
            g_autofree char *known = g_strjoinv(", ", (char **)words);
            return berth_fail(err, "there is no state \"%.64s\" (states: %s)", chosen->items[i], known);
        }
        *bits |= 1U << found;
    }
    return 0;
}

void view_add_amount(berth_amounts *sums, const char *name, berth_amount amount, berth_arena *arena) {
    berth_amount *sum = (berth_amount *)berth_amount_of(sums, name);
    if (sum)
        *sum = berth_add(*sum, amount);
    else
        BERTH_PUSH(arena, *sums, (berth_named_amount){name, amount});
}

static int answer_jobs(const view_context *self, const berth_request_job_list *asked, void *reply, berth_error *err) {
    berth_request_job_list request = *asked;
    return narrow_job_list(self, &request, err) ? -1 : view_jobs(self, &request, reply, err);
}

static int answer_usage(const view_context *self, const berth_request_usage_read *asked, void *reply,
                        berth_error *err) {
    berth_request_usage_read request = *asked;
    return narrow_usage(self->only_user, &request, err) ? -1 : view_usage(self, &request, reply, err);
}

static int answer_explain(const view_context *self, const berth_request_job_explain *request, void *reply,
                          berth_error *err) {
    return narrow_job(self->state, self->only_user, request->job, err) ? -1
                                                                       : view_explanation(self, request, reply, err);
}

int view_answer(const view_context *self, berth_topic topic, const void *request, void *reply, berth_error *err) {
    switch (topic) {
    case BERTH_REQUEST_JOB_LIST: return answer_jobs(self, request, reply, err);
    case BERTH_REQUEST_JOB_EXPLAIN: return answer_explain(self, request, reply, err);
    case BERTH_REQUEST_NODE_LIST: return view_nodes(self, request, reply, err);
    case BERTH_REQUEST_QUEUE_LIST: *(berth_reply_queues *)reply = view_queues(self, request); return 0;
    case BERTH_REQUEST_FLEET_LIST: *(berth_reply_fleet *)reply = view_fleet(self, request); return 0;
    case BERTH_REQUEST_USAGE_READ: return answer_usage(self, request, reply, err);
    case BERTH_REQUEST_BUDGET_LIST: return view_budgets(self, request, reply, err);
    case BERTH_REQUEST_QUEUE_SAMPLE: return view_samples(self, request, reply, err);
    default: return berth_fail(err, "a plugin's state cannot answer %s; use berth_request", codec_topics[topic].name);
    }
}

const void *berth_query_for(const char *only_user, berth_state *state, berth_topic topic, const void *request,
                            berth_time now, berth_arena *arena, berth_error *err) {
    const codec_type *type = codec_topics[codec_topics[topic].reply].type;
    void *reply = berth_alloc(arena, type ? type->size : 1);
    return view_answer(&(view_context){state, now, arena, only_user}, topic, request, reply, err) ? NULL : reply;
}

const void *berth_query(berth_state *state, berth_topic topic, const void *request, berth_time now, berth_arena *arena,
                        berth_error *err) {
    return berth_query_for(NULL, state, topic, request, now, arena, err);
}
