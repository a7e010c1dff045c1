/* Use and cost in a period. A submitter gets their own. */
#include "host/serve/requests/call.h"

int usage_read(const call *self, berth_error *err) {
    berth_request_usage_read *request = self->body;
    const ledger *books = self->ledger;
    if (narrow_usage(permit_only_user(&self->who), request, err)) return -1;
    berth_reply_usage all;
    if (usage_log_read(&books->usage, books->store, books->state, request, books->now, books->scratch, &all, err))
        return -1;
    *(berth_reply_usage *)self->reply = view_usage_page(&all, request, books->scratch);
    return 0;
}
