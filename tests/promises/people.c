/* Users who share queues under limits, with arrays, dependencies and retries. What is checked is counted from the
 * events alone. */
#include "tests/promises/world.h"

#include <inttypes.h>

/* No job asks for more GPUs than the limit of a user in a tree, so each can run. */
enum { USERS = 3, JOBS_OF_A_USER = 2, JOBS_OF_A_TREE = 5, GPUS_OF_A_USER = 12 };

static const char *const users[USERS] = {"u0", "u1", "u2"};

const char *people_limits(const world *self, bool of_a_tree) {
    if (!self->has_people) return "";
    return of_a_tree
               ? berth_format(self->arena,
                              "limits = ({ running = %d; }, { users = [\"*\"]; resources = \"" GPU "=%d\"; });",
                              JOBS_OF_A_TREE, GPUS_OF_A_USER)
               : berth_format(self->arena, "limits = ({ users = [\"u0\", \"u1\"]; running = %d; });", JOBS_OF_A_USER);
}

const char *people_adorn(world *self, berth_submission *job) {
    berth_arena *arena = self->host.ledger->scratch;
    if (!self->has_people) return "user";
    if (!roll(self, 3)) {
        job->array = berth_alloc(arena, sizeof *job->array);
        for (int index = 0; index < 2 * job->copies; index++) BERTH_PUSH(arena, job->array->indices, index);
        job->array->limit = roll(self, 3);
        job->copies = 0;
    }
    if (self->entries.count && !roll(self, 4)) {
        const berth_job_id target = 1 + roll(self, (int)self->entries.count);
        if (lookup_first(self->host.ledger->state, target))
            *BERTH_ADD(arena, job->after) = (berth_dependency){.job = target, .on = (berth_ending)roll(self, 3)};
    }
    if (!roll(self, 6)) job->begin = self->now + 60000;
    job->retry = berth_alloc(arena, sizeof *job->retry);
    job->retry->most = roll(self, 3);
    return users[roll(self, USERS)];
}

void people_note_submission(entry *job, const berth_event_job_submitted *event) {
    job->user = event->user[1] - '0';
    job->array = event->task ? event->task->array : 0;
    job->throttle = event->task ? event->task->limit : 0;
    job->begin = event->conditions ? event->conditions->begin : 0;
    job->target = event->conditions && event->dependent ? event->conditions->after.items[0]->job : 0;
}

void people_check_readied(const world *self, berth_job_id id) {
    const berth_job_id target = self->entries.items[id - 1].target;
    for (uint32_t i = 0; i < self->entries.count; i++)
        if ((i + 1 == target || self->entries.items[i].array == target) && self->entries.items[i].phase != ENDED)
            broken(self, 1, "job %" PRId64 " is ready before job %u has ended", id, i + 1);
    self->entries.items[id - 1].is_ready = true;
}

void people_check_admission(const world *self, berth_job_id id) {
    const entry *job = &self->entries.items[id - 1];
    int64_t own = 0, in_tree = 0, gpus = 0, tasks = 0;
    for (uint32_t i = 0; i < self->entries.count; i++) {
        const entry *other = &self->entries.items[i];
        if (other->phase == WAITING || other->phase == ENDED ||
            self->teams[other->team].tree != self->teams[job->team].tree)
            continue;
        in_tree++;
        own += other->user == job->user && other->team == job->team;
        gpus += other->user == job->user ? other->pods * other->request[GPUS] : 0;
        tasks += other->array == job->array;
    }
    if (in_tree > JOBS_OF_A_TREE || (job->user < 2 && own > JOBS_OF_A_USER) || gpus > (int64_t)GPUS_OF_A_USER * UNIT ||
        (job->throttle && tasks > job->throttle))
        broken(self, 1, "limit exceeded: by job %" PRId64, id);
    if ((job->target && !job->is_ready) || self->now < job->begin) broken(self, 1, "job %" PRId64 " is too early", id);
}

void people_requeue(world *self) {
    berth_job_id id = 1 + roll(self, (int)self->entries.count);
    berth_error refusal;
    (void)ledger_requeue(self->host.ledger, &(berth_integers){&id, 1, 0}, &(submitter){0}, &(berth_strings){0},
                         &refusal);
}
