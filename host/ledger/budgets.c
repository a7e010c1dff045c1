/* Checks budgets, announces how they stand, and stops the jobs that would overspend them. */
#include "host/ledger/budgets.h"
#include "host/ledger/rules.h"

enum {
    LONGEST_GRANT_NAME = 253,
    LEAST_REFUND_MS = 250,
    REPORTS_DUE_MS = 5000, /* after a start, by when executors have said what ended meanwhile */
};

static int check_budget(const berth_budget_spec_list *all, uint32_t index, berth_error *err) {
    const berth_budget_spec *self = all->items[index];
    if (!(self->amount >= 0 && self->amount <= MONEY_LARGEST_BUDGET))
        return berth_fail(err, "needs budgets from 0 to %.0f", MONEY_LARGEST_BUDGET);
    if (self->warn_at > 100) return berth_fail(err, "has a budget whose warn_at is above 100 percent");
    if (self->grace.value < 0) return berth_fail(err, "has a budget with a negative grace");
    if (self->grant && (!*self->grant || strlen(self->grant) > LONGEST_GRANT_NAME))
        return berth_fail(err, "needs 1 to %d bytes for the name of a grant", LONGEST_GRANT_NAME);
    for (uint32_t i = 0; i < index; i++)
        if (all->items[i]->unit == self->unit && !g_strcmp0(all->items[i]->grant, self->grant))
            return berth_fail(err, "has two budgets of %s for %s%s", codec_words_budget_unit[self->unit],
                              self->grant ? "grant " : "the month", self->grant ? self->grant : "");
    return 0;
}

static int check_budgets(const berth_budget_spec_list *all, berth_error *err) {
    if (all->count > BUDGETS_MOST) return berth_fail_as(err, "limit", "has more than %d budgets", BUDGETS_MOST);
    for (uint32_t i = 0; i < all->count; i++)
        if (check_budget(all, i, err)) return -1;
    return 0;
}

static int check_owners(const berth_queue_spec_list *specs, const char *kind, berth_error *err) {
    for (uint32_t i = 0; i < specs->count; i++)
        if (check_budgets(&specs->items[i]->budgets, err))
            return source_blame_object(specs->items[i]->source, kind, specs->items[i]->name, err);
    return 0;
}

static int check_price(double price, const char *source, const char *kind, const char *name, berth_error *err) {
    if (price >= 0 && price <= MONEY_DEAREST_PRICE) return 0;
    berth_fail(err, "needs a price from 0 to %.0f", MONEY_DEAREST_PRICE);
    return source_blame_object(source, kind, name, err);
}

int budgets_check(const berth_config *config, berth_error *err) {
    for (uint32_t i = 0; i < config->nodes.count; i++) {
        const berth_node_spec *node = config->nodes.items[i];
        if (check_price(node->price, node->source, "node", node->name, err)) return -1;
    }
    for (uint32_t i = 0; i < config->flavors.count; i++) {
        const berth_flavor *flavor = config->flavors.items[i];
        if (check_price(flavor->price, flavor->source, "flavor", flavor->name, err)) return -1;
    }
    return check_owners(&config->cohorts, "cohort", err) || check_owners(&config->queues, "queue", err) ? -1 : 0;
}

static bool has_dear_flavor(const berth_job *job, const berth_assignment_list *pod_sets) {
    const least_need need = need_of(job);
    for (uint32_t i = 0; i < pod_sets->count; i++)
        for (uint32_t k = 0; k < pod_sets->items[i]->flavors.count; k++)
            if (!budgets_pay_for(&need, i, pod_sets->items[i]->flavors.items[k].value)) return true;
    return false;
}

/* If this round's earlier admissions may have taken the money, the next round can look for a cheaper flavor. */
bool budgets_turn_away(ledger *self, const berth_job *job, const berth_assignment_list *pod_sets) {
    const char *reason = budgets_refusal(job, pod_sets, MAX(self->now, self->state->time), self->scratch);
    if (reason && !line_is_parked(job) && !(self->head.seq && has_dear_flavor(job, pod_sets)))
        EMIT(self, job_deferred, .job = job->id, .turn = BERTH_TURN_PARK, .reason = reason);
    return reason;
}

/* An executor cannot tell how long ago something was if the clock has jumped since. */
void budgets_refund(ledger *self, const berth_job *job, const berth_report *report) {
    const berth_time ended = MAX(self->now - report->ended_ago, self->state->spending->budgets.jumped);
    if (self->now - ended >= LEAST_REFUND_MS && report->outcome != BERTH_OUTCOME_STARTED && job_draws_on(job, NULL))
        EMIT(self, budget_refunded, .job = job->id, .ended = ended);
}

static void announce(ledger *self, budget_state *which, berth_budget_standing standing, const char *news) {
    EMIT(self, budget_changed, .budget = &which->id, .standing = standing,
         .message = berth_format(self->scratch, "%s, of %s, %s", budget_mention(which, self->scratch),
                                 budget_amount_text(which, which->amount, self->scratch), news));
}

static berth_time warn(ledger *self, budget_state *which, berth_time now) {
    const berth_time due = which->standing == BERTH_BUDGET_STANDING_OPEN ? budget_runs_low(which, now) : BERTH_NEVER;
    if (due > now) return due;
    const wide_sum left = which->amount - budget_committed(which, now);
    announce(self, which, BERTH_BUDGET_STANDING_LOW,
             berth_format(self->scratch, "has %s left", budget_amount_text(which, left, self->scratch)));
    return BERTH_NEVER;
}

typedef struct {
    const budget_state *from;
    bool limited;
} spenders;

static bool is_spender(const berth_job *job, const void *context) {
    const spenders *wanted = context;
    return job->status != BERTH_JOB_STATE_STOPPING && (job->shape->time_limit != 0) == wanted->limited &&
           job_draws_on(job, wanted->from);
}

/* After an outage, jobs without a limit seem to have drawn all the while. No hold is broken for that. */
static berth_time stop_jobs(ledger *self, budget_state *which, bool limited, berth_time now) {
    berth_time due = budget_stops(which, limited, now);
    if (limited && which->open.rate) due = MAX(due, self->state->spending->budgets.resumed + REPORTS_DUE_MS);
    if (due > now) return due;
    const berth_jobs jobs = ledger_admitted(self, is_spender, &(spenders){which, limited});
    if (!jobs.count) return BERTH_NEVER;
    announce(self, which, BERTH_BUDGET_STANDING_EXHAUSTED, "has run out, and stops its jobs");
    const char *message =
        berth_format(self->scratch, "evicted because %s has run out", budget_mention(which, self->scratch));
    for (uint32_t i = 0; i < jobs.count; i++) ledger_evict(self, jobs.items[i], "BudgetExhausted", NULL, message);
    return BERTH_NEVER;
}

static bool is_all_spent(const budget_state *self) {
    return !self->limited.to_stop && !self->open.to_stop && self->base >= self->amount;
}

static berth_time review(ledger *self, budget_state *which, berth_time now) {
    const budget_table *table = &self->state->spending->budgets;
    const bool is_monthly = !which->id.grant;
    if (is_monthly && (now >= table->next_month || which->announced != table->month))
        announce(self, which, BERTH_BUDGET_STANDING_OPEN, "starts a new month");
    const berth_time warning = warn(self, which, now);
    const berth_time open = stop_jobs(self, which, false, now), limited = stop_jobs(self, which, true, now);
    if (which->standing != BERTH_BUDGET_STANDING_EXHAUSTED && is_all_spent(which))
        announce(self, which, BERTH_BUDGET_STANDING_EXHAUSTED, "is spent");
    return MIN(MIN(warning, is_monthly ? table->next_month : BERTH_NEVER), MIN(open, limited));
}

/* A batch has one time, so that is the present once it has begun. */
berth_time budgets_review(ledger *self) {
    const GPtrArray *all = self->state->spending->budgets.in_force;
    const berth_time now = self->head.seq ? self->head.time : MAX(self->now, self->state->time);
    berth_time next = BERTH_NEVER;
    for (guint i = 0; i < all->len; i++) {
        const berth_time due = review(self, all->pdata[i], now);
        next = MIN(next, due);
    }
    return next;
}
