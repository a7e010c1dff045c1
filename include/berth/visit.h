/* The part of a round that every ordering plugin shares: naming the heads, visiting their proposals one by one, and
 * writing the decisions. The plugin says only whose turn comes first. docs/operators/admission.md has the rules. */
#ifndef BERTH_VISIT_H
#define BERTH_VISIT_H

#include <berth/ordering.h>
#include <berth/plugin.h>

/* The handler of round.open: publishes the heads, or the decisions if there are none. A job that is parked is a head
 * only if it might start or evict. */
BERTH_API int berth_visit_open(berth_plugin *self, const berth_round_open *open, berth_error *err);
/* The same, for a handler that knows its ordering. Of the parked jobs that want the same room, only those that would
 * get it become heads, which saves much where queues are many. The bids that it compares for that have provisional
 * proposals, with no victims or places. The round may also go on to admit the jobs behind heads whose proposals are
 * `general`; a plugin that must see every job clears that flag. */
BERTH_API int berth_visit_heads(berth_plugin *self, const berth_ordering *ordering, const berth_round_open *open,
                                berth_error *err);
/* For the handler of round.proposals: visits as far as it can, and publishes the decisions or the head of a redo.
 * `ordering` must outlive the round. */
BERTH_API int berth_visit_proposals(berth_plugin *self, const berth_ordering *ordering,
                                    const berth_round_proposals *proposals, berth_error *err);

#endif
