/* Remembers a head's questions to the preemptor and their answers, so that none is put twice. */
#include "inquiry.h"

#include <glib.h>

static bool is_same(const berth_demand *a, const berth_demand *b) {
    if (a->count != b->count) return false;
    for (uint32_t i = 0; i < a->count; i++)
        if (a->items[i].slot != b->items[i].slot || a->items[i].amount != b->items[i].amount) return false;
    return true;
}

static berth_demand copy(berth_arena *arena, const berth_demand *demand) {
    berth_demand result = {0};
    for (uint32_t i = 0; i < demand->count; i++) BERTH_PUSH(arena, result, demand->items[i]);
    return result;
}

bool inquiry_may_evict(const inquiry *q) {
    return q->config->preempt != BERTH_PREEMPTION_NEVER ||
           (q->config->reclaim != BERTH_PREEMPTION_NEVER && berth_queue_parent(q->queue));
}

static bool is_same_assignment(const berth_assignment *a, const berth_assignment *b) {
    if (a->count != b->count || a->flavors.count != b->flavors.count) return false;
    for (uint32_t i = 0; i < a->flavors.count; i++)
        if (g_strcmp0(a->flavors.items[i].value, berth_label_of(&b->flavors, a->flavors.items[i].name))) return false;
    return true;
}

static bool is_same_question(const question *a, const question *b) {
    if (a->pod_sets.count != b->pod_sets.count || !is_same(&a->need, &b->need) ||
        !is_same(&a->contested, &b->contested))
        return false;
    for (uint32_t i = 0; i < a->pod_sets.count; i++)
        if (!is_same_assignment(a->pod_sets.items[i], b->pod_sets.items[i])) return false;
    return true;
}

berth_finding inquiry_victims(inquiry *q, const question *asked) {
    if (!inquiry_may_evict(q)) return (berth_finding){0};
    for (uint32_t i = 0; i < q->questions.count; i++)
        if (is_same_question(&q->questions.items[i], asked)) return q->questions.items[i].finding;
    question fresh = {.need = copy(q->arena, &asked->need),
                      .contested = copy(q->arena, &asked->contested),
                      .pod_sets = asked->pod_sets};
    BERTH_PUSH(q->arena, q->questions, fresh);
    return (berth_finding){0};
}

bool inquiry_places(const inquiry *q, const berth_assignment_list *pod_sets, berth_assignment_list *placed) {
    size_t mark = berth_trial_mark(q->state);
    bool found = berth_place_job(q->job, pod_sets, NULL, q->arena, placed);
    berth_trial_undo(q->state, mark);
    return found;
}

bool inquiry_is_open(const inquiry *q) { return q->questions.count > q->answered; }
