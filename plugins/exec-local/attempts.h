/* Brings the attempts on this machine into line with the state. */
#pragma once

#include "allowance.h"
#include "files.h"

typedef struct {
    berth_plugin *plugin;
    berth_arena *arena; /* holds `config` */
    settings config;
    int run_lock;        /* the run directory */
    bool in_charge;      /* whether it holds that lock; until then it does nothing */
    bool keeps_receipts; /* hosts share the journal */
    bool reconciling;    /* the journal has lost its end, and with it perhaps some attempts */
    /* An epoll of the links to all shims, which is one watch. With a watch each, every turn of the loop would cost
     * about 0.1 µs for every shim, and there may be thousands. */
    int shims;
    guint watched;        /* how many are in it */
    GHashTable *attempts; /* by attempt_id */
    /* The attempts that wait for the machine to have what they need. Those that want GPUs have a line of their own. */
    GQueue lines[2];
    berth_timer *turn;
    berth_allowances *allowances;
} executor;

/* An empty table for `attempts`. Destroying it leaves the shims running. */
GHashTable *attempts_new(void);
/* Starts, adopts, stops, reports or clears away one attempt, as needed. May be repeated at any time. */
void attempts_reconcile(executor *self, attempt_id id);
/* The same for every attempt that the state, the table or the disk knows. */
void attempts_reconcile_all(executor *self);
/* Tells the host if none is left that the state does not know. */
void attempts_end_reconciling(executor *self);
/* Handles what makes `shims` readable. */
void attempts_take_news(executor *self);
/* Lets the first of each line try again. The argument is the executor. */
void attempts_offer_turns(void *data);
/* Has `wake` called soon, to try again what could not be done. */
void attempts_retry_later(executor *self);
/* Leaves the shims to a successor. This process may live on, so it still reaps those that are its children. */
void attempts_disown(executor *self);
