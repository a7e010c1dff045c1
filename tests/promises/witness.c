/* A plugin that is `admitted_only` and does nothing, so that excerpts are audited in every run. */
#include "tests/promises/world.h"

#include <inttypes.h>

static const berth_plugin_descriptor witness = {
    .name = "witness", .kind = BERTH_PLUGIN_KIND_ACTS, .admitted_only = true};

void witness_join(world *self) {
    self->witness = hub_add_local(self->host.hub, &witness, &self->host.ledger->now, false)->local;
    host_pump(&self->host);
}

/* Without a disk, a snapshot that it asks for meanwhile has come by the end. */
void witness_pump(world *self, bool loses) {
    loses &= !self->has_journal;
    if (loses) self->witness->in_step = false;
    host_pump(&self->host);
    if (loses) self->witness->in_step = true;
}

static bool same_places(const berth_job *a, const berth_job *b, berth_arena *arena) {
    return codec_same(&codec_admission, &(berth_admission){.pod_sets = berth_job_assignments(a, arena)},
                      &(berth_admission){.pod_sets = berth_job_assignments(b, arena)});
}

static bool looks_the_same(const berth_job *a, const berth_job *b, berth_arena *arena) {
    return a->status == b->status && a->attempts == b->attempts && a->priority == b->priority &&
           a->queued == b->queued && a->admitted == b->admitted && a->started == b->started &&
           a->cancelling == b->cancelling && berth_job_may_start(a) == berth_job_may_start(b) &&
           g_str_equal(a->name, b->name) && g_str_equal(a->user, b->user) &&
           codec_same(&codec_job_spec, berth_job_wants(a), berth_job_wants(b)) && same_places(a, b, arena);
}

void witness_audit(world *self) {
    const ledger *books = self->host.ledger;
    hub_heartbeat(self->host.hub);
    host_pump(&self->host);
    const berth_state *copy = self->witness->state;
    uint32_t admitted = 0;
    for (const berth_job *job = books->state->oldest; job; job = job->newer) {
        if (!job_holds_quota(job)) continue;
        const berth_job *known = berth_find_job(copy, job->id);
        if (!known || !looks_the_same(job, known, books->scratch))
            broken(self, 3, "the excerpts give another job %" PRId64, job->id);
        admitted++;
    }
    if (copy->jobs.count != admitted) broken(self, 3, "the excerpts leave a job that is not admitted");
}
