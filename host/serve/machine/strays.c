/* A host that does not lead runs no executor, but attempts that it once started may still run on its machine. It knows
 * of them only what plugins/exec-local/protocol.h says of ID.ATTEMPT.stop. */
#include "host/serve/machine/local_node.h"

#include <fcntl.h>
#include <unistd.h>

/* The state may be stale, so only what cannot change again counts. */
static bool is_over(const berth_state *state, berth_job_id id, int64_t attempt) {
    const berth_job *job = berth_find_job(state, id);
    if (!job) return id <= state->last_job;
    return job->attempts > attempt || (job->attempts == attempt && !job_holds_quota(job));
}

/* Without a shim the FIFO has no reader, and does not open. */
static bool ask_to_stop(const char *run, const char *name) {
    g_autofree char *path = g_build_filename(run, name, NULL);
    const int fifo = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (fifo < 0) return false;
    const bool is_asked = write(fifo, "\n", 1) == 1;
    close(fifo);
    return is_asked;
}

void strays_stop(const berth_state *state, const char *state_dir) {
    g_autofree char *run = g_build_filename(state_dir, "run", NULL);
    g_autoptr(GDir) directory = g_dir_open(run, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        char *rest = NULL;
        const berth_job_id id = g_ascii_strtoll(name, &rest, 10);
        const int64_t attempt = *rest == '.' ? g_ascii_strtoll(rest + 1, &rest, 10) : 0;
        if (id > 0 && attempt > 0 && g_str_equal(rest, ".stop") && is_over(state, id, attempt)) ask_to_stop(run, name);
    }
}
