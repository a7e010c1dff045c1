/* What the files about jobs share. A poll reads Slurm's queue, takes each job one step further, and ends only once
 * every command and request of those steps is answered. So each reading shows all that was done before it. */
#pragma once

#include "job_listing.h"
#include "jobs.h"

/* One of Berth's jobs. All but `id` starts afresh with each attempt. */
typedef struct {
    berth_job_id id;
    int64_t attempt;
    char *rejection;          /* why it cannot start; once that is reported, it must not start after all */
    berth_time waiting_since; /* when Slurm was first seen to leave it waiting */
    berth_time explain_at;    /* when to ask again why it waits in Berth */
    int64_t receipt;          /* Slurm's id as it is on disk, or 0 */
} tracked;

/* What one command does to many jobs. */
typedef enum { HOLD, RELEASE, WARN, WARN_STEPS, REQUEUE, REVIVE, CANCEL, BATCH_KINDS } batch_kind;

typedef struct slurm_jobs {
    GHashTable *tracked;  /* by id */
    GHashTable *refusals; /* of adoptions, by Slurm's id, with the time of the next try */
    GPtrArray *batches[BATCH_KINDS];
    job_listing *queue;   /* during a poll */
    berth_integers ask;   /* the jobs whose reasons this poll fetches, in the listing's arena */
    unsigned outstanding; /* commands and requests */
    bool unreachable;
} slurm_jobs;

/* steps.c */

/* Called only if the job is still at the same attempt. */
typedef void step_fn(executor *self, tracked *it, const berth_job *job, const command_result *result);
/* Runs a command as part of this poll. `it` may be NULL, and if `then` is, a failure is logged. */
void step_run(executor *self, tracked *it, const command *what, step_fn *then);
void step_batch(executor *self, batch_kind kind, const char *id);
/* For requests. Ending the last step sends the batches, or else ends the poll. */
void step_begin(executor *self);
void step_end(executor *self);
/* Sets the text that Slurm shows as the job's AdminComment, unless it has it. */
void step_note(executor *self, const slurm_job *found, const char *text);

/* attempts.c */

/* `found` may be NULL. */
void attempt_advance(executor *self, tracked *it, const berth_job *job, const slurm_job *found);
void attempt_report(executor *self, const tracked *it, berth_report report);
void attempt_reject(executor *self, tracked *it, const char *cause);
/* "Berth job 12, attempt 1: " and the text. */
const char *attempt_note(const executor *self, const tracked *it, const char *text);
/* The nodes of the job's attempt, and a partition that has them all. */
int attempt_nodes(const executor *self, const berth_job *job, const char *preferred, berth_strings *nodes,
                  const char **partition, berth_error *err);

/* endings.c */

void ending_report(executor *self, const tracked *it, const berth_job *job, const slurm_job *found);
/* For a job that Slurm no longer lists. False if nothing was ever released for its attempt. */
bool ending_look_up(executor *self, tracked *it, const berth_job *job);
/* Keeps the id that Slurm will log the job under, unless its origin has it. */
int receipt_write(executor *self, tracked *it, const berth_job *job, const slurm_job *found, berth_error *err);
void receipt_remove(const executor *self, berth_job_id id);

/* stopping.c */

void stopping_advance(executor *self, tracked *it, const berth_job *job, const slurm_job *found);

/* adoption.c */

/* Offers the host the held jobs that match no job of Berth's. */
void adopt_unmatched(executor *self);

/* shape.c */

/* What a Slurm job asks for. `largest` holds the most that any node has of each resource. */
berth_submission *shape_read(const executor *self, const json_t *record, const berth_amounts *largest,
                             berth_arena *arena, berth_error *err);
berth_amounts shape_largest_node(const executor *self, berth_arena *arena);

/* submission.c */

/* Makes a held Slurm job for an attempt of a job from `berth submit`. */
void submission_begin(executor *self, tracked *it);

/* reasons.c */

/* Has Slurm show why the job waits, now and then. */
void reason_want(executor *self, tracked *it, const slurm_job *found);
void reasons_fetch(executor *self);
