/* Use by account, and how the budgets stand. */
#include "model/query/query.h"

berth_reply_usage view_usage_page(const berth_reply_usage *all, const berth_request_usage_read *request,
                                  berth_arena *arena) {
    berth_reply_usage page = *all;
    page.accounts = (berth_account_list){0};
    if (request->user) page.bills = (berth_bill_list){0};
    for (uint32_t i = 0; i < all->accounts.count; i++) {
        if (request->user && !g_str_equal(all->accounts.items[i]->user, request->user)) continue;
        if (view_is_on_page(page.total++, request->offset, request->limit))
            BERTH_PUSH(arena, page.accounts, all->accounts.items[i]);
    }
    return page;
}

int view_usage(const view_context *self, const berth_request_usage_read *request, berth_reply_usage *reply,
               berth_error *err) {
    if (request->from || request->to)
        return berth_fail(err, "a plugin's state has only the totals of use; use berth_request for a period");
    const berth_reply_usage all = accounts_read(self->state, MAX(self->now, self->state->time), self->arena);
    *reply = view_usage_page(&all, request, self->arena);
    return 0;
}

static double number_of(wide_sum amount) { return money_number(CLAMP(amount, 0, MONEY_MOST)); }

static berth_budget_view describe(const budget_state *self, wide_sum drawn, berth_time now, berth_time next_month) {
    const wide_sum spent = self->base + drawn, committed = budget_committed(self, now);
    const berth_time renews = self->id.grant ? BERTH_NEVER : next_month;
    const berth_time open = budget_stops(self, false, now), limited = budget_stops(self, true, now);
    return (berth_budget_view){.owner = self->id.owner,
                               .is_cohort = self->id.is_cohort,
                               .unit = self->id.unit,
                               .grant = self->id.grant,
                               .standing = self->standing,
                               .amount = number_of(self->amount),
                               .spent = number_of(spent),
                               .held = number_of(committed - spent),
                               .left = number_of(self->amount - committed),
                               .since = self->since,
                               .renews = renews == BERTH_NEVER ? 0 : renews,
                               .stops = MIN(open, limited) < renews ? MIN(open, limited) : 0};
}

int view_budgets(const view_context *self, const berth_request_budget_list *request, berth_reply_budgets *reply,
                 berth_error *err) {
    const budget_table *table = &self->state->spending->budgets;
    const berth_queue *queue = request->queue ? lookup_queue(self->state, request->queue, self->arena, err) : NULL;
    if (request->queue && !queue) return -1;
    const GPtrArray *all = queue ? budgets_of(queue) : table->in_force;
    const berth_time now = MAX(self->now, self->state->time);
    g_autofree wide_sum *drawn = draws_until(self->state, now);
    for (guint i = 0; all && i < all->len; i++) {
        const budget_state *each = all->pdata[i];
        *BERTH_ADD(self->arena, reply->budgets) = describe(each, drawn[each->number], now, table->next_month);
    }
    return 0;
}
