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
    char *failed_node;        /* where srun has said that a pod failed first */
    int64_t failed_with;      /* its exit status, or 0 */
    enum { UNPINNED, PINNED_WITH_OTHERS, PINNED_ALONE } pin;
    bool unblocked; /* the host has been told that Slurm would start it */
    bool has_files; /* its output files are known, or cannot be */
} tracked;

/* What one command does to many jobs. */
typedef enum { HOLD, RELEASE, WARN, WARN_STEPS, REQUEUE, REVIVE, CANCEL, BATCH_KINDS } batch_kind;

typedef struct slurm_jobs {
    GHashTable *tracked;  /* by id */
    GHashTable *refusals; /* of adoptions, by Slurm's id, with the time of the next try */
    bool line_has_moved;  /* since they were last offered all at once */
    berth_time offered;   /* when that was */
    GPtrArray *batches[BATCH_KINDS];
    GString *script;      /* the updates of this poll, for one scontrol to read */
    bool script_failed;   /* a line of the last one did */
    job_listing *queue;   /* during a poll */
    berth_integers ask;   /* the jobs whose reasons this poll fetches, in the listing's arena */
    unsigned outstanding; /* commands and requests */
    bool unreachable;
    bool reconciling; /* the journal has lost its end, and the host waits */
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
/* Changes a job and sets its AdminComment, with all the others of this poll. No word of `changes` may need quotes. */
void step_update(executor *self, const slurm_job *found, const char *const *changes, const char *note);
/* The same with a command of its own, which tells whether it failed. */
void step_update_alone(executor *self, tracked *it, const slurm_job *found, const char *const *changes,
                       const char *note, step_fn *then);
bool has_note(const slurm_job *found, const char *text);
/* Sets the text that Slurm shows as the job's AdminComment, unless it has it. */
void step_note(executor *self, const slurm_job *found, const char *text);

/* attempts.c */

/* `found` may be NULL. */
void attempt_advance(executor *self, tracked *it, const berth_job *job, const slurm_job *found);
void attempt_report(executor *self, const tracked *it, berth_report report);
void attempt_reject(executor *self, tracked *it, const char *cause);
/* "Berth job 12, attempt 1: " and the text. */
const char *attempt_note(const executor *self, const tracked *it, const char *text);
/* Gives a held job back the nodes that its owner named. `job` is NULL if those are not known. */
void attempt_unpin(executor *self, const berth_job *job, const slurm_job *found, const char *note);
/* The nodes of the job's attempt. */
berth_strings attempt_places(const berth_job *job, berth_arena *arena);
/* The same, and one of the allowed partitions that has them all. */
int attempt_nodes(const executor *self, const berth_job *job, const berth_strings *allowed, berth_strings *nodes,
                  const char **partition, berth_error *err);

/* deadline.c */

/* The change that gives a held job its time limit, for a start in that partition or as its owner's again; or NULL. */
const char *deadline_for_release(const executor *self, const berth_job *job, const slurm_job *found,
                                 const char *partition);
const char *deadline_for_waiting(const executor *self, const berth_job *job, const slurm_job *found);
/* Moves the end of a job that runs, if that is due. */
void deadline_keep(executor *self, const tracked *it, const berth_job *job, const slurm_job *found);
/* Puts up to two changes, which keep that end out of a grace. */
void deadline_for_grace(const executor *self, const berth_job *job, const slurm_job *found, berth_time end_of_grace,
                        const char **changes);
/* Whether a TIMEOUT was for its budget. If Slurm no longer lists the job, that is judged by how long it `ran`. */
bool deadline_has_struck(const executor *self, const berth_job *job, const slurm_job *found, berth_time ran);

/* endings.c */

/* Whether Slurm still has the job as an earlier attempt left it, when its budget ran out. */
bool ending_is_past(const berth_job *job, const slurm_job *found);
void ending_report(executor *self, const tracked *it, const berth_job *job, const slurm_job *found);
/* For an attempt that the journal has lost, and that is held or has ended. */
void ending_report_lost(executor *self, const berth_job *job, int64_t attempt, const slurm_job *found);
/* For a job that Slurm no longer lists. False if nothing was ever released for its attempt. */
bool ending_look_up(executor *self, tracked *it, const berth_job *job);
/* Keeps the id that Slurm will log the job under, unless its origin has it. */
void receipt_write(executor *self, const tracked *it, const berth_job *job, const slurm_job *found);
bool receipt_is_kept(const berth_job *job, const slurm_job *found);
void receipt_remove(const executor *self, berth_job_id id);

/* rewind.c */

/* Whether Slurm has no attempt that the state does not know. If not, works on that. */
bool rewind_settle(executor *self);

/* stopping.c */

void stopping_advance(executor *self, tracked *it, const berth_job *job, const slurm_job *found);

/* adoption.c */

/* Offers the host the held jobs that match no job of Berth's. */
void adopt_unmatched(executor *self);

/* shape.c */

/* What a Slurm job asks for. */
berth_submission *shape_read(const executor *self, const json_t *record, berth_arena *arena, berth_error *err);

/* eligible.c */

/* Each of these narrows the nodes that the pods may have. An empty list of names changes nothing. */
void eligible_by_name(berth_pod_set *pods, berth_label_operator test, berth_strings names, berth_arena *arena);
void eligible_by_partition(const executor *self, berth_pod_set *pods, const berth_strings *allowed, berth_amount memory,
                           berth_arena *arena);
void eligible_by_reservation(const executor *self, const json_t *record, berth_pod_set *pods, berth_arena *arena);
/* It comes last, since it may split the job's pod set in two. */
void eligible_by_nodelist(berth_job_spec *spec, berth_strings names, berth_arena *arena);
/* What those were given. */
berth_strings eligible_partitions(const berth_job *job, berth_arena *arena);
berth_strings eligible_nodelist(const berth_job *job);
/* How long Slurm expects the job to run, or BERTH_NEVER. */
berth_time eligible_run_time(const executor *self, const json_t *record);

/* obstacles.c */

/* Why Slurm would not start a held job if it were released, or NULL. */
const char *obstacle_of(const executor *self, const slurm_job *found);

/* foreign.c */

/* Call once Berth's jobs have been matched. */
void foreign_measure(const executor *self);
/* The longest run time among the jobs that the gate holds. */
berth_time longest_waiting(const executor *self);

/* output.c */

/* Returns false if there is more to copy at the next poll. */
bool output_copy(executor *self, tracked *it, const berth_job *job, const slurm_job *found);
/* Adds to the report of a failure what the files of a job from `berth submit` say of it. */
void output_explain(const executor *self, const tracked *it, const berth_job *job, const slurm_job *found,
                    berth_report *end);

/* launch.c */

/* An attempt of a job from `berth submit`, as it is given to Slurm. */
typedef struct {
    const berth_job *job;
    const berth_record *record; /* with one command */
    berth_strings nodes;
    int port; /* 0 unless it has several pods */
} launch;

typedef enum { STREAM_OUTPUT, STREAM_ERRORS } stream_kind;

const char *launch_directory(const launch *self, berth_arena *arena);
/* The file of a pod whose command names none. */
const char *pod_log_name(const berth_job *job, int64_t rank, berth_arena *arena);
/* Whether its standard error goes apart. */
bool launch_has_errors(const launch *self);
const char *launch_file(const launch *self, stream_kind stream, int64_t rank, berth_arena *arena);
/* None, one for all pods, or one for each. */
uint32_t launch_file_count(const launch *self, stream_kind stream, berth_arena *arena);
/* Where a node says why it could not start the command. That may be for want of the working directory. */
const char *launch_complaint_file(const launch *self, berth_arena *arena);
/* A port that no gang in the listing has, nor is given later in this poll. */
int launch_take_port(job_listing *queue, berth_job_id job);

/* batch_script.c */

/* Fails if the script cannot do what the command asks. */
int batch_script_check(const berth_command *what, berth_error *err);
/* For g_free. */
char *batch_script_write(const executor *self, const launch *what);

/* output_files.c */

typedef struct {
    int64_t rank, offset;
    const char *path;
} output_file;

typedef struct {
    const char *complaint;       /* NULL if nothing is known */
    BERTH_LIST(output_file) all; /* empty unless its command names files */
} output_files;

/* Unless the attempt `has_run`, what is in the files is older than it. */
int output_files_begin(const executor *self, const tracked *it, const launch *what, bool has_run, berth_error *err);
/* Whether they are known, which they are not if another leader began the attempt. If not, works on that. */
bool output_files_recall(executor *self, tracked *it, const berth_job *job);
output_files output_files_load(const executor *self, const tracked *it, berth_arena *arena);
void output_files_save(const executor *self, const tracked *it, const output_files *files);
void output_files_remove(const executor *self, berth_job_id id);

/* submission.c */

/* Makes a held Slurm job for an attempt of a job from `berth submit`. */
void submission_begin(executor *self, tracked *it);

/* reasons.c */

/* Has Slurm show why the job waits, now and then. */
void reason_want(executor *self, tracked *it, const slurm_job *found);
void reasons_fetch(executor *self);
