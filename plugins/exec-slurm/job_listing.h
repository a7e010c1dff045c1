/* One reading of Slurm's queue, with an entry for each job and each task of an array. */
#pragma once

#include "command_json.h"

typedef enum {
    PHASE_HELD,
    PHASE_QUEUED,  /* Slurm may start it at any moment */
    PHASE_BOOTING, /* it has nodes, which are powering up */
    PHASE_RUNNING,
    PHASE_CHANGING, /* such as completing: its processes may not be gone, and its next state is not known */
    PHASE_ENDED,
} job_phase;

typedef struct {
    const char *id;       /* "12" or "12_3" */
    const json_t *record; /* shared by the tasks of an array that Slurm has not told apart yet */
    int64_t number;       /* the id of a record of its own, or 0 */
    job_phase phase;
    bool matched; /* with one of Berth's jobs */
} slurm_job;

typedef struct {
    json_t *document;
    berth_arena *arena;
    BERTH_LIST(slurm_job *) all; /* in the order of their ids */
    GHashTable *by_id, *by_mark;
    GHashTable *by_array; /* the tasks, in a GPtrArray, by their array's id */
    GHashTable *awaited;  /* the numbers that waiting jobs depend on */
    GHashTable *ports;    /* those of the gangs from `berth submit` that have not ended */
} job_listing;

job_listing *job_listing_read(const command_result *result, berth_error *err);
void job_listing_free(job_listing *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(job_listing, job_listing_free)

/* The Slurm job that a job of Berth's was adopted from or, for any other, that was made for its latest attempt. */
slurm_job *job_listing_find(const job_listing *self, const berth_job *job, berth_arena *arena);

/* Whether it has changed or been queued again since `job` was made of it, so that it needs a new job in Berth. */
bool was_edited(const slurm_job *found, const berth_job *job);
bool was_revived(const slurm_job *found, const berth_job *job, berth_arena *arena);
/* Its AdminComment, which is in quotes if Berth wrote it. */
const char *note_of(const slurm_job *found);
/* Of a job that Berth made: when the attempt was admitted, by Berth's clock. */
berth_time marked_admission(const slurm_job *found);
/* The job and the attempt that this names, or 0. */
int64_t noted_job(const slurm_job *found);
int64_t noted_attempt(const slurm_job *found);
/* Whether the gate has left it to Berth. */
bool is_gated(const slurm_job *found);
/* Whether its nodes are those that Berth gave it, and not its owner's. */
bool is_pinned(const slurm_job *found);
bool has_dependents(const job_listing *self, const slurm_job *found);

job_phase phase_of(const char *state, bool held);
const char *origin_of(const slurm_job *found, berth_arena *arena);
/* Slurm's id of an adopted job. */
const char *id_in_origin(const char *origin, berth_arena *arena);
/* The comment of the Slurm job that is made for an attempt, and whether a job has a comment of that form. A gang's goes
 * on with its port. */
#define PORT_MARK " port:"
const char *mark_of(const berth_job *job, berth_arena *arena);
bool is_marked(const slurm_job *found);
/* Whether it has the mark of that attempt, of whatever time. */
bool is_made_for(const slurm_job *found, const berth_job *job, int64_t attempt, berth_arena *arena);
/* Slurm's id of the job's attempt as the state has it, or 0. */
int64_t receipt_of(const berth_job *job);
