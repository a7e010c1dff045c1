/* Gives a plugin that has joined its copy of the state. */
#pragma once

#include "host/peers.h"

/* Sends the snapshot, now or from catch_up_tend. Until then `joiner->catch_up` is set. It may drop the peer. */
void catch_up_begin(hub *bus, peer *joiner, const berth_state *state);
/* Keeps a batch that is to follow the snapshot. */
void catch_up_withhold(catch_up *self, GBytes *batch);
/* Becomes readable when catch_up_tend has work, or is -1. */
int catch_up_fd(const hub *bus);
void catch_up_tend(hub *bus, const berth_state *state);
void catch_up_free(catch_up *self);
