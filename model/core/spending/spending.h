/* What jobs and pools use, what that costs, and the budgets that bound it. None of it grows with the jobs that have
 * ended: the state has the sums, and the ledger keeps their history in the store. */
#pragma once

#include "model/core/spending/budget.h"
#include "model/core/spending/meter.h"

typedef enum { SLOT_OTHER, SLOT_GPUS, SLOT_CPUS } slot_kind;

struct spending {
    meter_table meters;
    GHashTable *priced;     /* what each running job that has a price or a pool is charged for its places */
    GByteArray *slot_kinds; /* of the slots that have been asked about */
    bool flavors_have_prices;
    bool lacks_running; /* the snapshot that was restored had counted only the attempts that were over */
    GArray *cheapest;   /* by slot, as far as has been asked since the nodes changed */
    budget_table budgets;
};

/* spending.c */
spending *spending_new(void);
void spending_free(spending *self);
/* Follows the charge of a job, which has started only if a snapshot restores it. */
void spending_charge(berth_job *job);
void spending_start(berth_job *job);
/* Goes before its release. */
void spending_release(berth_job *job);
/* Follows each event that is not about one job. */
void spending_follow(berth_state *state, const berth_event *event);
/* Follows a change that may have given any node another price or size. */
void spending_reprice(berth_state *state);
void spending_describe(const berth_state *state, berth_state_snapshot *part, berth_arena *arena);
/* Goes between a snapshot's configuration and its jobs. */
void spending_restore(berth_state *state, const berth_state_snapshot *part);

/* prices.c */

/* What a pod takes of its node: the largest fraction of any resource. */
typedef struct {
    const char *flavor; /* of that resource; NULL if the node has neither a price nor a pool */
    const char *pool;
    int64_t parts; /* of NODE_PARTS */
    wide_sum cost; /* as METER_COST counts */
} pod_price;

slot_kind slot_kind_of(berth_state *state, berth_slot slot);
/* In millionths. */
static inline int64_t price_millionths(double number) {
    return (int64_t)(money_from_number(MIN(number, MONEY_DEAREST_PRICE)) / MONEY_MILLIONTH);
}
/* Forgets what was known of the prices. */
void prices_review(berth_state *state);
/* Whether any node has one, or a pool. */
bool prices_exist(const berth_state *state);
pod_price price_of_pod(const grant_place *place, const grant *given);
/* No more than a pod pays for this much of the slot on any node, as METER_COST counts. */
wide_sum price_at_least(berth_state *state, berth_slot slot, berth_amount amount);

/* accounts.c */

/* Meters a running job from now on, and charges it for a span that has passed. */
void accounts_open(berth_job *job, berth_time passed);
void accounts_close(berth_job *job);
void accounts_reprice(berth_job *job);
/* Takes the totals of a snapshot that has no meters. */
void accounts_take_over(berth_state *state, const berth_account_list *accounts);

/* usage.c */

/* Every meter's reading, by its number, at a time that is not before the state's. */
meter_reading *usage_readings(const berth_state *state, berth_time now, berth_arena *arena);
/* The use between two sets of readings, of which the first may be NULL. */
berth_reply_usage usage_between(const berth_state *state, const meter_reading *first, const meter_reading *last,
                                berth_time end, berth_arena *arena);
berth_reply_usage accounts_read(const berth_state *state, berth_time now, berth_arena *arena);

/* bills.c */
/* Returns the pool that is then to be rated, or NULL. */
const char *bills_count_machine(berth_state *state, const berth_instance *instance, int change);
void bills_end_prepayment(berth_state *state, const berth_strings *pools);
/* Call once the pools or blocks have changed. */
void bills_count_blocks(berth_state *state);
/* Meters the machines that the pool now has, at their prices. It may have no bill. */
void bills_rate(berth_state *state, const char *pool);
void bills_rate_all(berth_state *state);
/* Moves the totals of a snapshot that has no meters out of its bills. */
void bills_take_over(berth_state *state);
