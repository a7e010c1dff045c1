/* The ledger's side of Capacity Blocks: their jobs are warned as one closes, and evicted once it drains. */
#include "host/ledger/rules.h"

static bool is_in_block(const berth_job *job, const void *block) {
    for (uint32_t i = 0; i < job->grant->place_count; i++) {
        const berth_pool_spec *pool = job->grant->places[i].node->pool;
        if (pool && !g_strcmp0(pool->block, block)) return true;
    }
    return false;
}

void ledger_warn_newcomer(ledger *self, const berth_job *job) {
    for (uint32_t i = 0; i < job->grant->place_count; i++) {
        const berth_block *block = job->grant->places[i].node->block;
        if (!block || block->phase != BERTH_BLOCK_PHASE_CLOSING) continue;
        EMIT(self, job_warned, .job = job->id, .attempt = job->attempts, .block = block->id, .deadline = block->drain);
        return;
    }
}

void ledger_report_block(ledger *self, berth_block *block) {
    const berth_block *known = berth_find_block(self->state, block->id);
    if (codec_same(&codec_block, known, block)) return;
    bool warns = block->phase == BERTH_BLOCK_PHASE_CLOSING &&
                 (!known || known->phase != block->phase || known->drain != block->drain);
    const machine_census census = block_takes_jobs(block) ? machines_before(self) : (machine_census){0};
    EMIT(self, block_changed, .block = block);
    machines_after(self, &census);
    const berth_jobs inside = ledger_admitted(self, is_in_block, block->id);
    for (uint32_t i = 0; i < inside.count; i++) {
        const berth_job *job = inside.items[i];
        if (warns)
            EMIT(self, job_warned, .job = job->id, .attempt = job->attempts, .block = block->id,
                 .deadline = block->drain);
        if (!block_takes_jobs(block))
            ledger_evict(self, job, "BlockEnding", NULL,
                         berth_format(self->scratch, "evicted because block %s is ending", block->id));
    }
    ledger_vacate(self);
}
