/* What lets one host go on where another has stopped. */
#pragma once

#include "model/core/core.h"

typedef struct ledger ledger;

/* `executor` is NULL unless the sender is one. */
int takeover_write_memo(ledger *self, const char *executor, const berth_request_memo_write *request, berth_error *err);
/* Takes the report of an attempt that the journal has lost, and returns whether it was one. */
bool takeover_report(ledger *self, const char *executor, const berth_report *report);
/* Gives up on those that do not answer the call to reconcile, and returns when to be called next. */
berth_time takeover_review(ledger *self);
/* Why nothing is admitted, or NULL if that is not for reconciling. */
const char *takeover_trouble(const ledger *self);
/* For a planned failover that may go to another machine: refuses it if jobs would have to start again. */
int failover_check(const ledger *self, bool force, berth_error *err);
