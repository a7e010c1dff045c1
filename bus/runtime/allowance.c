/* Follows the allowances of attempts, and turns one into a deadline for an engine. */
#include <berth/allowance.h>
#include <berth/fleet.h>
#include <glib.h>

enum { REVIEW_EVERY = 250, SECOND = 1000 };

/* Slurm takes a year for ever. */
#define FURTHEST ((berth_time)300 * 24 * 3600 * SECOND)

struct berth_allowances {
    berth_plugin *plugin;
    berth_allowance_fn *review;
    void *context;
    GHashTable *jobs; /* by id */
    berth_timer *timer;
};

typedef struct {
    berth_job_id job;
    int64_t attempt;
    berth_time told;
} allowance;

berth_time berth_allowance_ends(const berth_job *job, berth_time now) {
    const berth_time funded = berth_job_funded_until(job, now);
    return funded ? funded : BERTH_NEVER;
}

/* Returns whether the attempt is over. */
static gboolean review_one(G_GNUC_UNUSED void *key, void *value, void *context) {
    const berth_allowances *self = context;
    allowance *it = value;
    const berth_job *job = berth_find_job(berth_replica(self->plugin), it->job);
    if (!job || !berth_job_holds_quota(job) || berth_job_attempt(job) != it->attempt) return TRUE;
    self->review(self->context, job, berth_allowance_ends(job, berth_now(self->plugin)), &it->told);
    return FALSE;
}

static void review_all(void *context) {
    berth_allowances *self = context;
    g_hash_table_foreach_remove(self->jobs, review_one, self);
    if (g_hash_table_size(self->jobs)) berth_timer_within(self->timer, REVIEW_EVERY);
}

berth_allowances *berth_allowances_new(berth_plugin *plugin, berth_allowance_fn *review, void *context) {
    berth_allowances *self = g_new(berth_allowances, 1);
    *self = (berth_allowances){plugin, review, context, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                               berth_timer_new(plugin, review_all, self)};
    return self;
}

void berth_allowances_free(berth_allowances *self) {
    if (!self) return;
    berth_timer_free(self->timer);
    g_hash_table_destroy(self->jobs);
    g_free(self);
}

void berth_allowances_note(berth_allowances *self, const berth_job *job) {
    const allowance fresh = {.job = berth_job_number(job), .attempt = berth_job_attempt(job)};
    const allowance *known = g_hash_table_lookup(self->jobs, GSIZE_TO_POINTER(fresh.job));
    if ((known && known->attempt == fresh.attempt) || !berth_job_funded_until(job, berth_now(self->plugin))) return;
    g_hash_table_insert(self->jobs, GSIZE_TO_POINTER(fresh.job), g_memdup2(&fresh, sizeof fresh));
    berth_timer_within(self->timer, 0);
}

berth_time berth_deadline_next(const berth_deadline *deadline, berth_time now) {
    if (deadline->ends >= deadline->limit) return deadline->limit;
    const berth_time left = CLAMP(deadline->ends - now, 0, FURTHEST);
    const berth_time latest = now + MAX(left, deadline->notice);
    const berth_time earliest = now + MAX(left - left / 4, deadline->notice / 2);
    const bool will_do = deadline->present >= earliest && deadline->present <= latest;
    const berth_time next = will_do ? deadline->present : (latest - left / 8) / SECOND * SECOND;
    return MIN(next, deadline->limit);
}
