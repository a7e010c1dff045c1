/* Booked room does not stand idle: a job that nothing protects may run in it, on loan, until the booked job has
 * nothing else to wait for. docs/operators/backfill.md has the rules. */
#include "model/core/state.h"

enum {
    LEAST_LOAN_MS = 10 * 60 * 1000, /* room that is booked for sooner is not lent */
    MOST_GRACE_MS = 60 * 1000,
};

bool need_may_take_loan(const least_need *need) {
    const berth_queue_spec *config = need->lane->queue->spec;
    const berth_job_spec *spec = need->lane->spec;
    return config->loans && !config->min_runtime && spec && !spec->non_preemptible &&
           spec->grace.value <= MOST_GRACE_MS && (!need->exact || (!need->job->attempts && !need->job->claim));
}

passer passer_on_loan(passer who, berth_time now) {
    who.end = MIN(who.end, berth_add(now, LEAST_LOAN_MS));
    who.on_loan = true;
    return who;
}

bool loan_is_needed(const berth_bookings *rivals, const passer *who) {
    for (uint32_t i = 0; i < rivals->count; i++)
        if (booking_binds(&rivals->items[i], who)) return true;
    return false;
}

static int level_of(const berth_job *admitted) {
    const berth_demand *charges = &admitted->grant->charges;
    int level = 0;
    for (uint32_t i = 0; i < charges->count; i++) {
        const int reach = berth_level(admitted->queue, charges->items[i].slot, 0, NULL);
        level = MAX(level, reach);
    }
    return level;
}

bool loan_is_owed(const berth_job *admitted, const berth_job *waiting) {
    if (!admitted->rare->loan || admitted->status == BERTH_JOB_STATE_STOPPING) return false;
    /* A job that has lost its booking for a while keeps its right, and a more urgent one would have had the room. */
    const bool has_right = berth_job_booking(waiting) && (waiting->rare->first_booked <= admitted->admitted ||
                                                          waiting->priority > admitted->priority);
    return has_right && queues_compete(job_home(waiting), admitted->queue) &&
           booking_is_ahead(&job_home(waiting)->booked, admitted, admitted->rare->loan_level, NULL);
}

void loan_begin(berth_job *job, bool on_loan) {
    if (!on_loan) return;
    job_rare(job)->loan = true;
    jobs_push(&job->state->loans, job);
    JOB_SET_RARE(job, loan_level, level_of(job));
}

void loan_end(berth_job *job) {
    if (job->rare->loan) jobs_remove(&job->state->loans, job);
    JOB_SET_RARE(job, loan, false);
    JOB_SET_RARE(job, loan_level, 0);
}

berth_victim_list loans_to_recall(const berth_job *job, const berth_booking *booking, berth_arena *arena) {
    berth_victim_list victims = {0};
    bool any_owed = false;
    for (uint32_t i = 0; i < booking->awaits.count; i++) {
        const berth_job *awaited = berth_find_job(job->state, booking->awaits.items[i]);
        const bool is_owed = loan_is_owed(awaited, job);
        if (!is_owed && (awaited->status != BERTH_JOB_STATE_STOPPING || berth_job_is_claimed(awaited)))
            return (berth_victim_list){0};
        any_owed |= is_owed;
        *BERTH_ADD(arena, victims) = (berth_victim){.job = awaited->id, .reason = "LoanRecalled"};
    }
    return any_owed ? victims : (berth_victim_list){0};
}
