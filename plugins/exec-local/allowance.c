/* While the host is up the ledger stops these jobs itself, so a shim is given a time a little after that. */
#include "allowance.h"

#include <berth/fleet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum { REVIEW_EVERY = 250, AFTER_THE_LEDGER = 1000 };

struct allowances {
    berth_plugin *plugin;
    const settings *config;
    GHashTable *jobs; /* by the id of each that draws on a budget, its allowance */
    berth_timer *review;
};

typedef struct {
    attempt_id id;
    berth_time told; /* the host's time that is in its file; 0 if none is */
} allowance;

/* In place and at one width, so that the shim never reads half of it. */
static bool tell_shim(const allowances *self, attempt_id id, berth_time span) {
    g_autofree char *path = run_file(self->config, id, "until");
    g_autofree char *line =
        g_strdup_printf("%019" PRId64 "\n", berth_add(g_get_monotonic_time() / 1000 + AFTER_THE_LEDGER, span));
    const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    const bool is_written = file >= 0 && write(file, line, strlen(line)) > 0;
    if (file >= 0) close(file);
    return is_written;
}

/* Returns whether the attempt is over. */
static gboolean review_one(G_GNUC_UNUSED void *key, void *value, void *context) {
    const allowances *self = context;
    allowance *it = value;
    const berth_job *job = berth_find_job(berth_replica(self->plugin), it->id.job);
    if (!job || !berth_job_holds_quota(job) || berth_job_attempt(job) != it->id.number) return TRUE;
    const berth_time now = berth_now(self->plugin), funded = berth_job_funded_until(job, now);
    const berth_time until = funded ? funded : BERTH_NEVER;
    if (until != it->told && tell_shim(self, it->id, until == BERTH_NEVER ? until : until - now)) it->told = until;
    return FALSE;
}

static void review(void *context) {
    allowances *self = context;
    g_hash_table_foreach_remove(self->jobs, review_one, self);
    if (g_hash_table_size(self->jobs)) berth_timer_within(self->review, REVIEW_EVERY);
}

allowances *allowances_new(berth_plugin *plugin, const settings *config) {
    allowances *self = g_new(allowances, 1);
    *self = (allowances){plugin, config, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                         berth_timer_new(plugin, review, self)};
    return self;
}

void allowances_free(allowances *self) {
    if (!self) return;
    berth_timer_free(self->review);
    g_hash_table_destroy(self->jobs);
    g_free(self);
}

void allowances_note(allowances *self, const berth_job *job) {
    const allowance fresh = {.id = {berth_job_number(job), berth_job_attempt(job)}};
    if (!berth_job_funded_until(job, berth_now(self->plugin))) return;
    g_hash_table_insert(self->jobs, GSIZE_TO_POINTER(fresh.id.job), g_memdup2(&fresh, sizeof fresh));
    berth_timer_within(self->review, 0);
}
