/* The processes of an attempt whose shim has vanished. */
#ifndef EXEC_LOCAL_LEFTOVERS_H
#define EXEC_LOCAL_LEFTOVERS_H

#include "files.h"

/* Kills what remains of the shim's session, if that number still means the attempt's. */
void leftovers_kill(attempt_id id, pid_t session);

#endif
