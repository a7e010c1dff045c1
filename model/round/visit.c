/* Carries an ordering plugin's round from its heads to its decisions, pausing for each redo.
 *
 * Trial changes and messages end with each handler, so a paused round keeps its own copies and makes its holds again.
 * It may keep handles: an answer with the awaited stamp finds the state as it was. */
#include "model/round/cycles.h"
#include "model/round/screen.h"
#include "model/round/visitor.h"

#include <inttypes.h>

struct round_visitor {
    berth_arena *arena;
    visit_order order;
    visit_round round;
    screening *screened;
    berth_stamp opened, asked;
    berth_round_heads question; /* awaits an answer if it has a stamp */
    berth_progress progress;    /* the round's holds and doomed jobs as of the last redo */
    berth_jobs general;         /* the heads whose proposals hold for the jobs behind them */
    int64_t cycles;
};

round_visitor *visitor_new(void) {
    round_visitor *visitor = g_new0(round_visitor, 1);
    visitor->arena = berth_arena_new();
    visitor->order = (visit_order){.arena = visitor->arena, .cohorts = g_hash_table_new(NULL, NULL)};
    visitor->round.is_doomed = g_hash_table_new(NULL, NULL);
    return visitor;
}

void visitor_free(round_visitor *visitor) {
    g_hash_table_destroy(visitor->round.is_doomed);
    g_hash_table_destroy(visitor->order.cohorts);
    berth_arena_free(visitor->arena);
    g_free(visitor);
}

void visitor_reset(round_visitor *visitor) {
    berth_arena_clear(visitor->arena);
    g_hash_table_remove_all(visitor->round.is_doomed);
    visitor->round = (visit_round){.arena = visitor->arena, .is_doomed = visitor->round.is_doomed};
    visitor->question = (berth_round_heads){0};
    visitor->progress = (berth_progress){0};
    visitor->general = (berth_jobs){0};
}

static outgoing finish(round_visitor *visitor) {
    cycles_continue(&visitor->round, &visitor->order, &visitor->general, visitor->cycles);
    visit_record(&visitor->round, visitor->screened);
    visitor->round.decisions.stamp = &visitor->opened;
    return (outgoing){BERTH_ROUND_DECISIONS, &visitor->round.decisions};
}

static berth_jobs those_allowed(const berth_jobs *heads, const berth_integers *only, berth_arena *arena) {
    berth_jobs kept = {0};
    g_autoptr(GHashTable) allowed = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (uint32_t i = 0; i < only->count; i++) g_hash_table_add(allowed, &only->items[i]);
    for (uint32_t i = 0; i < heads->count; i++)
        if (g_hash_table_contains(allowed, &heads->items[i]->id)) BERTH_PUSH(arena, kept, heads->items[i]);
    return kept;
}

outgoing visitor_open(round_visitor *visitor, const berth_ordering *ordering, berth_state *state,
                      const berth_round_open *open) {
    visitor_reset(visitor);
    visit_round *round = &visitor->round;
    visitor->order.state = round->state = state;
    visitor->order.ordering = ordering;
    visitor->order.now = open->stamp->now;
    visitor->opened = visitor->asked = *open->stamp;
    const berth_round_bounds bounds = open->bounds ? *open->bounds : (berth_round_bounds){0};
    if (bounds.only.count) ordering = NULL; /* which keeps it from comparing the others */
    visitor->cycles = ordering ? bounds.cycles : 1;
    round->at = outlook_new(state, open->stamp->now, visitor->arena);
    berth_jobs heads = {0};
    visitor->screened = screen_heads(&round->at, open, ordering ? &visitor->order : NULL, &heads);
    if (bounds.only.count) heads = those_allowed(&heads, &bounds.only, visitor->arena);
    if (!heads.count) return finish(visitor);
    for (uint32_t i = 0; i < heads.count; i++)
        BERTH_ADD(visitor->arena, visitor->question.heads)->job = berth_job_number(heads.items[i]);
    visitor->question.stamp = &visitor->asked;
    return (outgoing){BERTH_ROUND_HEADS, &visitor->question};
}

static outgoing ask_redo(round_visitor *visitor, const berth_bid *bid) {
    const visit_round *round = &visitor->round;
    berth_progress *progress = &visitor->progress;
    for (uint32_t i = progress->holds.count; i < round->holds.count; i++) {
        berth_hold *hold = BERTH_ADD(visitor->arena, progress->holds);
        hold->queue = berth_queue_config(round->holds.items[i].queue)->name;
        hold->charges = berth_demand_write(round->state, &round->holds.items[i].demand, visitor->arena);
    }
    for (uint32_t i = progress->doomed.count; i < round->doomed.count; i++)
        BERTH_PUSH(visitor->arena, progress->doomed, berth_job_number(round->doomed.items[i]));
    for (uint32_t i = progress->lifted.count; i < round->lifted.count; i++)
        BERTH_PUSH(visitor->arena, progress->lifted, berth_job_number(round->lifted.items[i]));
    progress->occupied = round->occupied;
    visitor->asked.step++;
    visitor->question = (berth_round_heads){.stamp = &visitor->asked, .progress = progress};
    berth_head *head = BERTH_ADD(visitor->arena, visitor->question.heads);
    *head = (berth_head){.job = bid->proposal->job, .redo = bid->proposal->pod_sets};
    return (outgoing){BERTH_ROUND_HEADS, &visitor->question};
}

static outgoing visit_remaining(round_visitor *visitor) {
    for (const berth_bid *bid; (bid = visit_order_first(&visitor->order));) {
        if (visit_needs_redo(&visitor->round, bid)) return ask_redo(visitor, bid);
        uint32_t before = visitor->round.decisions.admissions.count;
        visit_decide(&visitor->round, bid, NULL);
        visit_order_advance(&visitor->order, visitor->round.decisions.admissions.count > before);
    }
    return finish(visitor);
}

static int read_bid(const round_visitor *visitor, const berth_head *head, const berth_proposal *proposal,
                    berth_bid *bid, berth_error *err) {
    berth_state *state = visitor->round.state;
    if (proposal->job != head->job)
        return berth_fail(err, "a proposal for job %" PRId64 " answers job %" PRId64, proposal->job, head->job);
    if (proposal->victims.count && proposal->mode != BERTH_MODE_PREEMPT)
        return berth_fail(err, "the proposal for job %" PRId64 " has victims but does not preempt", head->job);
    for (uint32_t i = 0; i < proposal->victims.count; i++) {
        berth_job_id id = proposal->victims.items[i]->job;
        const berth_job *victim = berth_find_job(state, id);
        if (!victim || berth_job_status(victim) == BERTH_JOB_STATE_PENDING ||
            berth_job_status(victim) > BERTH_JOB_STATE_STOPPING)
            return berth_fail(err, "job %" PRId64 ", a victim of job %" PRId64 ", is not admitted", id, head->job);
    }
    berth_job *job = berth_find_job(state, head->job);
    *bid = (berth_bid){.job = job, .queue = berth_job_queue(job), .proposal = proposal};
    return berth_job_demand(job, &proposal->pod_sets, visitor->arena, &bid->demand, err);
}

static bool has_victims(const berth_round_proposals *answer) {
    for (uint32_t i = 0; i < answer->proposals.count; i++)
        if (answer->proposals.items[i]->victims.count) return true;
    return false;
}

static int take_first(round_visitor *visitor, const berth_ordering *ordering, const berth_round_proposals *answer,
                      berth_error *err) {
    /* Only victims lead to a redo. Any other round ends within this handler and needs no copy. */
    if (has_victims(answer)) answer = berth_copy(visitor->arena, BERTH_ROUND_PROPOSALS, answer);
    visit_order_begin(&visitor->order, ordering);
    for (uint32_t i = 0; i < answer->proposals.count; i++) {
        const berth_proposal *proposal = answer->proposals.items[i];
        berth_bid bid = {0};
        if (read_bid(visitor, visitor->question.heads.items[i], proposal, &bid, err)) return -1;
        if (proposal->general) BERTH_PUSH(visitor->arena, visitor->general, bid.job);
        if (proposal->mode > BERTH_MODE_NO_FIT)
            visit_decide(&visitor->round, &bid, NULL);
        else
            visit_order_enter(&visitor->order, &bid);
    }
    visit_order_play(&visitor->order);
    return 0;
}

static int take_redo(round_visitor *visitor, const berth_round_proposals *answer, berth_error *err) {
    visit_round *round = &visitor->round;
    answer = berth_copy(visitor->arena, BERTH_ROUND_PROPOSALS, answer);
    berth_bid bid = {0};
    if (read_bid(visitor, visitor->question.heads.items[0], answer->proposals.items[0], &bid, err)) return -1;
    visit_resume(round);
    visit_decide(round, &bid, visit_order_first(&visitor->order)->proposal);
    visit_order_advance(&visitor->order, false);
    return 0;
}

/* An earlier one is a late answer to a try that was given up. */
static bool is_later(const berth_stamp *a, const berth_stamp *b) {
    if (a->epoch != b->epoch) return a->epoch > b->epoch;
    if (a->round != b->round) return a->round > b->round;
    return a->try_ != b->try_ ? a->try_ > b->try_ : a->step > b->step;
}

int visitor_take(round_visitor *visitor, const berth_ordering *ordering, const berth_round_proposals *proposals,
                 outgoing *next, berth_error *err) {
    berth_round_heads *question = &visitor->question;
    *next = (outgoing){BERTH_NO_TOPIC, NULL};
    if (is_later(proposals->stamp, &visitor->asked))
        return berth_fail(err,
                          "these proposals answer heads that the visit has not asked about; a plugin that calls "
                          "berth_visit_proposals must handle round.open with berth_visit_open or berth_visit_heads");
    if (!question->stamp || !berth_same_round(question->stamp, proposals->stamp) ||
        question->stamp->seq != proposals->stamp->seq || question->stamp->step != proposals->stamp->step)
        return 0;
    question->stamp = NULL;
    if (proposals->proposals.count != question->heads.count)
        return berth_fail(err, "%u proposals answer %u heads", proposals->proposals.count, question->heads.count);
    if (question->progress ? take_redo(visitor, proposals, err) : take_first(visitor, ordering, proposals, err))
        return -1;
    *next = visit_remaining(visitor);
    return 0;
}
