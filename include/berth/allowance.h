/* For an executor whose jobs outlive the host: when they must stop by themselves for their budgets to hold. While the
 * host is up, the ledger stops them. */
#ifndef BERTH_ALLOWANCE_H
#define BERTH_ALLOWANCE_H

#include <berth/plugin.h>

/* Follows the attempts that draw on a budget, since each job that starts or ends changes what the others are left. */
typedef struct berth_allowances berth_allowances;

/* Called for each attempt four times a second. `ends` is when its allowance does, or BERTH_NEVER. `told` is the
 * executor's own, and starts as 0. */
typedef void berth_allowance_fn(void *context, const berth_job *job, berth_time ends, berth_time *told);

BERTH_API berth_allowances *berth_allowances_new(berth_plugin *plugin, berth_allowance_fn *review, void *context);
/* Takes NULL too. */
BERTH_API void berth_allowances_free(berth_allowances *self);
/* Follows the job's attempt until that is over, if it draws on a budget. It is safe to repeat. */
BERTH_API void berth_allowances_note(berth_allowances *self, const berth_job *job);

/* When the job must be told to stop, or BERTH_NEVER. */
BERTH_API berth_time berth_allowance_ends(const berth_job *job, berth_time now);

/* A deadline that an engine keeps, which is costly to move and harsher than an eviction. Any time may be BERTH_NEVER.
 */
typedef struct {
    berth_time present; /* what the engine has */
    berth_time ends;    /* the allowance, less the time that the engine takes to act */
    berth_time limit;   /* the end of the job's own time */
    berth_time notice;  /* 10 seconds or more: twice as long as it may take to move it */
} berth_deadline;

/* What it should be: `present` if that will do, `limit`, or a whole second. It lies in the last quarter of what is
 * left, so it moves only when that has changed by an eighth or halved. It also stays ahead by half the notice to all of
 * it, so that it never passes while the host is up. */
BERTH_API berth_time berth_deadline_next(const berth_deadline *deadline, berth_time now);

#endif
