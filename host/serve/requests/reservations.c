/* Making, listing and cancelling reservations. */
#include "host/serve/requests/call.h"

int reservation_make(const call *self, berth_error *err) {
    const berth_request_reservation_make *request = self->body;
    berth_reply_reservations *reply = self->reply;
    const berth_reservation *made = NULL;
    if (ledger_reserve(self->ledger, request->reservation, (reserving){.force = request->force}, &made,
                       &reply->warnings, err))
        return -1;
    BERTH_PUSH(self->ledger->scratch, reply->reservations, codec_copy(self->ledger->scratch, &codec_reservation, made));
    return 0;
}

int reservation_cancel(const call *self, berth_error *err) {
    return ledger_cancel_reservations(self->ledger, &((berth_request_reservation_cancel *)self->body)->names, err);
}

static int earliest_first(const void *a, const void *b) {
    return reservation_precedes(*(berth_reservation *const *)a, *(berth_reservation *const *)b) ? -1 : 1;
}

int reservation_list(const call *self, G_GNUC_UNUSED berth_error *err) {
    const berth_reservation_list all = reservations_list(self->ledger->state, self->ledger->scratch);
    if (all.count) qsort((void *)all.items, all.count, sizeof(berth_reservation *), earliest_first);
    ((berth_reply_reservations *)self->reply)->reservations = all;
    return 0;
}
