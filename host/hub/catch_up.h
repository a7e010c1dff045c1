/* Gives the plugins that have joined their copies of the state. */
#pragma once

#include "host/hub/peers.h"

/* Sends what can be sent now, and starts the next snapshot if one is wanted. It may drop peers. The state must be
 * between two batches. */
void catch_up_tend(hub *bus);
/* Becomes readable when catch_up_tend has work, or is -1. It also has work once more is durable. */
int catch_up_fd(const hub *bus);
