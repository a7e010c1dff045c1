/* The ledger's side of limits: it finds out users' groups, and refuses the jobs that a limit leaves no place to wait.
 * An engine keeps one of its own that is refused, and its executor offers it again. */
#include "host/ledger/rules.h"

#include <inttypes.h>

static void add_groups(berth_strings *named, const berth_queue_spec *spec, berth_arena *arena) {
    for (uint32_t i = 0; i < spec->limits.count; i++)
        for (uint32_t k = 0; k < spec->limits.items[i]->groups.count; k++) {
            const char *group = spec->limits.items[i]->groups.items[k];
            if (!g_str_equal(group, "*") && !strings_have(named, group)) BERTH_PUSH(arena, *named, group);
        }
}

static berth_strings named_groups(const ledger *self) {
    berth_queue_spec_list all = {0};
    berth_strings named = {0};
    records_list(self->state->objects[BERTH_OBJECT_KIND_COHORT], &all, self->scratch);
    records_list(self->state->objects[BERTH_OBJECT_KIND_QUEUE], &all, self->scratch);
    for (uint32_t i = 0; i < all.count; i++) add_groups(&named, all.items[i], self->scratch);
    return named;
}

static void look_up(ledger *self, const char *user, const berth_strings *named) {
    const berth_membership *known = records_get(self->state->members, user);
    berth_membership found = {.user = user};
    if (self->groups_among) found.groups = self->groups_among(user, named, self->scratch);
    if (known ? !codec_same(&codec_membership, known, &found) : found.groups.count)
        EMIT(self, user_grouped, .membership = &found);
}

void limits_meet(ledger *self, const char *user) {
    limits_review(self);
    if (!self->limits_name_groups) return;
    const berth_strings named = named_groups(self);
    look_up(self, user, &named);
}

void limits_review(ledger *self) {
    if (!self->queues_changed) return;
    self->queues_changed = false;
    const berth_strings named = named_groups(self);
    self->limits_name_groups = named.count;
    if (!named.count) return;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (const berth_job *job = self->state->oldest; job; job = job->newer)
        if ((!job_has_ended(job) || job->rare->revivable) && g_hash_table_add(seen, (char *)job->user))
            look_up(self, job->user, &named);
}

static bool is_counted(const ledger *self, const limit_tally *in, const berth_queue *queue, const char *user) {
    const lane_bounds counting =
        queue && queue->bounded ? bounds_of_user(queue, user, self->scratch) : (lane_bounds){0};
    for (uint32_t i = 0; i < counting.all.count; i++)
        if (counting.all.items[i] == in) return true;
    return false;
}

static int64_t waiting_under(const ledger *self, const limit_tally *in) {
    int64_t waiting = 0;
    GHashTableIter lanes;
    g_hash_table_iter_init(&lanes, self->state->lanes);
    for (const lane *each = NULL; g_hash_table_iter_next(&lanes, NULL, (void **)&each);)
        if (each->pending && (!in->user || !g_strcmp0(in->user, each->spec->owner)) &&
            is_counted(self, in, each->queue, each->spec->owner))
            waiting += each->pending;
    return waiting;
}

/* `coming` has, for each tally, the jobs that wait already and those of the request so far. */
static int check_waiting(const ledger *self, const limit_tally *in, int64_t more, GHashTable *coming,
                         berth_error *err) {
    if (!in->limit->waiting.set) return 0;
    const int64_t known = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(coming, in));
    const int64_t all = (known ? known : waiting_under(self, in)) + more;
    g_hash_table_insert(coming, (void *)in, GSIZE_TO_POINTER(all));
    if (all <= in->limit->waiting.value) return 0;
    return berth_fail_as(err, "limit", "the limit of %s is %" PRId64 " waiting %s, and this would make %" PRId64,
                         tally_party(in, self->scratch), in->limit->waiting.value,
                         in->limit->waiting.value == 1 ? "job" : "jobs", all);
}

static int check_job(const ledger *self, const berth_submission *job, const submitter *from, GHashTable **coming,
                     berth_error *err) {
    bool stopped = false;
    const berth_queue *queue = spec_queue(self->state, job->spec, &stopped);
    if (!queue || !queue->bounded) return 0;
    if (!*coming) *coming = g_hash_table_new(NULL, NULL);
    const lane_bounds counting = bounds_of_user(queue, from->user, self->scratch);
    for (uint32_t i = 0; i < counting.all.count; i++) {
        const char *refusal =
            job->held || from->origin ? NULL : tally_refusal(counting.all.items[i], job->spec, self->scratch);
        if (refusal) return berth_fail_as(err, "limit", "the job could never start: %s", refusal);
        if (check_waiting(self, counting.all.items[i], submission_copies(job), *coming, err))
            return from->origin ? berth_fail(err, "%s; it is taken in as others leave the line", err->message) : -1;
    }
    return 0;
}

const berth_submission *limits_check(const ledger *self, const berth_submission_list *jobs, const submitter *from,
                                     berth_error *err) {
    g_autoptr(GHashTable) coming = NULL;
    for (uint32_t i = 0; i < jobs->count; i++)
        if (check_job(self, jobs->items[i], from, &coming, err)) return jobs->items[i];
    return NULL;
}

int limits_check_return(const ledger *self, const berth_jobs *jobs, berth_error *err) {
    g_autoptr(GHashTable) coming = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < jobs->count; i++) {
        const berth_queue *queue = job_home(jobs->items[i]);
        if (!queue || !queue->bounded) continue;
        const lane_bounds counting = bounds_of_user(queue, jobs->items[i]->user, self->scratch);
        for (uint32_t k = 0; k < counting.all.count; k++)
            if (check_waiting(self, counting.all.items[k], 1, coming, err)) return -1;
    }
    return 0;
}
