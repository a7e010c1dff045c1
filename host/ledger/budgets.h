/* The ledger's side of budgets and prices. */
#pragma once

#include "host/ledger/ledger.h"

/* Whether the prices and the budgets of these objects are sound. */
int budgets_check(const berth_config *config, berth_error *err);
/* Returns true if its budgets cannot take the job on these places, and may park it. That is no fault of a plugin, which
 * knows only the least that a job can cost. */
bool budgets_turn_away(ledger *self, const berth_job *job, const berth_assignment_list *pod_sets);
/* Goes before the end of an attempt that this reports. */
void budgets_refund(ledger *self, const berth_job *job, const berth_report *report);
/* Renews, warns and stops jobs as is due, and returns when the next is. */
berth_time budgets_review(ledger *self);
