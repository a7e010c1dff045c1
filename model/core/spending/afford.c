/* Whether budgets can take a job, and the words for it if they cannot. */
#include "model/core/spending/spending.h"

/* A job without a limit is admitted only if it could run for so long before it is stopped. */
enum { SHORTEST_RUN_MS = 1000 };

/* One pod set's flavor, if it has been chosen. */
typedef struct {
    uint32_t pod_set;
    const char *flavor;
} choice;

/* On `chosen` if the resource can be had there, and otherwise on the cheapest flavor. */
static wide_sum least_price(const berth_queue *queue, const char *chosen, const char *resource, berth_amount amount) {
    const int group = berth_queue_group(queue, resource);
    if (group < 0) return 0;
    const berth_flavor_quota_list *flavors = &queue->spec->groups.items[group]->flavors;
    wide_sum least = 0;
    for (uint32_t i = 0; i < flavors->count; i++) {
        const berth_slot slot = berth_find_slot(queue->state, flavors->items[i]->flavor, resource);
        const wide_sum price = slot == BERTH_NO_SLOT ? 0 : price_at_least(queue->state, slot, amount);
        if (!g_strcmp0(chosen, flavors->items[i]->flavor)) return price;
        if (!i || price < least) least = price;
    }
    return least;
}

/* Its nodes are not known yet, so its cost is that of the cheapest. */
static wide_sum least_rate(const least_need *need, choice given, berth_budget_unit unit) {
    const berth_pod_set_list *sets = &need->lane->spec->pod_sets;
    wide_sum sum = 0;
    for (uint32_t i = 0, dim = 0; i < sets->count; i++) {
        const char *flavor = i == given.pod_set ? given.flavor : NULL;
        wide_sum each = 0;
        for (uint32_t k = 0; k < sets->items[i]->requests.count; k++, dim++) {
            const char *resource = sets->items[i]->requests.items[k].name;
            const bool is_cost = unit == BERTH_BUDGET_UNIT_COST;
            const wide_sum price = is_cost ? least_price(need->lane->queue, flavor, resource, need->amounts[dim]) : 0;
            each = is_cost ? MAX(each, price) : each + (berth_resource_is_gpu(resource) ? need->amounts[dim] : 0);
        }
        sum += each * MIN(berth_live_count(sets->items[i]), INT32_MAX);
    }
    return budget_rate(unit, sum);
}

static wide_sum asked_of(const budget_state *self, const berth_job_spec *spec, berth_time limit, wide_sum rate) {
    return rate * (budget_span(self, spec, limit) + (limit ? 0 : SHORTEST_RUN_MS));
}

static wide_sum left_for(const budget_state *self, berth_time limit, berth_time now) {
    const wide_sum left = self->amount - budget_committed(self, now) - (limit ? 0 : self->spared);
    return MAX(0, left);
}

static int64_t room_for(const budget_state *self, const least_need *need, berth_time limit, wide_sum rate) {
    const wide_sum left = left_for(self, limit, need->lane->queue->state->time);
    const wide_sum room = left / asked_of(self, need->lane->spec, limit, rate);
    return (int64_t)MIN(room, INT64_MAX);
}

/* A branch whose least limit is long may also have jobs with none, which need less. */
static int64_t headroom_in(const budget_state *self, const least_need *need, choice given) {
    const wide_sum rate = least_rate(need, given, self->id.unit);
    if (!rate) return INT64_MAX;
    if (need->exact) return room_for(self, need, need->job->shape->time_limit, rate);
    const int64_t limited = need->limit == BERTH_NEVER ? 0 : room_for(self, need, MAX(1, need->limit), rate);
    const int64_t open = need->lane->open_ended ? room_for(self, need, 0, rate) : 0;
    return MAX(limited, open);
}

int64_t budgets_headroom(const least_need *need) {
    const GPtrArray *budgets = budgets_of(need->lane->queue);
    int64_t least = INT64_MAX;
    for (guint i = 0; budgets && least && i < budgets->len; i++) {
        const int64_t room = headroom_in(budgets->pdata[i], need, (choice){0});
        least = MIN(least, room);
    }
    return least;
}

/* The first budget of money that cannot pay for the flavor. */
static const budget_state *first_short_of(const least_need *need, choice given) {
    const GPtrArray *budgets = need->lane->queue->bounded ? budgets_of(need->lane->queue) : NULL;
    for (guint i = 0; budgets && i < budgets->len; i++) {
        const budget_state *each = budgets->pdata[i];
        if (each->id.unit == BERTH_BUDGET_UNIT_COST && !headroom_in(each, need, given)) return each;
    }
    return NULL;
}

bool budgets_pay_for(const least_need *need, uint32_t pod_set, const char *flavor) {
    return !first_short_of(need, (choice){pod_set, flavor});
}

const char *budget_mention(const budget_state *self, berth_arena *arena) {
    const char *kind = self->id.is_cohort ? "cohort" : "queue";
    return self->id.grant ? berth_format(arena, "grant %s of %s %s", self->id.grant, kind, self->id.owner)
                          : berth_format(arena, "the monthly budget of %s %s", kind, self->id.owner);
}

const char *budget_amount_text(const budget_state *self, wide_sum amount, berth_arena *arena) {
    const double number = money_number(CLAMP(amount, 0, MONEY_MOST));
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(digits, sizeof digits, number >= 1 ? "%.3f" : "%.6f", number);
    size_t length = strlen(digits);
    while (digits[length - 1] == '0') length--;
    length -= digits[length - 1] == '.';
    return berth_format(arena, "%.*s %s", (int)length, digits,
                        self->id.unit == BERTH_BUDGET_UNIT_COST ? "in cost" : "GPU-hours");
}

static const char *shortfall(const budget_state *self, const berth_job *job, wide_sum rate, berth_time now,
                             bool *for_good, berth_arena *arena) {
    const berth_time limit = job->shape->time_limit;
    const wide_sum asked = asked_of(self, job->shape->lane->spec, limit, rate), left = left_for(self, limit, now);
    if (asked <= left) return NULL;
    const char *need = berth_format(arena, "it needs %s %s", budget_amount_text(self, asked, arena),
                                    limit ? "for its time limit and grace" : "to start and stop again");
    if ((*for_good = asked > self->amount))
        return berth_format(arena, "%s, and %s is only %s; %s", need, budget_mention(self, arena),
                            budget_amount_text(self, self->amount, arena),
                            limit ? "shorten its time limit, or have the budget raised" : "have the budget raised");
    const char *until = self->id.grant ? "" : time_text(arena, job->state->spending->budgets.next_month);
    return berth_format(arena, "%s, and %s has %s left%s%s", need, budget_mention(self, arena),
                        budget_amount_text(self, left, arena), *until ? "; it renews at " : "", until);
}

const char *budgets_reason(const berth_job *job, bool *for_good, berth_arena *arena) {
    const GPtrArray *budgets = budgets_of(job_home(job));
    const least_need need = need_of(job);
    const char *first = NULL;
    *for_good = false;
    for (guint i = 0; budgets && i < budgets->len; i++) {
        const budget_state *each = budgets->pdata[i];
        const char *reason =
            shortfall(each, job, least_rate(&need, (choice){0}, each->id.unit), job->state->time, for_good, arena);
        if (*for_good) return reason;
        if (!first) first = reason;
    }
    return first;
}

const char *berth_budget_obstacle(const berth_job *job, uint32_t pod_set, const char *flavor, berth_arena *arena) {
    if (!job_home(job) || !job_home(job)->bounded) return NULL;
    const least_need need = need_of(job);
    const choice given = {pod_set, flavor};
    const budget_state *found = first_short_of(&need, given);
    if (!found) return NULL;
    return shortfall(found, job, least_rate(&need, given, found->id.unit), job->state->time, &(bool){false}, arena);
}

const char *budgets_refusal(const berth_job *job, const berth_assignment_list *pod_sets, berth_time now,
                            berth_arena *arena) {
    const GPtrArray *budgets = budgets_of(job_home(job));
    if (!budgets) return NULL;
    grant *given = grant_new(job, job_home(job)->spec->name, pod_sets);
    const char *reason = NULL;
    for (guint i = 0; !reason && i < budgets->len; i++) {
        const budget_state *each = budgets->pdata[i];
        reason = shortfall(each, job, grant_rate(job->state, given, each->id.unit), now, &(bool){false}, arena);
    }
    grant_free(given);
    return reason;
}
