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

static void count(const berth_node *node, berth_node_tally *tally, berth_arena *arena) {
    tally->nodes++;
    for (uint32_t i = 0; i < node->spec->capacity.count; i++) {
        const berth_named_amount *has = &node->spec->capacity.items[i];
        view_add_amount(&tally->capacity, has->name, has->value, arena);
        view_add_amount(&tally->used, has->name, use_of(node, has->name), arena);
    }
}

enum { BY_NAME, BY_STATE, BY_GPUS, BY_JOBS };

static const char *const sort_words[] = {"name", "state", "gpus", "jobs", NULL};

static int64_t rank_of(const berth_node *node, int key) {
    if (key != BY_GPUS) return key == BY_STATE ? state_of(node) : key == BY_JOBS ? (int64_t)node->jobs.count : 0;
    berth_amount used = 0;
    for (uint32_t i = 0; i < node->spec->capacity.count; i++) {
        const char *name = node->spec->capacity.items[i].name;
        if (berth_resource_is_gpu(name)) used = berth_add(used, use_of(node, name));
    }
    return used;
}

static bool backs(const berth_node *node, const char *flavor) {
    for (uint32_t i = 0; i < node->flavors.count; i++)
        if (g_str_equal(node->flavors.items[i], flavor)) return true;
    return false;
}

static bool is_found(const berth_node *node, const berth_node_search *search, const char *needle) {
    return (!search->name || g_str_equal(node->name, search->name)) &&
           (!search->pool || (node->pool && g_str_equal(node->pool->name, search->pool))) &&
           (!search->flavor || backs(node, search->flavor)) &&
           (search_has(node->name, needle) || search_has_label(&node->spec->labels, needle));
}

int view_nodes(const view_context *self, const berth_request_node_list *request, berth_reply_nodes *reply,
               berth_error *err) {
    const berth_node_search search = request->search ? *request->search : (berth_node_search){0};
    const char *needle = search_needle(search.text, self->arena);
    unsigned states = 0;
    sorting order;
    if (view_choose_states(state_words, &request->states, &states, err) ||
        sorting_open(&order, sort_words, search.sort, err))
        return -1;
    for (const char *const *word = state_words; *word; word++) BERTH_ADD(self->arena, reply->tallies)->state = *word;
    reply->seq = self->state->seq;
    size_t mark = berth_trial_mark(self->state);
    claims_lift(self->state);
    const berth_nodes *all = berth_all_nodes(self->state);
    for (uint32_t i = 0; i < all->count; i++) {
        const berth_node *node = all->items[i];
        const int state = state_of(node);
        count(node, reply->tallies.items[state], self->arena);
        if ((!states || states >> state & 1) && is_found(node, &search, needle))
            sorting_add(&order, node, NULL, rank_of(node, order.key));
    }
    sorting_finish(&order);
    for (guint i = 0; i < order.entries->len; i++)
        if (view_is_on_page(reply->total++, request->offset, request->limit))
            describe(g_array_index(order.entries, sort_entry, i).item, BERTH_ADD(self->arena, reply->nodes),
                     self->arena);
    g_array_unref(order.entries);
    berth_trial_undo(self->state, mark);
    narrow_nodes(self, reply);
    return 0;
}
