/* What the failures and changes of plugins mean for jobs. */
#include "host/ledger/rules.h"

enum { SIDELINED_MS = 10 * 60 * 1000 };

void ledger_sideline(ledger *self, berth_job_id id, const char *reason) {
    const berth_job *job = berth_find_job(self->state, id);
    if (job && line_has(job)) EMIT(self, job_sidelined, .job = id, .reason = reason, .until = self->now + SIDELINED_MS);
}

void ledger_note_plugin(ledger *self, berth_topic topic, void *event) {
    ledger_emit(self, topic, event);
    if (topic != BERTH_EVENT_PLUGIN_CHANGED || !((const berth_event_plugin_changed *)event)->wakes ||
        !self->state->prev[BERTH_EVENT_JOB_SIDELINED])
        return;
    for (const berth_job *job = self->state->oldest; job; job = job->newer)
        if (job->rare->sidelined && job->status == BERTH_JOB_STATE_PENDING) EMIT(self, job_resumed, .job = job->id);
}
