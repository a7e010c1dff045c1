/* Has Slurm end a job in time for its budgets, should the host be down by then. A job is released with a limit in whole
 * minutes, and once it runs its end is set to the second. Such a TIMEOUT is told from one at the job's own limit by
 * coming before that. */
#include "nodes.h"
#include "tracking.h"

#include <berth/allowance.h>
#include <berth/fleet.h>
#include <inttypes.h>
#include <string.h>

enum {
    MINUTE = 60000,
    CHECKED_EVERY = 30000, /* how often the controller looks for jobs that are past their end */
    LEAST_NOTICE = 20000,
};

#define WITHIN_BUDGET "admitted, for as long as its budget lasts"

static berth_time time_in(const slurm_job *found, const char *key) {
    return berth_multiply(member_number(found->record, key), 1000);
}

static int64_t minutes_in(berth_time span) { return span == BERTH_NEVER ? 0 : (span - 1) / MINUTE + 1; }

/* 0 is none, as in a record. */
static const char *limit_word(const executor *self, int64_t minutes) {
    return minutes ? berth_format(berth_scratch(self->plugin), "TimeLimit=%" PRId64, minutes) : "TimeLimit=UNLIMITED";
}

/* A limit that Berth sets is an administrator's, which Slurm does not hold to the partition's. */
static berth_time own_time(const executor *self, const berth_job *job, const char *partition_name) {
    const berth_labels *partition = partition_find(self, partition_name);
    const berth_time limit = berth_job_wants(job)->time_limit;
    if (limit || !partition) return limit ? limit : BERTH_NEVER;
    return MIN(partition_default_time(partition), partition_max_time(partition));
}

static berth_time own_end(const executor *self, const berth_job *job, const slurm_job *found) {
    const berth_time span = own_time(self, job, member_text(found->record, "partition"));
    return span == BERTH_NEVER ? span : berth_add(time_in(found, "start_time"), berth_add(span, 999) / 1000 * 1000);
}

static berth_deadline terms_of(const executor *self, const berth_job *job) {
    const berth_time ends = berth_allowance_ends(job, berth_now(self->plugin));
    return (berth_deadline){.present = BERTH_NEVER,
                            .ends = ends == BERTH_NEVER ? ends : ends - CHECKED_EVERY,
                            .limit = BERTH_NEVER,
                            .notice = berth_add(LEAST_NOTICE, berth_multiply(self->config.poll, 2))};
}

/* The note outlasts a budget that is removed. */
static bool is_bounded(const executor *self, const berth_job *job, const slurm_job *found) {
    return berth_job_funded_until(job, berth_now(self->plugin)) || strstr(note_of(found), WITHIN_BUDGET);
}

const char *deadline_for_release(const executor *self, const berth_job *job, const slurm_job *found,
                                 const char *partition) {
    const berth_deadline terms = terms_of(self, job);
    const berth_time now = berth_now(self->plugin), end = berth_deadline_next(&terms, now);
    if (end == BERTH_NEVER && !berth_job_wants(job)->time_limit)
        return berth_job_origin(job) ? deadline_for_waiting(self, job, found) : NULL;
    int64_t minutes = minutes_in(own_time(self, job, partition));
    if (end != BERTH_NEVER) {
        const int64_t funded = MAX((end - now) / MINUTE, MAX(1, member_number(found->record, "time_minimum")));
        minutes = minutes ? MIN(minutes, funded) : funded;
    }
    return minutes == member_number(found->record, "time_limit") ? NULL : limit_word(self, minutes);
}

const char *deadline_for_waiting(const executor *self, const berth_job *job, const slurm_job *found) {
    const berth_time limit = berth_job_wants(job)->time_limit;
    const int64_t own = limit ? minutes_in(limit) : 0, present = member_number(found->record, "time_limit");
    return present && (!own || present < own) ? limit_word(self, own) : NULL;
}

/* An EndTime alone would leave a wrong limit on show. Slurm refuses a limit below --time-min, but not such an end. */
static void put_end(const executor *self, const slurm_job *found, berth_time end, const char **changes) {
    const berth_time span = end == BERTH_NEVER ? end : MAX(1, end - time_in(found, "start_time"));
    const int64_t least = end == BERTH_NEVER ? 0 : member_number(found->record, "time_minimum");
    changes[0] = limit_word(self, MAX(minutes_in(span), least));
    if (end != BERTH_NEVER) changes[1] = berth_format(berth_scratch(self->plugin), "EndTime=uts%" PRId64, end / 1000);
}

/* Slurm refuses an end that has passed, and any for a job that is suspended. */
static bool can_take(const executor *self, const slurm_job *found, berth_time end) {
    return member_has(found->record, "job_state", "RUNNING") && end > berth_now(self->plugin) + 1000;
}

void deadline_keep(executor *self, const tracked *it, const berth_job *job, const slurm_job *found) {
    if (!is_bounded(self, job, found)) return;
    const berth_time now = berth_now(self->plugin);
    berth_deadline terms = terms_of(self, job);
    terms.limit = own_end(self, job, found);
    if (member_number(found->record, "time_limit")) terms.present = time_in(found, "end_time");
    const berth_time end = berth_deadline_next(&terms, now);
    const char *note = attempt_note(self, it, berth_job_funded_until(job, now) ? WITHIN_BUDGET : "admitted");
    const char *changes[3] = {0};
    if (end != terms.present && can_take(self, found, end)) put_end(self, found, end, changes);
    if (changes[0] || !has_note(found, note)) step_update(self, found, changes, note);
}

void deadline_for_grace(const executor *self, const berth_job *job, const slurm_job *found, berth_time end_of_grace,
                        const char **changes) {
    const berth_time own = own_end(self, job, found), after = berth_add(end_of_grace, terms_of(self, job).notice);
    if (is_bounded(self, job, found) && can_take(self, found, MIN(own, after)))
        put_end(self, found, MIN(own, after), changes);
}

bool deadline_has_struck(const executor *self, const berth_job *job, const slurm_job *found, berth_time ran) {
    const berth_time limit = berth_job_wants(job)->time_limit;
    if (!found) return berth_job_funded_until(job, berth_now(self->plugin)) && (!limit || ran < limit);
    return is_bounded(self, job, found) && time_in(found, "end_time") < own_end(self, job, found);
}
