/* The only writer of state. It takes a request or a round's decisions, and gives events or a refusal: each is checked
 * whole before its first event, so a refusal changes nothing.
 *
 * It does no I/O. It is told the time and who asks, and hands its batches to a store. */
#pragma once

#include "formats/input/input.h"
#include "host/ledger/reservations.h"
#include "host/ledger/takeover.h"
#include "host/ledger/usage_log.h"
#include "host/store/store.h"
#include "model/query/query.h"

/* The jobs that have ended. */
typedef struct {
    GHashTable *users;         /* each one's, by name */
    GTree *by_age, *by_weight; /* the same, by their oldest and by how many they are */
    int64_t count;
} retention;

/* The jobs that wait for others to end. */
typedef struct {
    GHashTable *by_target; /* sets of their ids, by the id of a job or an array */
    GHashTable *due;       /* the ids of those that are to be judged */
} dependents;

/* What each user has in each line. */
typedef struct teammate teammate;
typedef struct {
    GHashTable *teams; /* by queue and user; NULL until a second user submits */
    teammate *latest;
    const char *sole_user; /* of all jobs, until then */
} teammates;

typedef struct ledger {
    berth_state *state;
    store *store; /* NULL if nothing is kept */
    const host_settings *settings;
    berth_time now;
    GHashTable *executors; /* executor_needs, by name, of those that have joined */
    berth_arena *scratch;  /* cleared by the caller between commands */
    void (*observer)(void *context, berth_topic topic, const void *event); /* sees each event, if set */
    void *observer_context;
    void (*audience)(void *context, const berth_event *event); /* the same, for the plugins */
    void *audience_context;
    /* Those of the groups that the user is in. If unset, none. */
    berth_strings (*groups_among)(const char *user, const berth_strings *groups, berth_arena *arena);
    int64_t snapshot_seq; /* of the last snapshot that the store has been given whole */
    GHashTable *buckets;  /* what each user has submitted lately */

    /* How often each job has been deferred since the last event of any other kind. */
    GHashTable *deferrals;
    int64_t last_deferral;

    berth_time homecoming_due; /* when to look for jobs to move into a block; 0 if there is no cause to */
    int64_t detours_reviewed;  /* the seq at which that was last done */
    reservation_watch reservations;

    /* The batch under way. */
    GString *events;
    berth_time jump;
    berth_state_batch head;
    berth_arena *head_arena;
    GHashTable *new_records; /* GBytes by id */
    GArray *dead_records;
    usage_log usage;

    /* Indexes, derived from the state. */
    GHashTable *keys;    /* the first job of each keyed request */
    GHashTable *origins; /* adopted jobs */
    GHashTable *records; /* how many jobs need each */
    dependents dependents;
    teammates teammates;
    GHashTable *shunning; /* the pending jobs that keep off some nodes */
    int64_t shunning_reviewed;
    bool limits_name_groups, queues_changed; /* the latter: since users' groups were looked up */
    retention ended;
    GTree *timers;    /* jobs whose back-off, claim or minimum run time will end, by when */
    GPtrArray *gated; /* admitted jobs that wait for others to stop */
} ledger;

/* Loads the state from the store, which may be NULL. */
ledger *ledger_open(store *kept_in, const host_settings *settings, berth_error *err);
void ledger_close(ledger *self);
/* Folds what another host has committed to a shared store. The ledger may then only be asked, until ledger_take_over.
 */
int ledger_follow(ledger *self, berth_error *err);
void ledger_take_over(ledger *self);
/* Applies an event and adds it to the batch under way. */
void ledger_emit(ledger *self, berth_topic topic, void *body);
#define EMIT(self, name, ...) ledger_emit(self, BERTH_TOPIC_OF_event_##name, &(berth_event_##name){__VA_ARGS__})
/* Ends the batch and hands it to the store. Returns the encoded state.batch, or NULL if there were no events. */
GBytes *ledger_commit(ledger *self);
/* Emits whatever has become due, and returns when to be called next. */
berth_time ledger_upkeep(ledger *self);

/* Moves the ledger's time, and every time in the state, without any passing. It must be a batch of its own. */
void ledger_jump(ledger *self, berth_time by);

/* Users */

typedef struct {
    const char *user;
    berth_optional uid;     /* unset if the user has no account here */
    bool runs_the_host;     /* the others' keys are kept apart from its own, and from each other's */
    const char *cannot_run; /* why no command can run as this user, or NULL */
    bool is_limited;        /* it is no admin, so `max_grace` and who may use a queue hold for it */
    berth_strings queues;   /* that it may use; all, if there are none */
    /* Only the files given to `serve` and `plan` are: they may name queues that do not exist yet, and bring their own
     * times and admissions. */
    bool trusted;
    bool hears_refusals; /* so a job that could never start is refused, and not left to wait */
    const char *origin;  /* of the one job of an adoption */
    int64_t asked_at; /* in microseconds on a steady clock, for the rate of submission; 0 if it is not held to that */
} submitter;

/* Whether a submission with this key, which may be NULL, is a repeat and so adds no job. */
bool ledger_knows_key(const ledger *self, const submitter *from, const char *key);
int ledger_submit(ledger *self, berth_request_job_submit *request, const submitter *from, berth_reply_submitted *reply,
                  berth_error *err);
/* Explains the request's submission, which it vets and does not keep. */
int ledger_dry_run(ledger *self, const berth_request_job_explain *request, const submitter *from,
                   berth_reply_explanation *reply, berth_error *err);
/* A job of `berth run` only holds room, and would do so for nobody if it ran again. */
bool ledger_is_attended(const berth_job *job);
/* Stops those of the jobs that run for `berth run`, so that they end with the status of its command. */
void ledger_dismiss(ledger *self, const berth_integers *jobs, int64_t exit_code);
int ledger_cancel(ledger *self, const berth_integers *jobs, berth_strings *warnings, berth_error *err);
/* What is done `as_admin` to a hold or a priority, others cannot undo. */
int ledger_hold(ledger *self, const berth_integers *jobs, bool held, bool as_admin, berth_error *err);
int ledger_prioritize(ledger *self, const berth_integers *jobs, int64_t priority, bool as_admin, berth_error *err);
/* A job that has ended must be let into its queue as a new one would. */
int ledger_requeue(ledger *self, const berth_integers *ids, const submitter *from, berth_strings *warnings,
                   berth_error *err);
/* A job's record is erased once it cannot run again. The record with this id outlines it until the job is forgotten. */
static inline int64_t ledger_outline_id(int64_t record) { return -record; }
/* The commands without what may be secret: their environment, script and manifest. */
berth_command_list ledger_outline(const berth_command_list *commands, berth_arena *arena);

/* Operators */

int ledger_apply(ledger *self, berth_config *config, berth_strings *warnings, berth_error *err);
int ledger_delete(ledger *self, const berth_object_list *objects, berth_strings *warnings, berth_error *err);
int ledger_hold_queues(ledger *self, const berth_strings *queues, bool held, berth_error *err);
int ledger_change_nodes(ledger *self, const berth_request_node_change *request, berth_error *err);

/* Rounds */

/* Carries out each decision that passes the ledger's own check. A job whose decision does not is parked, with a
 * warning. */
void ledger_decide(ledger *self, const berth_round_decisions *decisions, berth_strings *warnings);

/* Sets a waiting job aside for a while, because a stage fails on it. */
void ledger_sideline(ledger *self, berth_job_id id, const char *reason);
/* Records one of the events of plugins. One that wakes the waiting jobs also brings back those that are set aside. */
void ledger_note_plugin(ledger *self, berth_topic topic, void *event);

/* Hooks */

/* These two record what differs from the hook's last word, and is within its say. */
void ledger_rule_job(ledger *self, const berth_hook_spec *hook, const berth_ruling *ruling);
void ledger_rule_nodes(ledger *self, const berth_hook_spec *hook, const berth_node_ruling_list *rulings);
/* Notes that the hook cannot rule on the job, which goes on if that is safe. */
void ledger_lapse(ledger *self, const berth_hook_spec *hook, berth_job_id id, const char *why);
int ledger_open_gate(ledger *self, const berth_request_gate_open *request, berth_error *err);

/* Executors */

/* Notes what the plugin that now holds an executor's post can run. */
/* Says which nodes get no jobs because they are other machines, and what to do about it; NULL if there are none. */
const char *ledger_unreached_nodes(const ledger *self);
void ledger_note_executor(ledger *self, const char *name, const berth_request_plugin_join *plugin);
/* A report about the job of another executor is ignored. */
void ledger_report(ledger *self, const char *executor, const berth_report *report);
berth_adoption_result_list ledger_adopt(ledger *self, const char *executor, const berth_adoption_list *adoptions);
void ledger_report_nodes(ledger *self, const char *executor, const berth_node_spec_list *nodes,
                         berth_strings *warnings);

/* The cloud */

int ledger_report_pool(ledger *self, const berth_request_pool_report *report, berth_error *err);
int ledger_plan_launch(ledger *self, berth_launch *launch, berth_error *err);
int ledger_end_launch(ledger *self, const berth_request_launch_end *answer, berth_error *err);
void ledger_report_instances(ledger *self, const berth_request_instance_report *request);
void ledger_report_block(ledger *self, berth_block *block);
