/* An ordering plugin's round, from its heads to its decisions. */
#pragma once

#include <berth/ordering.h>

/* A message for the plugin to publish, valid until the handler returns. BERTH_NO_TOPIC means that there is none. */
typedef struct {
    berth_topic topic;
    const void *body;
} outgoing;

/* Keeps a round between the plugin's handlers. It holds nothing that outlasts the round. */
typedef struct round_visitor round_visitor;

round_visitor *visitor_new(void);
void visitor_free(round_visitor *visitor);
/* Forgets the round under way. Call it when the state has been replaced. */
void visitor_reset(round_visitor *visitor);
/* Starts a round in place of any other. Returns its heads, or the decisions if there are none. `ordering` may be
 * NULL. */
outgoing visitor_open(round_visitor *visitor, const berth_ordering *ordering, berth_state *state,
                      const berth_round_open *open);
/* Visits as far as it can. `next` is the decisions, the head of a redo, or nothing if these proposals are not the
 * awaited ones. Fails, and forgets the round, if they make no sense. `ordering` must outlive the round. */
int visitor_take(round_visitor *visitor, const berth_ordering *ordering, const berth_round_proposals *proposals,
                 outgoing *next, berth_error *err);
