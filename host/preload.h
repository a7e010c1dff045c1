/* Loads the replicas of the plugins on the loop side by side, at the start. */
#pragma once

#include "host/hub.h"

/* Has each plugin that has just been sent a snapshot read all but its last part. Returns once they all have. */
void preload_replicas(const hub *bus);
