/* What exec-local and its shim agree on. An attempt has these files in STATE/run:
 *
 *   ID.ATTEMPT.alive  A FIFO whose writing end the shim holds from before it is spawned until it ends, and writes to
 *                     once the pods have started. It is a lock that can be waited for and that names no process: at
 *                     its end of file no shim exists or is on its way.
 *   ID.ATTEMPT.stop   A FIFO on which any byte asks the shim to stop the attempt.
 *   ID.ATTEMPT.claim  The receipt. The shim creates it exclusively, and it is on disk before any pod starts. The
 *                     shim appends lines to it, of which only complete ones count.
 *   ID.ATTEMPT.until  If it draws on a budget: the millisecond of the monotonic clock at which the shim stops it.
 *   ID.ATTEMPT.gpus   A line `SHARE DEVICE` for each GPU that it has, if any. Only the plugin uses it.
 *
 * A shim that can run nothing leaves no receipt, and its exit status is the errno. */
#pragma once

#include <errno.h>
#include <stdbool.h>

/* The descriptors that the shim is born with. The plan is a file in memory, since it holds the environment. */
enum { SHIM_PLAN_FD = 0, SHIM_ALIVE_FD = 1, SHIM_STOP_FD = 3 };

/* The plan is a GVariant dictionary:
 *   claim, logs          ay   the receipt and the directory of logs
 *   socket               ay   through which commands enter the attempt: see shim/entry.h
 *   until                ay   ID.ATTEMPT.until; left out if it draws on no budget
 *   attempt              x
 *   time-limit, grace    x    milliseconds; a limit of 0 is none
 *   signal               i    what asks a pod to stop
 *   uid, user            u, s the account that the pods run as
 *   umask                x    left out for the host's
 *   limits               a(it) soft limits, by RLIMIT_ constant
 *   log-limit            x    bytes for all pods; 0 is none
 *   cgroup               ay   under which each pod gets one; left out if they get none
 *   confines-devices     b
 *   pod-sets             an array of PLAN_POD_SET: argv, environment, directory, completions, each pod's memory and
 *                        CPU, and its pods
 *   scripts              aay  for each pod set, what runs in place of argv[0], or nothing; left out if none has any
 *   extras               a PLAN_EXTRAS for each rank: the files for its output and errors, or nothing; the signal that
 *                        warns it, or 0; and how long before the time limit
 * An upgrade replaces the shim under a running host, so a key may be added, but never changes its type.
 * A PLAN_POD is the variables that it alone gets, the minor numbers of its NVIDIA GPUs, and whether it has AMD's. */
#define PLAN_POD "(aayaub)"
#define PLAN_EXTRAS "(ayayix)"
#define PLAN_POD_SET "(aayaayayxxxa" PLAN_POD ")"

/* Beside those of the pods. */
#define SHIMS_CGROUP "shims"

/* The lines of a receipt, in order:
 *   session SID
 *   tag NUMBER      The soft limit on file locks of all the attempt's processes. Linux ignores that limit, and unlike a
 *                   parent, a session or a variable it is kept through whatever a daemon does.
 *   cgroups PREFIX  With a pod's rank, the path of its cgroup.
 *   scripts PATH    The directory that holds the copies of its scripts.
 *   started
 *   used PEAK_MEMORY CPU_TIME OUT_OF_MEMORY
 *   ended OUTCOME EXIT_CODE MESSAGE   The outcome is its name on the bus, and the message is escaped as in C. */
#define RECEIPT_SESSION "session"
#define RECEIPT_TAG "tag"
#define RECEIPT_CGROUPS "cgroups"
#define RECEIPT_SCRIPTS "scripts"
#define RECEIPT_STARTED "started"
#define RECEIPT_USED "used"
#define RECEIPT_ENDED "ended"
#define RECEIPT_NO_EXIT_CODE (-1)

/* Whether the errno says that the machine is short of something, which is no fault of the job and may pass. */
static inline bool is_shortage(int cause) {
    return cause == EAGAIN || cause == EMFILE || cause == ENFILE || cause == ENOMEM || cause == ENOSPC ||
           cause == EDQUOT;
}
