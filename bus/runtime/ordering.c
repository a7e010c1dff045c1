/* Runs the round of an ordering plugin, which then needs no state of its own. */
#include "bus/runtime/runtime.h"

#include <berth/visit.h>

int berth_visit_heads(berth_plugin *self, const berth_ordering *ordering, const berth_round_open *open,
                      berth_error *err) {
    outgoing next = visitor_open(self->visitor, ordering, self->state, open);
    return berth_publish(self, next.topic, next.body, err);
}

int berth_visit_open(berth_plugin *self, const berth_round_open *open, berth_error *err) {
    return berth_visit_heads(self, NULL, open, err);
}

int berth_visit_proposals(berth_plugin *self, const berth_ordering *ordering, const berth_round_proposals *proposals,
                          berth_error *err) {
    outgoing next;
    if (visitor_take(self->visitor, ordering, proposals, &next, err)) return -1;
    return next.topic == BERTH_NO_TOPIC ? 0 : berth_publish(self, next.topic, next.body, err);
}
