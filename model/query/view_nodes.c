/* Nodes, as `berth nodes` shows them, and their sums by state. Claims do not count as use. */
#include "base/arena.h"
#include "model/query/query.h"

enum { READY, DRAINED, LOST, OFF };

static const char *const state_words[] = {
    [READY] = "ready", [DRAINED] = "drained", [LOST] = "lost", [OFF] = "off", NULL};

/* A node under maintenance stays ready for the forecasts, which look beyond that. */
static berth_node_state at_best(const berth_node *node, berth_node_state state) {
    return node_maintenance(node) ? MAX(state, BERTH_NODE_STATE_DRAINED) : state;
}

static int state_of(const berth_node *node) {
    if (node->pool && (!node->instance || node->instance->phase == BERTH_INSTANCE_PHASE_OFF)) return OFF;
    berth_node_state state = at_best(node, berth_node_status(node));
    return state == BERTH_NODE_STATE_READY ? READY : state == BERTH_NODE_STATE_DRAINED ? DRAINED : LOST;
}

static berth_amount use_of(const berth_node *node, const char *resource) {
    return node->used[berth_find_resource(node->state, resource)];
}

static void describe(const berth_node *node, berth_node_view *view, berth_arena *arena) {
    const berth_node_spec *spec = node->spec;
    const berth_reservation *maintenance = node_maintenance(node);
    *view = (berth_node_view){.name = node->name,
                              .state = at_best(node, berth_node_status(node)),
                              .stated = node->out_of_reach ? MAX(spec->state, BERTH_NODE_STATE_DRAINED) : spec->state,
                              .reason = node->reason || !maintenance ? node->reason : maintenance->reason,
                              .reservation = node->calendar.count ? node->calendar.items[0]->name : NULL,
                              .flavors = node->flavors,
                              .labels = spec->labels,
                              .taints = spec->taints,
                              .capacity = spec->capacity};
    for (uint32_t i = 0; i < spec->capacity.count; i++) {
        const char *name = spec->capacity.items[i].name;
        BERTH_PUSH(arena, view->used, (berth_named_amount){name, use_of(node, name)});
    }
    for (uint32_t i = 0; i < node->devices.count; i++) BERTH_PUSH(arena, view->devices, node->devices.items[i]);
    for (uint32_t i = 0; i < node->jobs.count; i++) BERTH_PUSH(arena, view->jobs, node->jobs.items[i]->id);
    integers_sort(view->jobs.items, view->jobs.count);
    if (!node->pool) return;
    view->pool = node->pool->name;
    view->instance = berth_alloc(arena, sizeof *view->instance);
    *view->instance = node->instance ? *node->instance : (berth_instance){.node = node->name};
}

static void add_amount(berth_amounts *sums, const char *name, berth_amount amount, berth_arena *arena) {
    berth_amount *sum = (berth_amount *)berth_amount_of(sums, name);
    if (sum)
        *sum = berth_add(*sum, amount);
    else
        BERTH_PUSH(arena, *sums, (berth_named_amount){name, amount});
}

static void count(const berth_node *node, berth_node_tally *tally, berth_arena *arena) {
    tally->nodes++;
    for (uint32_t i = 0; i < node->spec->capacity.count; i++) {
        const berth_named_amount *has = &node->spec->capacity.items[i];
        add_amount(&tally->capacity, has->name, has->value, arena);
        add_amount(&tally->used, has->name, use_of(node, has->name), arena);
    }
}

int view_nodes(const view_context *self, const berth_request_node_list *request, berth_reply_nodes *reply,
               berth_error *err) {
    unsigned states = 0;
    if (view_choose_states(state_words, &request->states, &states, err)) return -1;
    for (const char *const *word = state_words; *word; word++) BERTH_ADD(self->arena, reply->tallies)->state = *word;
    reply->seq = self->state->seq;
    size_t mark = berth_trial_mark(self->state);
    claims_lift(self->state);
    const berth_nodes *all = berth_all_nodes(self->state);
    for (uint32_t i = 0; i < all->count; i++) {
        int state = state_of(all->items[i]);
        count(all->items[i], reply->tallies.items[state], self->arena);
        if ((!states || states >> state & 1) && view_is_on_page(reply->total++, request->offset, request->limit))
            describe(all->items[i], BERTH_ADD(self->arena, reply->nodes), self->arena);
    }
    berth_trial_undo(self->state, mark);
    return 0;
}
