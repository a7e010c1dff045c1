/* The only writer of state. Every command is checked whole before its first event, so a refusal changes nothing. */
#pragma once

#include "base/arena.h"
#include "formats/input/input.h"
#include "host/journal/journal.h"
#include "model/query/query.h"

typedef struct {
    berth_state *state;
    journal *journal; /* NULL if nothing is kept */
    const host_settings *settings;
    berth_time now;
    GHashTable *executors; /* executor_needs, by name, of those that have joined */
    berth_arena *scratch;  /* cleared by the caller between commands */
    void (*observer)(void *context, berth_topic topic, const void *event); /* sees each event, if set */
    void *observer_context;
    void (*audience)(void *context, const berth_event *event); /* the same, for the plugins */
    void *audience_context;
    int64_t snapshot_seq; /* of the last snapshot that the journal has been given whole */
    GHashTable *buckets;  /* what each user has submitted lately */

    /* How often each job has been deferred since the last event of any other kind. */
    GHashTable *deferrals;
    int64_t last_deferral;

    /* The batch under way. */
    GString *events;
    berth_state_batch head;
    berth_arena *head_arena;
    GHashTable *new_records; /* GBytes by id */
    GArray *dead_records;

    /* Indexes, derived from the state. */
    GHashTable *keys;    /* the first job of each keyed request */
    GHashTable *origins; /* adopted jobs */
    GHashTable *records; /* how many live jobs share each */
    GQueue ended;        /* jobs, in the order in which they ended */
    GTree *timers;       /* jobs whose back-off, claim or minimum run time will end, by when */
    GPtrArray *gated;    /* admitted jobs that wait for others to stop */
} ledger;

/* ledger.c */
/* Loads the state from the journal, if there is one. */
ledger *ledger_open(journal *store, const host_settings *settings, berth_error *err);
void ledger_close(ledger *self);
/* Applies an event and adds it to the batch under way. */
void ledger_emit(ledger *self, berth_topic topic, void *body);
#define EMIT(self, name, ...) ledger_emit(self, BERTH_TOPIC_OF_event_##name, &(berth_event_##name){__VA_ARGS__})
/* Ends the batch and hands it to the journal. Returns the encoded state.batch, or NULL if there were no events. */
GBytes *ledger_commit(ledger *self);

/* The lookups of model/core/lookup.c, on the ledger's state and scratch. */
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
/* Emits whatever has become due, and returns when to be called next. */
berth_time ledger_upkeep(ledger *self);

/* submit.c */
typedef struct {
    const char *user;
    berth_optional uid;   /* unset if the user has no account here */
    berth_strings queues; /* that it may use; all, if there are none */
    /* Only the files given to `serve` and `plan` are: they may name queues that do not exist yet, and bring their own
     * times and admissions. */
    bool trusted;
    const char *origin; /* of the one job of an adoption */
    bool metered;       /* held to the rate of submission, as requests are */
} submitter;

int submitter_check_queue(const berth_strings *allowed, const char *queue, berth_error *err);
int ledger_submit(ledger *self, berth_request_job_submit *request, const submitter *from, berth_reply_submitted *reply,
                  berth_error *err);

/* submission.c */
static inline int64_t submission_copies(const berth_submission *job) { return MAX(1, job->copies); }
/* Checks one submission, and completes it in place. */
int submission_vet(const ledger *self, berth_submission *job, const submitter *from, bool ignore_image,
                   berth_strings *warnings, berth_error *err);
/* Whether the request as a whole is within the limits. */
int submission_check_size(const ledger *self, const berth_request_job_submit *request, berth_error *err);
/* Both, for a dry run. */
int ledger_vet(const ledger *self, berth_submission *job, bool ignore_image, berth_error *err);

/* dry_run.c */
int ledger_dry_run(ledger *books, const berth_request_job_explain *request, berth_reply_explanation *reply,
                   berth_error *err);

/* submit_rate.c */
/* Counts jobs against their user's rate, or fails and counts nothing. */
int submit_rate_charge(ledger *self, const char *user, int64_t jobs, berth_error *err);

/* executors.c */
typedef struct {
    bool command, image, pods_apart;
} executor_needs;

/* The executor that the plugin of this name is: NAME for exec-NAME, and otherwise the default. */
const char *executor_of_plugin(const host_settings *settings, const char *plugin);
/* Whether it is the default, or among the settings' other `executors`. */
bool executor_is_configured(const host_settings *settings, const char *name);
/* Whether it runs every pod on the host's machine, */
bool executor_is_local(const char *name);
/* or reports the nodes of an engine. */
bool executor_brings_nodes(const char *name);
void executor_note(ledger *self, const char *name, executor_needs needs);
executor_needs executor_needs_of(const ledger *self, const char *name);
/* Gives a submission whose queue is known its executor, and checks that this can run it. */
int executor_choose(const ledger *self, berth_submission *job, bool ignore_image, berth_error *err);
/* Fails if a flavor names an executor that the host does not have. */
int executors_check(const ledger *self, const berth_flavor_list *flavors, berth_error *err);

/* engines.c */
berth_adoption_result_list ledger_adopt(ledger *self, const char *executor, const berth_adoption_list *adoptions);
void ledger_report_nodes(ledger *self, const char *executor, const berth_node_spec_list *nodes,
                         berth_strings *warnings);

/* import.c */
/* Whether the nodes that a running job names are defined, and one for each pod. */
int import_check(const ledger *self, const berth_submission *job, berth_error *err);
void import_admit(ledger *self, berth_job_id id, const berth_imported *standing);

/* nodes.c */
int nodes_check(const berth_node_spec_list *nodes, berth_error *err);
int ledger_change_nodes(ledger *self, const berth_request_node_change *request, berth_error *err);
/* Evicts the jobs of nodes that are lost or deleted. */
void ledger_vacate(ledger *self);
/* The same where only these nodes can have become so. */
void ledger_vacate_nodes(ledger *self, const berth_strings *names);

/* fleet.c */
int pools_check(const ledger *self, const berth_config *config, const berth_pool_spec_list *pools, berth_error *err);
/* Ends the pauses that are over, and returns when the next is. */
berth_time pools_resume(ledger *self);
int ledger_report_pool(ledger *self, const berth_request_pool_report *report, berth_error *err);
int ledger_plan_launch(ledger *self, berth_launch *launch, berth_error *err);
int ledger_end_launch(ledger *self, const berth_request_launch_end *answer, berth_error *err);
void ledger_report_instances(ledger *self, const berth_request_instance_report *request);

/* blocks.c */
/* Warns a job that has just been admitted, if its block is closing already. */
void ledger_warn_newcomer(ledger *self, const berth_job *job);
void ledger_report_block(ledger *self, berth_block *block);

/* control.c */
int ledger_cancel(ledger *self, const berth_integers *jobs, berth_strings *warnings, berth_error *err);
int ledger_hold(ledger *self, const berth_integers *jobs, bool held, berth_error *err);
int ledger_prioritize(ledger *self, const berth_integers *jobs, int64_t priority, berth_error *err);
int ledger_hold_queues(ledger *self, const berth_strings *queues, bool held, berth_error *err);
/* The jobs that hold quota and pass the test, oldest first, in the scratch arena. It costs nothing for a job that
 * waits. */
berth_jobs ledger_admitted(const ledger *self, bool (*test)(const berth_job *job, const void *context),
                           const void *context);
/* Does nothing to a job that is not admitted or is already stopping. `by` may be NULL. */
void ledger_evict(ledger *self, const berth_job *job, const char *reason, const berth_job *by, const char *message);

/* configure.c */
int ledger_apply(ledger *self, berth_config *config, berth_strings *warnings, berth_error *err);
int ledger_delete(ledger *self, const berth_object_list *objects, berth_strings *warnings, berth_error *err);

/* config_check.c */
/* Whether the state's objects, with these in place of their namesakes, are sound. */
int config_check(const berth_state *state, const berth_config *config, berth_arena *arena, berth_error *err);

/* report.c */
/* A report about the job of another executor is ignored. */
void ledger_report(ledger *self, const char *executor, const berth_report *report);

/* judge.c */
/* Carries out each decision that passes the ledger's own check. A job whose decision does not is parked. */
void ledger_decide(ledger *self, const berth_round_decisions *decisions);

/* history.c */
/* With a `user`, it gives only the events of that user's jobs, as long as those are remembered. */
int history_read(const ledger *self, const berth_request_history_read *request, const char *user,
                 berth_reply_history *reply, berth_error *err);
