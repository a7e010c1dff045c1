/* Quota that is a share of what a flavor's healthy nodes have. */
#pragma once

#include <berth/model.h>

/* Shares count millionths. */
enum { WHOLE_SHARE = 1000000 };

/* In a list of shares, every resource of the flavor's nodes that is not named. */
#define EVERY_RESOURCE "*"

typedef struct quota_shares quota_shares;

static inline bool quota_has_shares(const berth_flavor_quota *self) {
    return self->nominal_share.count || self->borrowing_share.count || self->lending_share.count;
}

/* Works out again what the queue and those below it could take of the slot at most. It is in layout.c. */
void layout_set_top(berth_queue *queue, berth_slot slot);

/* quota_cover.c */
/* The share of a resource among `shares`, or -1 if it has none or has one of the `fixed` amounts. */
berth_amount share_of_resource(const berth_amounts *shares, const berth_amounts *fixed, const char *resource);
/* Whether it has a share of EVERY_RESOURCE of some flavor. */
bool shares_cover_flavor(const berth_queue_spec *spec);
/* Whether the queue covers whatever resources the nodes of some flavor come to have, and those are not known yet. */
bool shares_may_cover_more(const berth_queue *queue);
/* The spec, or a copy in the layout's arena whose groups name the resources that EVERY_RESOURCE stands for. */
const berth_queue_spec *shares_cover(const berth_state *state, const berth_queue_spec *spec);

/* quota_share.c */
/* Finds the shares in trees that have just been laid out without them, and adds them. */
void shares_form(berth_state *state);
/* Works the quota out again where the healthy capacity has changed. While the state foresees a time, that is the
 * capacity to be expected then, and another call must follow when it no longer does. */
void shares_follow(berth_state *state);
/* Whether shares could give the queue that much in all, once nodes have come or come back. `pinned` asks for as much
 * as jobs that are never evicted may hold. */
bool shares_could_allow(const berth_queue *queue, berth_portion need, bool pinned);
