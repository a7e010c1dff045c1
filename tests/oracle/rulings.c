/* Plays a hook that keeps changing its mind about jobs and nodes. */
#include "tests/oracle/run.h"

static const berth_hook_spec whim = {
    .name = "whim", .order = true, .flavor = true, .place = true, .node = true, .victim = true};

static berth_selector *all_but_some(run *self, const berth_nodes *nodes) {
    berth_selector *selector = berth_alloc(self->arena, sizeof *selector);
    berth_requirement *test = BERTH_ADD(self->arena, selector->requirements);
    *test = (berth_requirement){.key = "metadata.name", .operator_ = BERTH_LABEL_OPERATOR_NOT_IN};
    for (uint32_t i = (uint32_t)roll(self, 2); i < nodes->count; i += 2)
        BERTH_PUSH(self->arena, test->values, nodes->items[i]->name);
    return selector;
}

static void rule_on_a_job(run *self) {
    ledger *books = self->host->ledger;
    const berth_flavor_list flavors = state_config(books->state, self->arena).flavors;
    berth_ruling ruling = {.job = 1 + roll(self, self->records.count)};
    ruling.order = roll(self, 7) - 3;
    ruling.spared = !roll(self, 3);
    ruling.cost = roll(self, 3);
    if (flavors.count)
        BERTH_PUSH(self->arena, ruling.flavors,
                   (berth_named_amount){flavors.items[roll(self, flavors.count)]->name, 1});
    if (!roll(self, 3)) ruling.node_filter = all_but_some(self, &books->state->nodes.all);
    if (!roll(self, 3)) ruling.node_preference = all_but_some(self, &books->state->nodes.all);
    ledger_rule_job(books, &whim, &ruling);
}

void rulings_draw(run *self) {
    enum { JOBS = 8 };
    const berth_nodes *nodes = &self->host->ledger->state->nodes.all;
    for (int i = 0; i < JOBS; i++) rule_on_a_job(self);
    if (!nodes->count) return;
    berth_node_ruling ruling = {.node = nodes->items[roll(self, nodes->count)]->name}, *one = &ruling;
    ruling.closed = roll(self, 4) ? NULL : "on a whim";
    ruling.score = roll(self, 3);
    ledger_rule_nodes(self->host->ledger, &whim, &(berth_node_ruling_list){&one, 1, 0});
}
