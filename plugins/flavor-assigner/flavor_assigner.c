/* Answers the heads of a round with proposals, asking the preemptor in batches on behalf of all that need it.
 *
 * Only the batch under way is kept. Its handles stay valid, since an answer with the awaited stamp finds the state as
 * it was, but its trial changes must be made again in every handler. */
#include "inquiry.h"

#include <berth/plugin.h>
#include <glib.h>
#include <inttypes.h>

typedef struct {
    berth_arena *arena;
    const berth_round_heads *heads;
    inquiry *inquiries; /* one for each head */
    berth_proposal_list proposals;
    bool waiting;
    berth_stamp asked;
} batch;

static int ask(berth_plugin *self, batch *b, berth_error *err) {
    berth_arena *scratch = berth_scratch(self);
    /* The step only ever rises, so a late answer cannot pass for that of a redo. */
    int64_t step = b->asked.step + 1;
    b->asked = *b->heads->stamp;
    b->asked.step = step;
    berth_round_search message = {.stamp = &b->asked, .progress = b->heads->progress};
    for (uint32_t i = 0; i < b->proposals.count; i++) {
        const inquiry *q = &b->inquiries[i];
        for (uint32_t j = q->answered; j < q->questions.count; j++) {
            berth_search *search = BERTH_ADD(scratch, message.searches);
            search->job = berth_job_number(q->job);
            search->pod_sets = q->questions.items[j].pod_sets;
            search->need = berth_demand_write(q->state, &q->questions.items[j].need, scratch);
            search->contested = berth_demand_write(q->state, &q->questions.items[j].contested, scratch);
        }
    }
    b->waiting = true;
    return berth_publish(self, BERTH_ROUND_SEARCH, &message, err);
}

static int answer(berth_plugin *self, const batch *b, berth_stamp *stamp, berth_error *err) {
    berth_round_proposals message = {.stamp = stamp, .proposals = b->proposals};
    return berth_publish(self, BERTH_ROUND_PROPOSALS, &message, err);
}

static int begin_inquiry(inquiry *q, const berth_head *head, berth_error *err) {
    q->job = berth_find_job(q->state, head->job);
    q->queue = q->job ? berth_job_queue(q->job) : NULL;
    if (!q->queue || berth_job_status(q->job) != BERTH_JOB_STATE_PENDING)
        return berth_fail(err, "job %" PRId64 " is named as a head, but waits in no queue", head->job);
    q->config = berth_queue_config(q->queue);
    q->redo = head->redo;
    return 0;
}

static int on_heads(berth_plugin *self, const berth_round_heads *heads, berth_error *err) {
    batch *b = berth_data(self);
    berth_state *state = berth_replica(self);
    berth_arena_clear(b->arena);
    *b = (batch){.arena = b->arena, .asked = b->asked};
    if (berth_trial_resume(state, heads->progress, berth_scratch(self), err)) return -1;
    b->inquiries = berth_alloc(b->arena, heads->heads.count * sizeof *b->inquiries);
    bool done = true;
    for (uint32_t i = 0; i < heads->heads.count; i++) {
        inquiry *q = &b->inquiries[i];
        *q = (inquiry){.state = state, .arena = b->arena};
        if (begin_inquiry(q, heads->heads.items[i], err)) return -1;
        if (!propose(q, BERTH_ADD(b->arena, b->proposals))) done = false;
    }
    if (done) return answer(self, b, heads->stamp, err);
    b->heads = berth_copy(b->arena, BERTH_ROUND_HEADS, heads);
    for (uint32_t i = 0; i < heads->heads.count; i++) b->inquiries[i].redo = b->heads->heads.items[i]->redo;
    return ask(self, b, err);
}

static int check_findings(const berth_state *state, const batch *b, const berth_finding_list *findings,
                          berth_error *err) {
    uint32_t asked = 0;
    for (uint32_t i = 0; i < b->proposals.count; i++)
        asked += b->inquiries[i].questions.count - b->inquiries[i].answered;
    if (findings->count != asked) return berth_fail(err, "%u findings answer %u searches", findings->count, asked);
    for (uint32_t i = 0; i < findings->count; i++) {
        const berth_victim_list *victims = &findings->items[i]->victims;
        for (uint32_t j = 0; j < victims->count; j++) {
            const berth_job *job = berth_find_job(state, victims->items[j]->job);
            if (!job || berth_job_status(job) == BERTH_JOB_STATE_PENDING ||
                berth_job_status(job) > BERTH_JOB_STATE_STOPPING)
                return berth_fail(err, "job %" PRId64 " is named as a victim, but is not admitted",
                                  victims->items[j]->job);
        }
    }
    return 0;
}

static int on_victims(berth_plugin *self, const berth_round_victims *victims, berth_error *err) {
    batch *b = berth_data(self);
    berth_state *state = berth_replica(self);
    if (!b->waiting || !berth_same_round(&b->asked, victims->stamp) || b->asked.seq != victims->stamp->seq ||
        b->asked.step != victims->stamp->step)
        return 0;
    b->waiting = false;
    if (check_findings(state, b, &victims->findings, err) ||
        berth_trial_resume(state, b->heads->progress, berth_scratch(self), err))
        return -1;
    victims = berth_copy(b->arena, BERTH_ROUND_VICTIMS, victims);
    uint32_t next = 0;
    bool done = true;
    for (uint32_t i = 0; i < b->proposals.count; i++) {
        inquiry *q = &b->inquiries[i];
        if (!inquiry_is_open(q)) continue;
        while (inquiry_is_open(q)) q->questions.items[q->answered++].finding = *victims->findings.items[next++];
        if (!propose(q, b->proposals.items[i])) done = false;
    }
    return done ? answer(self, b, b->heads->stamp, err) : ask(self, b, err);
}

static int start(berth_plugin *self, berth_error *err) {
    (void)err;
    batch *b = g_new0(batch, 1);
    b->arena = berth_arena_new();
    berth_set_data(self, b);
    return 0;
}

static int synced(berth_plugin *self, berth_error *err) {
    (void)err;
    batch *b = berth_data(self);
    b->waiting = false;
    return 0;
}

static void stop(berth_plugin *self) {
    batch *b = berth_data(self);
    berth_arena_free(b->arena);
    g_free(b);
}

BERTH_PLUGIN(.name = "flavor-assigner", .provides = BERTH_PROVIDES_ASSIGNMENT, .kind = BERTH_PLUGIN_KIND_DECIDES,
             .start = start, .stop = stop, .synced = synced,
             .handlers = BERTH_HANDLERS(BERTH_ON(round_heads, on_heads), BERTH_ON(round_victims, on_victims)));
