/* What exec-local and its shim agree on. An attempt has three files in STATE/run:
 *
 *   ID.ATTEMPT.alive  A FIFO whose writing end the shim holds from before it is spawned until it ends, and writes to
 *                     once the pods have started. It is a lock that can be waited for and that names no process: at
 *                     its end of file no shim exists or is on its way.
 *   ID.ATTEMPT.stop   A FIFO on which any byte asks the shim to stop the attempt.
 *   ID.ATTEMPT.claim  The receipt. The shim creates it exclusively, and it is on disk before any pod starts. The
 *                     shim appends lines to it, of which only complete ones count. */
#pragma once

/* The descriptors that the shim is born with. The plan is a file in memory, since it holds the environment. */
enum { SHIM_PLAN_FD = 0, SHIM_ALIVE_FD = 1, SHIM_STOP_FD = 3 };

/* The plan is a GVariant dictionary:
 *   claim, logs          ay   the receipt and the directory of logs
 *   attempt              x
 *   time-limit, grace    x    milliseconds; a limit of 0 is none
 *   signal               i    what asks a pod to stop
 *   uid, user            u, s the account that the pods run as
 *   open-files           t    the pods' soft limit on descriptors
 *   pod-sets             an array of PLAN_POD_SET: argv, environment, directory, completions, and for each pod the
 *                        variables that it alone gets */
#define PLAN_POD_SET "(aayaayayxaaay)"

/* The lines of a receipt, in order: `session SID`, `started`, and `ended OUTCOME EXIT_CODE MESSAGE`. The outcome is
 * its name on the bus, and the message is escaped as in C. */
#define RECEIPT_SESSION "session"
#define RECEIPT_STARTED "started"
#define RECEIPT_ENDED "ended"
#define RECEIPT_NO_EXIT_CODE (-1)
