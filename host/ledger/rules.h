/* What the files of the ledger share. */
#pragma once

#include "base/arena.h"
#include "base/source.h"
#include "host/ledger/ledger.h"

/* The lookups of the model, on the ledger's state and scratch. */
static inline berth_job *ledger_job(const ledger *self, berth_job_id id, berth_error *err) {
    return lookup_job(self->state, id, err);
}
static inline berth_queue *ledger_queue(const ledger *self, const char *name, berth_error *err) {
    return lookup_queue(self->state, name, self->scratch, err);
}
static inline const char *ledger_known(const ledger *self, berth_object_kind kind) {
    return lookup_known(self->state, kind, self->scratch);
}
static inline const char *ledger_mention(const ledger *self, const berth_job *job) {
    return lookup_mention(job, self->scratch);
}

/* upkeep.c */
void upkeep_open(ledger *self);
void upkeep_close(ledger *self);
/* Called for a job before and after each of its events. */
void upkeep_before(ledger *self, berth_job *job, berth_topic topic);
void upkeep_after(ledger *self, berth_job *job, berth_topic topic);
/* Called after any other event. */
void upkeep_after_other(ledger *self, berth_topic topic, const void *body);

/* retention.c */
void retention_open(retention *self, const berth_state *state);
void retention_close(retention *self);
/* Takes a job that has just ended. */
void retention_add(retention *self, berth_job *job);
/* Gives up jobs that are about to be revived. */
void retention_withdraw(retention *self, const berth_jobs *jobs);
/* Forgets those that are due, and returns when the next is. */
berth_time retention_forget(ledger *self);

/* entitlement.c */
/* Whether the submitter may use the job's queue, namespace and grace period. An adopted job's grace is shortened. */
int entitlement_check(const ledger *self, berth_submission *job, const submitter *from, berth_error *err);
/* The queue must exist. */
int entitlement_check_queue(const ledger *self, const berth_job_spec *spec, const submitter *from, berth_error *err);

/* vet.c */
static inline int64_t submission_copies(const berth_submission *job) {
    return job->array ? job->array->indices.count : MAX(1, job->copies);
}
int64_t submitted_jobs(const berth_request_job_submit *request);
/* Checks all that can be wrong with a request, and completes its submissions in place. */
int vet_request(const ledger *self, const berth_request_job_submit *request, const submitter *from,
                berth_strings *warnings, berth_error *err);
/* `what` is, say, "a priority". */
int vet_priority(const char *what, int64_t priority, berth_error *err);

/* conditions.c */
/* Also gives the job its queue's time limit, if it has none. */
int conditions_check(const ledger *self, berth_submission *job, const submitter *from, berth_strings *warnings,
                     berth_error *err);
/* Gives each dependency its id. Returns the first job that names what does not exist, or NULL. */
const berth_submission *conditions_resolve(const ledger *self, const berth_submission_list *jobs, const char *user,
                                           berth_error *err);

/* dependents.c */
void dependents_open(ledger *self);
void dependents_close(ledger *self);
/* Takes any job that is new, restored or revived. */
void dependents_add(ledger *self, const berth_job *job);
void dependents_note_end(ledger *self, const berth_job *job);
void dependents_review(ledger *self);

/* limits.c */
/* Looks up the groups of a user who submits and, if queues have changed, of all who have jobs. */
void limits_meet(ledger *self, const char *user);
void limits_review(ledger *self);
/* The first of the vetted jobs that a limit refuses, or NULL. */
const berth_submission *limits_check(const ledger *self, const berth_submission_list *jobs, const submitter *from,
                                     berth_error *err);
/* Whether these ended jobs may all wait again. */
int limits_check_return(const ledger *self, const berth_jobs *jobs, berth_error *err);

/* teammates.c */
/* Goes around each event of a job. */
void teammates_count(teammates *self, const berth_job *job, int change);
void teammates_forget(teammates *self);
/* Who else has the most jobs in the queue's line, if its users take turns. The queue and the result may be NULL. */
teammate *teammates_heaviest(ledger *self, const berth_queue *queue, const char *user);
/* The place of the user's next job among that one's, or NULL for the end of the line. */
berth_line_place *teammates_place(ledger *self, teammate *heaviest, const char *user, berth_time queued);

/* retries.c */
/* The node that may be to blame for the end of the attempt, or NULL. */
const char *retries_culprit(const ledger *self, const berth_job *job, const berth_report *report);
/* Queues a job again that has failed, if it has a retry for that. */
bool retries_use(ledger *self, const berth_job *job, const berth_report *report, const char *message);
/* Keeps a job that is pending again off the culprit or, without one, off all the nodes that it had. */
void retries_avoid(ledger *self, const berth_job *job, const char *culprit);
/* Lets jobs back onto the nodes that they shun once they have no others. */
void retries_review(ledger *self);

/* suspects.c */
/* Follows a failure on the node, whose name may be NULL. */
void suspects_review(ledger *self, const char *name);

/* feasible.c */
/* The first of the vetted jobs that is not held and could never start, or NULL. */
const berth_submission *feasible_check(const ledger *self, const berth_submission_list *jobs, berth_error *err);
/* Whether the queue has a flavor with cpu as well as what the pods ask for. */
bool feasible_with_cpu(const berth_queue *queue, const berth_pod_set *pods);

/* submit_rate.c */
/* Counts jobs against their user's rate, or fails and counts nothing. */
int submit_rate_charge(ledger *self, const submitter *from, int64_t jobs, berth_error *err);

/* executors.c */
typedef struct {
    bool command, image, pods_apart, one_stream;
} executor_needs;
/* Takes one of BERTH_PROVIDES_, and NULL for a name too. */
bool executor_provides(const ledger *self, const char *name, uint32_t flag);
executor_needs executor_needs_of(const ledger *self, const char *name);
/* Gives a submission whose queue is known its executor, and checks that this can run it. */
int executor_choose(const ledger *self, berth_submission *job, bool ignore_image, berth_error *err);
/* Fails if a flavor names an executor that the host does not have. */
int executors_check(const ledger *self, const berth_flavor_list *flavors, berth_error *err);

/* import.c */
/* Whether the nodes that a running job names are defined, and one for each pod. */
int import_check(const ledger *self, const berth_submission *job, berth_error *err);
void import_admit(ledger *self, berth_job_id id, const berth_imported *standing);

/* nodes.c */
int nodes_check(const berth_node_spec_list *nodes, berth_error *err);
/* Evicts the jobs of nodes that are lost or deleted. */
void ledger_vacate(ledger *self);
/* The same where only these nodes can have become so. */
void ledger_vacate_nodes(ledger *self, const berth_strings *names);

/* fleet.c */
int pools_check(const ledger *self, const berth_config *config, const berth_pool_spec_list *pools, berth_error *err);
/* Ends the pauses that are over, and returns when the next is. */
berth_time pools_resume(ledger *self);

/* The names of those that have been billed as a block and are given none. */
berth_strings pools_leaving_blocks(const ledger *self, const berth_config *config);
/* Forgets the size of the nodes of those pools whose instance types are not as in `old`, until EC2 has been asked. */
void pools_forget_sizes(ledger *self, const berth_config *old);
void ledger_evict_from(ledger *self, const berth_node *node, const char *reason, const char *message);

/* machines.c */
/* How the nodes of pools are described that have a machine or a job. It is in the scratch arena. */
typedef BERTH_LIST(berth_launch_terms *) machine_census;
/* These two go around the events that may change a pool's nodes. */
machine_census machines_before(ledger *self);
void machines_after(ledger *self, const machine_census *census);
/* Queues again the jobs that wait for the node's next machine. */
void machines_turn_back(ledger *self, const berth_node *node, const char *pool);
bool pools_have_same_types(const berth_strings *a, const berth_strings *b);

/* detours.c */
/* The job's count of losses, with the machine that it is losing now. */
int64_t detours_count_loss(const ledger *self, const berth_job *job);
/* Call once a job has been queued again. */
void detours_divert(ledger *self, const berth_job *job);
/* Returns when it is next due. */
berth_time detours_review(ledger *self);

/* homecoming.c */
/* Evicts the jobs that should leave bought machines for a block. Returns when another may have run long enough. */
berth_time homecoming_review(ledger *self);

/* blocks.c */
/* Warns a job that has just been admitted, if its block is closing already. */
void ledger_warn_newcomer(ledger *self, const berth_job *job);

/* control.c */
/* Holds a job for its engine, or ends such a hold if `reason` is NULL. */
void ledger_block(ledger *self, const berth_job *job, const char *reason);
/* The jobs that hold quota and pass the test, oldest first, in the scratch arena. It costs nothing for a job that
 * waits. */
berth_jobs ledger_admitted(const ledger *self, bool (*test)(const berth_job *job, const void *context),
                           const void *context);
/* Does nothing to a job that is not admitted or is already stopping. `by` may be NULL. */
void ledger_evict(ledger *self, const berth_job *job, const char *reason, const berth_job *by, const char *message);

/* config_check.c */
/* Whether the state's objects, with these in place of their namesakes, are sound. */
int config_check(const berth_state *state, const berth_config *config, berth_arena *arena, berth_error *err);
