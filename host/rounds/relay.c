/* Scatters a question over a stage's replicas and gathers their answers, so that neither side knows of replicas.
 *
 * A replica has one share at a time, the first of its backlog, since an assigner keeps its heads while it asks the
 * preemptor. Stages only ever wait for later stages, so backlogs cannot wait for each other. */
#include "host/rounds/relay.h"

#include <berth/plugin.h>

struct relay {
    hub *hub;
    seating *seating;
    GHashTable *exchanges; /* a set, which owns them */
};

typedef struct {
    berth_arena *arena;
    seat *asker;
    stage to;
    berth_stamp *stamp;
    const berth_round_heads *heads; /* this or `search` */
    const berth_round_search *search;
    berth_proposal_list proposals; /* this or `findings`, with a place for each item of the question */
    berth_finding_list findings;
    uint32_t unanswered; /* shares */
} exchange;

typedef struct {
    exchange *whole;
    BERTH_LIST(uint32_t) positions; /* of its items in the question */
} share;

static void exchange_free(void *data) {
    berth_arena_free(((exchange *)data)->arena);
    g_free(data);
}

relay *relay_new(hub *bus, seating *seats) {
    relay *self = g_new(relay, 1);
    *self = (relay){bus, seats, g_hash_table_new_full(NULL, NULL, exchange_free, NULL)};
    return self;
}

void relay_free(relay *self) {
    g_hash_table_destroy(self->exchanges);
    g_free(self);
}

void relay_clear(relay *self) {
    if (g_hash_table_size(self->exchanges)) g_hash_table_remove_all(self->exchanges);
}

static GBytes *encode_share(const share *part) {
    const exchange *whole = part->whole;
    if (whole->heads) {
        berth_round_heads some = {.stamp = whole->stamp, .progress = whole->heads->progress};
        for (uint32_t i = 0; i < part->positions.count; i++)
            BERTH_PUSH(whole->arena, some.heads, whole->heads->heads.items[part->positions.items[i]]);
        return wire_encode(BERTH_ROUND_HEADS, &some, CODEC_SPARSE);
    }
    berth_round_search some = {.stamp = whole->stamp, .progress = whole->search->progress};
    for (uint32_t i = 0; i < part->positions.count; i++)
        BERTH_PUSH(whole->arena, some.searches, whole->search->searches.items[part->positions.items[i]]);
    return wire_encode(BERTH_ROUND_SEARCH, &some, CODEC_SPARSE);
}

static void ask_next(const relay *self, seat *replica) {
    const share *part = g_queue_peek_head(&replica->backlog);
    if (replica->owes || !part) return;
    g_autoptr(GBytes) body = encode_share(part);
    seating_ask(self->seating, replica, seating_topic(part->whole->to), body);
}

static const berth_queue *queue_at(const exchange *whole, const berth_state *state, uint32_t position) {
    const berth_job *job = berth_find_job(state, whole->heads ? whole->heads->heads.items[position]->job
                                                              : whole->search->searches.items[position]->job);
    return job ? berth_job_queue(job) : NULL;
}

/* Deals the queues out like cards. Each asker begins at a replica of its own, so small questions spread too. */
static void scatter(const relay *self, exchange *whole, const berth_state *state) {
    uint32_t replicas = seating_size(self->seating, whole->to), next = 0;
    uint32_t count = whole->heads ? whole->heads->heads.count : whole->search->searches.count;
    share *shares = berth_alloc(whole->arena, replicas * sizeof *shares);
    for (uint32_t i = 0; i < count; i++) {
        if (i && queue_at(whole, state, i) != queue_at(whole, state, i - 1)) next++;
        share *part = &shares[next % replicas];
        BERTH_PUSH(whole->arena, part->positions, i);
        if (whole->heads)
            BERTH_PUSH(whole->arena, whole->proposals, NULL);
        else
            BERTH_PUSH(whole->arena, whole->findings, NULL);
    }
    whole->unanswered = MIN(next + 1, replicas);
    for (uint32_t i = 0; i < whole->unanswered; i++) {
        seat *replica = seating_seat(self->seating, whole->to, whole->asker->index + i);
        shares[i].whole = whole;
        g_queue_push_tail(&replica->backlog, &shares[i]);
        ask_next(self, replica);
    }
}

int relay_question(relay *self, const berth_state *state, const berth_stamp *round, seat *asker, stage to,
                   wire_message *message, berth_error *err) {
    exchange *whole = g_new(exchange, 1);
    *whole = (exchange){.arena = berth_arena_new(), .asker = asker, .to = to};
    const void *question = wire_body(message, whole->arena, err);
    if (question) whole->stamp = *(berth_stamp *const *)question;
    if (!question || !berth_same_round(whole->stamp, round)) {
        exchange_free(whole);
        return question ? 0 : -1;
    }
    if (to == STAGE_ASSIGN)
        whole->heads = question;
    else
        whole->search = question;
    g_hash_table_add(self->exchanges, whole);
    asker->awaits++;
    g_autoptr(GBytes) body = g_bytes_new(zmq_msg_data(&message->body), zmq_msg_size(&message->body));
    hub_share(self->hub, whole->stamp, message->topic, body);
    scatter(self, whole, state);
    return 0;
}

static int gather(const share *part, const void *answer, berth_error *err) {
    exchange *whole = part->whole;
    const berth_round_proposals *proposals = whole->heads ? answer : NULL;
    const berth_round_victims *victims = answer;
    uint32_t count = proposals ? proposals->proposals.count : victims->findings.count;
    if (count != part->positions.count)
        return berth_fail(err, "%u %s answer %u %s", count, proposals ? "proposals" : "findings", part->positions.count,
                          proposals ? "heads" : "searches");
    for (uint32_t i = 0; i < count; i++) {
        if (proposals)
            whole->proposals.items[part->positions.items[i]] = proposals->proposals.items[i];
        else
            whole->findings.items[part->positions.items[i]] = victims->findings.items[i];
    }
    return 0;
}

static void deliver(const relay *self, exchange *whole, berth_topic topic) {
    const berth_round_proposals proposals = {.stamp = whole->stamp, .proposals = whole->proposals};
    const berth_round_victims victims = {.stamp = whole->stamp, .findings = whole->findings};
    g_autoptr(GBytes) body = wire_encode(topic, whole->heads ? (const void *)&proposals : &victims, CODEC_SPARSE);
    seating_tell(self->seating, whole->asker, topic, body);
    hub_share(self->hub, whole->stamp, topic, body);
    whole->asker->awaits--;
    g_hash_table_remove(self->exchanges, whole);
}

int relay_answer(relay *self, seat *from, wire_message *message, berth_error *err) {
    const share *part = g_queue_peek_head(&from->backlog);
    if (!part) return 0;
    exchange *whole = part->whole;
    const void *answer = wire_body(message, whole->arena, err);
    if (!answer) return -1;
    const berth_stamp *stamp = *(const berth_stamp *const *)answer;
    if (!berth_same_round(stamp, whole->stamp) || stamp->step != whole->stamp->step) return 0;
    if (gather(part, answer, err)) return -1;
    g_queue_pop_head(&from->backlog);
    from->owes = false;
    ask_next(self, from);
    if (!--whole->unanswered) deliver(self, whole, message->topic);
    return 0;
}
