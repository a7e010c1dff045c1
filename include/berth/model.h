/* The scheduler's state: queues, jobs and the arithmetic of quota. docs/operators/admission.md has the rules.
 *
 * Handles, and whatever they return, are valid until the next event is applied. Only events change the state; the
 * berth_trial functions make changes that are undone when the plugin's callback returns. What a function builds lives
 * in the arena that it is given, and can point into the state. No argument may be NULL unless that is said. */
#ifndef BERTH_MODEL_H
#define BERTH_MODEL_H

#include <berth/messages.h>

typedef struct berth_state berth_state;
typedef struct berth_queue berth_queue; /* a queue or a cohort */
typedef struct berth_job berth_job;

typedef BERTH_LIST(berth_queue *) berth_queues;
typedef BERTH_LIST(berth_job *) berth_jobs;

/* One resource of one flavor. The numbers differ between plugins, so messages carry names instead. */
typedef int32_t berth_slot;
#define BERTH_NO_SLOT (-1)

typedef struct {
    berth_slot slot;
    berth_amount amount;
} berth_portion;

/* Amounts by slot, each slot at most once. */
typedef BERTH_LIST(berth_portion) berth_demand;

/* The state */

/* Never NULL. */
BERTH_API const berth_policy *berth_state_policy(const berth_state *state);
/* The configured objects. The lists live in the arena, and their items until the next event. */
BERTH_API berth_config berth_state_config(const berth_state *state, berth_arena *arena);
/* The jobs that are stopping, in an order that no decision may depend on. */
BERTH_API const berth_jobs *berth_stopping_jobs(const berth_state *state);
/* Each returns NULL or BERTH_NO_SLOT if there is no such thing. A slot exists if a queue lists it or a job uses it.
 * Cohorts are named apart from queues, and are reached through berth_queue_parent. */
BERTH_API berth_job *berth_find_job(const berth_state *state, berth_job_id id);
BERTH_API berth_queue *berth_find_queue(const berth_state *state, const char *name);
BERTH_API const berth_flavor *berth_find_flavor(const berth_state *state, const char *name);
BERTH_API berth_slot berth_find_slot(const berth_state *state, const char *flavor, const char *resource);
/* The names of a slot that exists. */
BERTH_API const char *berth_slot_flavor(const berth_state *state, berth_slot slot);
BERTH_API const char *berth_slot_resource(const berth_state *state, berth_slot slot);
/* Walks all jobs by id, ended ones too. Pass NULL for the first; NULL follows the last. */
BERTH_API berth_job *berth_next_job(const berth_state *state, const berth_job *previous);

/* Queues */

/* As it is configured. A cohort that is only named as a parent has one too. */
BERTH_API const berth_queue_spec *berth_queue_config(const berth_queue *queue);
BERTH_API bool berth_queue_is_cohort(const berth_queue *queue);
/* False if it is stopped or held, or lists an undefined flavor. Its jobs are then neither heads nor victims. */
BERTH_API bool berth_queue_is_active(const berth_queue *queue);
/* NULL for a root. */
BERTH_API berth_queue *berth_queue_parent(const berth_queue *queue);
/* The top of its tree, which may be the queue itself. */
BERTH_API berth_queue *berth_queue_root(const berth_queue *queue);
/* By name. Only a cohort has any. */
BERTH_API const berth_queues *berth_queue_children(const berth_queue *queue);
/* The jobs that hold quota of this very queue, in an order that no decision may depend on. */
BERTH_API const berth_jobs *berth_queue_running(const berth_queue *queue);
/* The index of the first resource group that covers the resource, or -1. */
BERTH_API int berth_queue_group(const berth_queue *queue, const char *resource);
/* Whether the queue's selector accepts the job's namespace. */
BERTH_API bool berth_queue_accepts(const berth_queue *queue, const berth_job *job);

/* Quota. These count trial changes. Every slot must exist. */

/* What the queue owns, with what its children lend. */
BERTH_API berth_amount berth_quota(const berth_queue *queue, berth_slot slot);
/* What is charged against that. */
BERTH_API berth_amount berth_usage(const berth_queue *queue, berth_slot slot);
/* The most that the queue may borrow, or BERTH_UNLIMITED. */
BERTH_API berth_amount berth_borrowing_limit(const berth_queue *queue, berth_slot slot);
/* What is unused of the quota that the queue does not lend. */
BERTH_API berth_amount berth_spare(const berth_queue *queue, berth_slot slot);
/* What the queue could take now, borrowing included. Never negative. */
BERTH_API berth_amount berth_available(const berth_queue *queue, berth_slot slot);
/* What it could take if nothing were running. */
BERTH_API berth_amount berth_top(const berth_queue *queue, berth_slot slot);
/* How far up its tree the queue must reach to add the amount; 0 if it need not borrow. `local`, unless NULL, says
 * whether the room was found below the root. */
BERTH_API int berth_level(const berth_queue *queue, berth_slot slot, berth_amount amount, bool *local);
/* The highest berth_level of any of the amounts. */
BERTH_API int berth_demand_level(const berth_queue *queue, const berth_demand *demand);
/* The most of the slot that a waiting job may take, whatever is free or evicted. A queue's non-preemptible jobs
 * together keep within its own quota. For any other job it is BERTH_UNLIMITED. */
BERTH_API berth_amount berth_job_allowance(const berth_job *job, berth_slot slot);
/* Whether each amount is at most berth_available. */
BERTH_API bool berth_fits(const berth_queue *queue, const berth_demand *demand);
/* Whether it uses more than its quota of any slot. */
BERTH_API bool berth_is_borrower(const berth_queue *queue);

/* What a queue borrows, in thousandths of what it could, over its weight. With weight 0, a queue that borrows is
 * `unweighted`, and ranks above all that are not. */
typedef struct {
    double value;
    bool unweighted;
} berth_share;

/* 0 for a root. */
BERTH_API berth_share berth_queue_share(const berth_queue *queue);
/* Negative, 0 or positive, as `a` is lower than, equal to or higher than `b`. */
BERTH_API int berth_share_compare(berth_share a, berth_share b);
/* A quarter more. On nodes, a share must lead by so much for a job to be evicted that has overtaken the waiting one's
 * queue: that is, was admitted while a job that is still in that queue's line was already waiting. */
BERTH_API berth_share berth_share_with_margin(berth_share share);
BERTH_API bool berth_has_overtaken(const berth_job *admitted, const berth_queue *queue);

/* For an elastic queue: the largest ratio of its use to its guarantee or, failing that, to its fair maximum. */
BERTH_API double berth_guarantee_share(const berth_queue *queue);
/* The decayed average use of the slot by the queue, or by all the queues below a cohort. */
BERTH_API double berth_past_use(const berth_queue *queue, berth_slot slot, berth_time now);
/* The largest fraction of its tree's quota of a resource that it has used on average, over its weight. */
BERTH_API berth_share berth_history_share(const berth_queue *queue, berth_time now);
/* What the jobs in line at or below the queue ask for in all, parked ones too. */
BERTH_API berth_amounts berth_queue_waiting(const berth_queue *queue, berth_arena *arena);
/* The job whose turn is next in a queue, or NULL. */
BERTH_API berth_job *berth_queue_head(const berth_queue *queue);

/* Jobs */

typedef struct {
    const berth_job_spec *spec;
    int64_t jobs;
} berth_census_entry;

typedef BERTH_LIST(berth_census_entry) berth_census;

/* The specs of the jobs that the state holds, ended ones too: at most `most` of them, the commonest first. */
BERTH_API berth_census berth_job_census(const berth_state *state, uint32_t most, berth_arena *arena);

/* Its id, which stays valid when the handle does not. */
BERTH_API berth_job_id berth_job_number(const berth_job *job);
/* Its name, which need not be unique, and who submitted it. Never NULL. */
BERTH_API const char *berth_job_name(const berth_job *job);
BERTH_API const char *berth_job_user(const berth_job *job);
/* Its labels and annotations. Never NULL. */
BERTH_API const berth_tags *berth_job_tags(const berth_job *job);
/* How often it may run again after a failure, in all. */
BERTH_API int64_t berth_job_retries(const berth_job *job);
/* Its place in an array, or NULL. */
BERTH_API const berth_task *berth_job_task(const berth_job *job);
/* The variables that tell it of that place. An executor puts them in the environment of each pod. */
BERTH_API berth_labels berth_job_variables(const berth_job *job, berth_arena *arena);
/* Fills in a command's `output` or `errors` for the pod of that rank: %j is the job's id, %A its array's, %a its index,
 * %t the rank, %x its name, %u its user and %% a percent sign. A digit pads a number, as in %4a. The rest stays. */
BERTH_API const char *berth_job_file_name(const berth_job *job, const char *pattern, int64_t rank, berth_arena *arena);
/* What hooks say that evicting it costs. Among victims of one priority, the lowest goes first. */
BERTH_API int64_t berth_job_eviction_cost(const berth_job *job);
/* What the engine that it was adopted from knows it by, or NULL. */
BERTH_API const char *berth_job_origin(const berth_job *job);
/* The executor that runs it, or NULL if the host has none. */
BERTH_API const char *berth_job_executor(const berth_job *job);
/* Whether it has been cancelled, even if it is still stopping. */
BERTH_API bool berth_job_is_cancelled(const berth_job *job);
/* What it asks for. Jobs that ask for the same share one. */
BERTH_API const berth_job_spec *berth_job_wants(const berth_job *job);
BERTH_API berth_job_state berth_job_status(const berth_job *job);
/* Whether it is provisioning, running or stopping; and whether it has succeeded, failed or been cancelled. */
BERTH_API bool berth_job_holds_quota(const berth_job *job);
BERTH_API bool berth_job_has_ended(const berth_job *job);
/* Higher goes first. */
BERTH_API int64_t berth_job_priority(const berth_job *job);
/* The time that gives its place in line. */
BERTH_API berth_time berth_job_queued(const berth_job *job);
/* When its latest attempt was admitted, and when it started (0 if it has not). */
BERTH_API berth_time berth_job_admitted(const berth_job *job);
BERTH_API berth_time berth_job_started(const berth_job *job);
/* The number of its latest attempt, or 0. */
BERTH_API int64_t berth_job_attempt(const berth_job *job);
/* The queue that it waits in or is charged to. NULL only for a waiting job whose local queue leads to none. */
BERTH_API berth_queue *berth_job_queue(const berth_job *job);
/* Whether it is `provisioning` and no longer waits for other jobs to stop, for machines or at a gate. An executor
 * starts only such jobs. */
BERTH_API bool berth_job_may_start(const berth_job *job);
/* What its latest attempt was given, by pod set. Empty if it has had none. */
BERTH_API berth_assignment_list berth_job_assignments(const berth_job *job, berth_arena *arena);
/* What an admitted job is charged. A slot that it is assigned but uses none of is there with 0. Empty for
 * any other job. */
BERTH_API const berth_demand *berth_job_charges(const berth_job *job);
/* Where a waiting job's next scans of flavors start. Empty if it has no bookmark or they are out of date. */
BERTH_API const berth_bookmark_list *berth_job_bookmarks(const berth_job *job);
/* The room that is kept for a waiting job, or NULL. It counts as used, until berth_trial_remove lifts it. */
BERTH_API const berth_claim *berth_job_claim(const berth_job *job);
/* Whether it has a claim on a job that is yet to stop. */
BERTH_API bool berth_job_awaits_victims(const berth_job *job);
/* Whether it has a claim, and another claim on its tree or on nodes still overlaps a victim. That room is charged
 * twice for now, so a job that does not fit its own claim yet should keep it and wait. */
BERTH_API bool berth_job_awaits_others(const berth_job *job);
/* Whether it is stopping, and its room has been claimed by another. */
BERTH_API bool berth_job_is_claimed(const berth_job *job);
/* How many pods of the set still need room. */
BERTH_API int64_t berth_live_count(const berth_pod_set *pods);

/* Whether the flavor's executor, taints and labels allow a pod set of the job. If not, `why`, unless NULL, says which
 * does not. */
BERTH_API bool berth_flavor_suits(const berth_job *job, const berth_flavor *flavor, const berth_pod_set *pods,
                                  berth_error *why);
/* Why a waiting job's budgets cannot pay for even the cheapest nodes of the flavor for that pod set, or NULL. */
BERTH_API const char *berth_budget_obstacle(const berth_job *job, uint32_t pod_set, const char *flavor,
                                            berth_arena *arena);
/* The flavors in the order that the job's hooks give them: by falling score, and then as listed. */
BERTH_API berth_flavor_quota_list berth_flavors_ranked(const berth_job *job, const berth_flavor_quota_list *listed,
                                                       berth_arena *arena);
/* Whether the policy of the waiting job's queue lets it evict the admitted one, which must be in an active queue of
 * the same tree. It is false for a job that is not preemptible or has not had its minimum run time, and if the waiting
 * job keeps being evicted right after evicting others. Shares and usage are not considered. */
BERTH_API bool berth_may_evict(const berth_job *waiting, const berth_job *admitted);

/* Demands */

/* Adds to the amount of the slot, which it appends if it is not there. A zeroed demand is empty. */
BERTH_API void berth_demand_add(berth_demand *demand, berth_slot slot, berth_amount amount, berth_arena *arena);
/* 0 if the slot is not there. */
BERTH_API berth_amount berth_demand_of(const berth_demand *demand, berth_slot slot);
/* What the job would be charged for these assignments of its first pod sets. The resource `pods` counts pods. Fails
 * if there are too many assignments or one names a slot that does not exist. */
BERTH_API int berth_job_demand(const berth_job *job, const berth_assignment_list *pod_sets, berth_arena *arena,
                               berth_demand *demand, berth_error *err);
/* Between a demand and its form in messages. Reading fails on a slot that does not exist. */
BERTH_API berth_charge_list berth_demand_write(const berth_state *state, const berth_demand *demand,
                                               berth_arena *arena);
BERTH_API int berth_demand_read(const berth_state *state, const berth_charge_list *charges, berth_arena *arena,
                                berth_demand *demand, berth_error *err);

/* Trials: what if? */

/* Remembers the present, for berth_trial_undo to return to. Marks nest. */
BERTH_API size_t berth_trial_mark(const berth_state *state);
BERTH_API void berth_trial_undo(berth_state *state, size_t mark);
/* Adds the demand to the queue's usage, or takes it off again. */
BERTH_API void berth_trial_hold(berth_queue *queue, const berth_demand *demand);
BERTH_API void berth_trial_release(berth_queue *queue, const berth_demand *demand);
/* Takes an admitted job, or a waiting job's claim, off its queue and its nodes, or puts it back. Doing either twice is
 * doing it once. The job stays in berth_queue_running. */
BERTH_API void berth_trial_remove(berth_job *job);
BERTH_API void berth_trial_restore(berth_job *job);
BERTH_API bool berth_trial_is_removed(const berth_job *job);
/* Makes the holds and removes the doomed jobs of a round under way. `progress` may be NULL. Fails if it names a
 * queue, slot or job that does not exist. */
BERTH_API int berth_trial_resume(berth_state *state, const berth_progress *progress, berth_arena *arena,
                                 berth_error *err);

/* Messages */

/* A deep copy of a message that the plugin was given or could send, for keeping it beyond the callback. */
BERTH_API void *berth_copy(berth_arena *arena, berth_topic topic, const void *message);
/* Whether two stamps are of the same try of the same round, whatever their steps. */
BERTH_API bool berth_same_round(const berth_stamp *a, const berth_stamp *b);

#endif
