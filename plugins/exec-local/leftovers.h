/* The processes of an attempt whose shim has vanished. */
#pragma once

#include "files.h"

/* Kills what remains of the shim's session, if that number still means the attempt's. */
void leftovers_kill(attempt_id id, pid_t session);
