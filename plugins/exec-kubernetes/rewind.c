/* After the journal has lost its end, a Job may have been resumed for an attempt that the state does not know. If that
 * has ended, its outcome counts. If not, it is suspended, and the job waits for its next. A Job whose whole job is lost
 * is adopted as any other is, and so suspended too. */
#include "executor.h"

#include <berth/memos.h>
#include <string.h>

int64_t rewind_lost_attempt(const tie *self, const berth_job *job) {
    const char *mark = self->owner->reconciling && !self->deleted ? job_mark(self->object, ATTEMPT_MARK) : NULL;
    if (!mark || !job || berth_job_has_ended(job) || self->members) return 0;
    const char *tag = executor_tag(self->owner, self->job);
    if (!g_str_has_prefix(mark, tag) || mark[strlen(tag)] != '/') return 0;
    const int64_t attempt = g_ascii_strtoll(mark + strlen(tag) + 1, NULL, 10);
    return attempt > berth_job_attempt(job) ? attempt : 0;
}

static bool is_ahead(const tie *self) {
    if (self->members || !self->object || self->deleted) return false;
    const berth_job *job = berth_find_job(berth_replica(self->owner->plugin), self->job);
    if (rewind_lost_attempt(self, job)) return true;
    const berth_job_kind *row = self->kind->row;
    return !(job && berth_job_holds_quota(job)) && job_mark(self->object, ATTEMPT_MARK) &&
           job_is_labelled(self->object) && !job_is_decided(row, self->object) &&
           !(job_is_suspended(row, self->object) && job_is_at_rest(row, self->object));
}

void rewind_review(executor *self) {
    if (!self->reconciling || self->line.length || self->busy) return;
    for (uint32_t i = 0; i < self->kind_count; i++)
        if (!mirror_is_current(self->kinds[i].watch)) return;
    GHashTableIter all;
    g_hash_table_iter_init(&all, self->ties);
    for (void *each; g_hash_table_iter_next(&all, NULL, &each);)
        if (is_ahead(each)) return;
    self->reconciling = false;
    berth_reconciled(self->plugin, NULL);
}
