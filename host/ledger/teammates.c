/* Lets the users of a queue take turns. A new job goes between those of the user who has the most in line, so that
 * each user's first, second and third stand side by side. Among users with about as many, the order is that of arrival.
 *
 * The place goes into the job's event, so the line needs to know nothing of users. What is kept here is a guide to the
 * line, which is made afresh when jobs may have changed queues. */
#include "host/ledger/rules.h"

struct teammate {
    const berth_queue *queue;
    const char *user;
    int64_t in_line;
    berth_job_id first;    /* none of the user's jobs in line has a lower id */
    berth_line_place last; /* or a later place */
    const teammate *rival; /* whose jobs are before that up to `passed`; it may be gone, and is only compared */
    berth_job_id passed;
};

static GHashTable *team_of(const teammates *self, const berth_queue *queue) {
    GHashTable *team = g_hash_table_lookup(self->teams, queue);
    if (!team)
        g_hash_table_insert(self->teams, (void *)queue,
                            team = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free));
    return team;
}

static bool is_before(berth_line_place a, berth_line_place b) {
    return a.time != b.time ? a.time < b.time : a.job < b.job;
}

static teammate *teammate_of(teammates *self, const berth_job *job) {
    if (self->latest && self->latest->queue == job_home(job) && self->latest->user == job->user) return self->latest;
    GHashTable *team = team_of(self, job_home(job));
    self->latest = g_hash_table_lookup(team, job->user);
    if (self->latest) return self->latest;
    self->latest = g_memdup2(&(teammate){.queue = job_home(job), .user = job->user}, sizeof(teammate));
    g_hash_table_insert(team, (char *)job->user, self->latest);
    return self->latest;
}

void teammates_count(teammates *self, const berth_job *job, int change) {
    if (!self->teams || !job->twins) return;
    teammate *own = teammate_of(self, job);
    if (change > 0 && (!own->in_line || job->id < own->first)) own->first = job->id;
    if (change > 0 && is_before(own->last, line_place_of(job))) own->last = line_place_of(job);
    own->in_line += change;
}

void teammates_forget(teammates *self) {
    g_clear_pointer(&self->teams, g_hash_table_unref);
    self->latest = NULL;
}

/* While all jobs are one user's, nothing is kept. */
static bool has_several_users(teammates *self, const berth_state *state, const char *user) {
    if (self->teams) return true;
    if (self->sole_user && g_str_equal(self->sole_user, user)) return false;
    const berth_job *other = state->oldest;
    while (other && g_str_equal(other->user, user)) other = other->newer;
    self->sole_user = other || !state->oldest ? NULL : state->oldest->user;
    if (!other) return false;
    self->teams = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    for (const berth_job *job = state->oldest; job; job = job->newer) teammates_count(self, job, 1);
    return true;
}

static gboolean is_idle(G_GNUC_UNUSED void *user, void *each, G_GNUC_UNUSED void *unused) {
    return !((const teammate *)each)->in_line;
}

teammate *teammates_heaviest(ledger *self, const berth_queue *queue, const char *user) {
    teammates *all = &self->teammates;
    if (!has_several_users(all, self->state, user) || !queue || queue->spec->by_arrival ||
        queue->spec->strategy == BERTH_STRATEGY_STRICT_FIFO)
        return NULL;
    GHashTable *team = team_of(all, queue);
    all->latest = NULL;
    g_hash_table_foreach_remove(team, is_idle, NULL);
    teammate *most = NULL;
    GHashTableIter each;
    g_hash_table_iter_init(&each, team);
    for (teammate *one = NULL; g_hash_table_iter_next(&each, NULL, (void **)&one);)
        if (!g_str_equal(one->user, user) && (!most || one->in_line > most->in_line ||
                                              (one->in_line == most->in_line && strcmp(one->user, most->user) < 0)))
            most = one;
    return most;
}

/* The teammate's first job in line from that id on that stands behind the place, or NULL. */
static const berth_job *next_of(const berth_state *state, const teammate *who, berth_job_id from,
                                berth_line_place after) {
    const berth_job *job = NULL;
    while (from <= state->last_job && !(job = berth_find_job(state, from))) from++;
    while (job && !(job->twins && job->user == who->user && job_home(job) == who->queue &&
                    is_before(after, line_place_of(job))))
        job = job->newer;
    return job;
}

berth_line_place *teammates_place(ledger *self, teammate *heaviest, const char *user, berth_time queued) {
    teammate newcomer = {0},
             *own = heaviest ? g_hash_table_lookup(team_of(&self->teammates, heaviest->queue), user) : NULL;
    if (!own) own = &newcomer;
    if (!heaviest || heaviest->in_line <= own->in_line + 1) return NULL;
    const berth_job *front = next_of(self->state, heaviest, heaviest->first, (berth_line_place){0});
    if (front) heaviest->first = front->id;
    if (own->rival != heaviest) own->passed = 0;
    const berth_job *ahead = next_of(self->state, heaviest, MAX(heaviest->first, own->passed), own->last);
    const berth_job *behind = ahead ? next_of(self->state, heaviest, ahead->id + 1, line_place_of(ahead)) : NULL;
    own->rival = heaviest;
    own->passed = ahead ? ahead->id : self->state->last_job;
    if (!behind || line_place_of(behind).time > queued) return NULL;
    berth_line_place *place = berth_alloc(self->scratch, sizeof *place);
    *place = line_place_of(behind);
    place->job -= place->job > 1;
    return place;
}
