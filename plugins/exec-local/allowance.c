/* While the host is up the ledger stops these jobs itself, so a shim is given a time a little after that. */
#include "attempts.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum { AFTER_THE_LEDGER = 1000 };

/* In place and at one width, so that the shim never reads half of it. */
static bool tell_shim(const executor *self, attempt_id id, berth_time span) {
    g_autofree char *path = run_file(&self->config, id, "until");
    g_autofree char *line =
        g_strdup_printf("%019" PRId64 "\n", berth_add(g_get_monotonic_time() / 1000 + AFTER_THE_LEDGER, span));
    const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    const bool is_written = file >= 0 && write(file, line, strlen(line)) > 0;
    if (file >= 0) close(file);
    return is_written;
}

void allowance_tell(void *context, const berth_job *job, berth_time ends, berth_time *told) {
    const executor *self = context;
    const attempt_id id = {berth_job_number(job), berth_job_attempt(job)};
    if (ends != *told && tell_shim(self, id, ends == BERTH_NEVER ? ends : ends - berth_now(self->plugin))) *told = ends;
}
