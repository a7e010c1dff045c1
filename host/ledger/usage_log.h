/* The history of use. With each batch the store gets the readings of the meters whose rates it has changed, and now and
 * then those of all. Any meter's reading at any instant follows from the last such page before it. */
#pragma once

#include "host/store/store.h"
#include "model/core/core.h"

typedef struct {
    uint32_t named;      /* how many meters the pages since the last whole one have named */
    int64_t until_whole; /* the bytes after which the next is due */
    GQueue recent;       /* of store_usage: the pages that may not be durable yet */
} usage_log;

/* The page of the batch that has brought the state here, or NULL. It lasts until the next call. */
const store_usage *usage_log_page(usage_log *self, berth_state *state, const store *kept_in);
void usage_log_clear(usage_log *self);
/* The use in the request's period, of all users. The store may be NULL. */
int usage_log_read(const usage_log *self, store *kept_in, berth_state *state, const berth_request_usage_read *request,
                   berth_time now, berth_arena *arena, berth_reply_usage *reply, berth_error *err);
