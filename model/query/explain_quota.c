/* Which quota in a queue's tree a demand runs into. */
#include "model/query/explain_reservations.h"

/* The queue or cohort whose limit binds, and the slot. */
typedef struct {
    const berth_queue *scope;
    berth_slot slot;
} bound;

/* A resource that could never suffice comes first, and then the one of which the least part is free. */
static const berth_portion *scarcest(const candidate *tried) {
    const subject *self = tried->about;
    const berth_portion *worst = NULL;
    double least = 0;
    for (uint32_t i = 0; i < tried->demand.count; i++) {
        const berth_portion *each = &tried->demand.items[i];
        berth_amount free_now = berth_available(self->queue, each->slot);
        if (each->amount <= free_now) continue;
        if (each->amount > berth_top(self->queue, each->slot)) return each;
        double part = (double)free_now / (double)each->amount;
        if (worst && part >= least) continue;
        worst = each;
        least = part;
    }
    return worst;
}

/* The lowest on the way up whose borrowing limit refuses the amount, or else the root. */
static const berth_queue *binding_scope(const berth_queue *queue, berth_slot slot, berth_amount amount) {
    for (; queue->parent; queue = queue->parent) {
        berth_amount most = berth_add(berth_quota(queue, slot), berth_borrowing_limit(queue, slot));
        if (berth_add(berth_usage(queue, slot), amount) > most) break;
        amount -= berth_spare(queue, slot);
    }
    return queue;
}

static berth_amount held_within(const grant *held, const void *context) {
    const bound *limit = context;
    for (const berth_queue *queue = held->charged; queue; queue = queue->parent)
        if (queue == limit->scope) return berth_demand_of(&held->charges, limit->slot);
    return 0;
}

/* Sets the limit and the detail, and returns the change of configuration that would lift it. */
static const char *name_limit(const subject *self, bound limit, berth_verdict *verdict) {
    const berth_queue *scope = limit.scope;
    berth_arena *arena = self->arena;
    const char *resource = verdict->resource, *more = explain_amount(self, resource, verdict->shortfall);
    const char *who =
        berth_format(arena, "%s %s", scope->is_cohort && !scope->spec->elastic ? "cohort" : "queue", scope->spec->name);
    berth_amount quota = berth_quota(scope, limit.slot),
                 borrowing = scope->parent ? berth_borrowing_limit(scope, limit.slot) : 0;
    bool has_max = scope->spec->elastic && (scope->parent || berth_amount_of(&scope->spec->max, resource));
    const char *terms =
        scope->parent && !has_max
            ? berth_format(arena, "a quota of %s and a borrowing limit of %s",
                           berth_amount_text(arena, resource, quota), berth_amount_text(arena, resource, borrowing))
            : berth_format(arena, "a %s of %s", has_max ? "max" : "quota",
                           berth_amount_text(arena, resource, berth_add(quota, borrowing)));
    verdict->limit = scope->parent ? "borrowing-limit" : scope->is_cohort ? "cohort" : "quota";
    verdict->detail = berth_format(arena, "it needs %s and can have %s: %s has %s, and uses %s",
                                   explain_amount(self, resource, verdict->needed),
                                   berth_amount_text(arena, resource, verdict->available), who, terms,
                                   berth_amount_text(arena, resource, berth_usage(scope, limit.slot)));
    if (scope->spec->elastic && !has_max) return berth_format(arena, "add nodes with %s", more);
    return berth_format(arena, "raise the %s of %s by %s",
                        has_max         ? "max"
                        : scope->parent ? "borrowing limit"
                                        : "quota",
                        who, more);
}

static berth_amount pinned_within(const grant *held, const void *context) {
    return held->pins ? held_within(held, context) : 0;
}

static void explain_allowance(const subject *self, berth_portion wanted, berth_verdict *verdict, bool *lasting) {
    *lasting = wanted.amount > pinned_most(self->queue, wanted.slot);
    verdict->limit = "quota";
    verdict->resource = berth_slot_resource(self->state, wanted.slot);
    verdict->needed = wanted.amount;
    verdict->available = berth_job_allowance(self->job, wanted.slot);
    verdict->shortfall = verdict->needed - verdict->available;
    verdict->holders = explain_holders(self, wanted.slot, pinned_within, &(bound){self->queue, wanted.slot});
    verdict->detail = berth_format(self->arena, "it %s", pinned_text(self->job, wanted, self->arena));
    verdict->remedy =
        berth_format(self->arena, "%ssubmit it without --non-preemptible; or raise the quota of queue %s by %s",
                     *lasting ? "" : "wait for those to end; or ", self->queue->spec->name,
                     explain_amount(self, verdict->resource, verdict->shortfall));
}

bool explain_quota(const candidate *tried, berth_verdict *verdict, bool *lasting) {
    const subject *self = tried->about;
    const berth_portion *wanted = scarcest(tried), *excess = pinned_excess(self->job, &tried->demand);
    if (excess && !(wanted && wanted->amount > berth_top(self->queue, wanted->slot))) {
        explain_allowance(self, *excess, verdict, lasting);
        return true;
    }
    if (!wanted) return false;
    const bound limit = {binding_scope(self->queue, wanted->slot, wanted->amount), wanted->slot};
    const berth_amount top = berth_top(self->queue, wanted->slot);
    *lasting = wanted->amount > top;
    verdict->resource = berth_slot_resource(self->state, wanted->slot);
    verdict->needed = wanted->amount;
    verdict->available = berth_available(self->queue, wanted->slot);
    verdict->shortfall = verdict->needed - verdict->available;
    verdict->holders = explain_holders(self, wanted->slot, held_within, &limit);
    const char *raise = name_limit(self, limit, verdict);
    if (explain_is_low_for_now(self, tried->flavor, verdict))
        raise = berth_format(self->arena,
                             "wait for nodes of flavor %s, since the quota is a share of those in service; or %s",
                             tried->flavor, raise);
    const berth_amount smaller = *lasting ? top : verdict->available;
    verdict->remedy = *lasting ? raise : berth_format(self->arena, "%s; or %s", explain_waiting(tried, verdict), raise);
    if (smaller)
        verdict->remedy = berth_format(self->arena, "%s; or ask for at most %s in all", verdict->remedy,
                                       explain_amount(self, verdict->resource, smaller));
    return true;
}
