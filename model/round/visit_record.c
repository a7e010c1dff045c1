/* Decides which of a round's deferrals are worth an event: the first of a job, and those that change the kind of its
 * cause, its booking or its place. The figures in a reason are worked out when someone asks. */
#include "model/round/screen.h"

/* A job whose cause the bounds cannot see is `other`, so that they do not put it forward in every round. They judge
 * the state before the round, so the visit's word stands if the round has changed anything. */
static void name_cause(visit_round *round, const berth_job *job, berth_deferral *deferral) {
    const berth_booking *booked = berth_job_booking(job);
    const bool is_rebooked = deferral->booking != booked && (deferral->booking || turn_rests(deferral->turn));
    /* The bounds judge pod sets one by one, and do not see what a strict queue's head holds. They would offer the loan
     * again as soon as the job was parked. */
    const bool missed_loan = notes_of(&round->at, job_home(job))->on_loan && !is_rebooked &&
                             !shared_notes_of(&round->at, job_home(job))->has_given;
    if (missed_loan && deferral->turn == BERTH_TURN_RETRY) {
        deferral->turn = BERTH_TURN_PARK;
        deferral->booking = (berth_booking *)booked;
        deferral->bookmarks.count = 0;
    }
    if (!turn_rests(deferral->turn) || missed_loan)
        deferral->cause = BERTH_CAUSE_OTHER;
    else if (!deferral->cause || !shared_notes_of(&round->at, job_home(job))->has_changed)
        deferral->cause = job_obstacle(&round->at, job, NULL);
    /* The rank of its new booking may have opened a flavor that it has tried already. */
    if (turn_rests(deferral->turn) && !deferral->cause && booked && berth_job_bookmarks(job)->count)
        deferral->turn = BERTH_TURN_RETRY;
}

static bool repeats_parking(const berth_job *job, const berth_deferral *deferral) {
    const turn *last = job->turn;
    const bool loses_claim = job->claim && !berth_job_awaits_victims(job) && !berth_job_awaits_others(job);
    return deferral->turn == BERTH_TURN_PARK && job_home(job)->spec->strategy != BERTH_STRATEGY_STRICT_FIFO &&
           deferral->cause == job->twins->cause && deferral->booking == berth_job_booking(job) && !loses_claim &&
           deferral->wake == (last ? last->wake : 0) &&
           (deferral->cause || (last && !g_strcmp0(last->reason, deferral->reason)));
}

/* A parked job that has only lost the room to another is as it was. */
static bool has_lost_race(visit_round *round, const berth_job *job, const berth_deferral *deferral) {
    return deferral->turn == BERTH_TURN_RETRY && !deferral->cause && !deferral->booking &&
           shared_notes_of(&round->at, job_home(job))->has_given;
}

void visit_record(visit_round *round, screening *screened) {
    berth_deferral_list *deferrals = &round->decisions.deferrals;
    uint32_t kept = 0;
    berth_trial_undo(round->state, 0);
    for (uint32_t i = 0; i < deferrals->count; i++) {
        berth_deferral *deferral = deferrals->items[i];
        const berth_job *job = berth_find_job(round->state, deferral->job);
        if (job->twins->parked && has_lost_race(round, job, deferral)) continue;
        name_cause(round, job, deferral);
        if (job->twins->parked && repeats_parking(job, deferral))
            screen_pass_over(screened, job);
        else
            deferrals->items[kept++] = deferral;
    }
    deferrals->count = kept;
    screen_conclude(screened, &round->decisions);
}
