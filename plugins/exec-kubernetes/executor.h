/* The executor's state, and the parts that work on it.
 *
 * All that must outlast a restart is in Berth's state or on the Jobs. Nothing is decided while the API server is out
 * of touch, and every write names the version of the Job that it was decided on. */
#pragma once

#include "job_object.h"
#include "job_pods.h"
#include "kueue.h"
#include "limit_ranges.h"
#include "nodes.h"

#include <berth/allowance.h>
#include <glib.h>

typedef struct executor executor;

/* A row of the table of kinds, and what follows its objects. */
typedef struct {
    executor *owner;
    const berth_job_kind *row;
    mirror *watch;
} followed_kind;

/* Joins a Job to its job in Berth. Either may be missing. */
typedef struct {
    executor *owner;
    const followed_kind *kind;
    char *key; /* the origin or, for a job from `berth submit`, NAMESPACE/NAME */
    berth_job_id job;
    json_t *object;   /* the latest version seen, if any has been */
    json_t *members;  /* of a group of plain pods, by uid; else NULL */
    job_terms *terms; /* of a job from `berth submit`, from its first admission on */
    bool deleted;
    bool is_name_taken; /* by a Job that the watch will not bring again */
    bool has_service;
    bool busy, in_line;        /* a request about it is under way; it is in `line` */
    berth_time refused;        /* if Berth would not adopt it as it is now, when to ask again */
    bool has_turn;             /* to be offered, after all older ones that were refused */
    char *note;                /* why it waits */
    char *ending;              /* set once its job has ended, which may then be forgotten */
    int failures;              /* of requests, in a row */
    char *rejection;           /* why the server keeps refusing the latest request */
    berth_time paused;         /* after a failure, until when */
    berth_time resumed;        /* when its attempt was first seen to be resumed, or 0 */
    berth_time deadline;       /* when its controller would end it, if the latest look was to keep that; else 0 */
    berth_time users_deadline; /* the same by what its user wrote */
    berth_time due;            /* when to look at it again */
    GSequenceIter *alarm;      /* its place in `alarms`, or NULL */
    GList *turn;               /* its place in `waiting`, or NULL */
} tie;

struct executor {
    berth_plugin *plugin;
    char *host; /* tells this host's Jobs from those of an earlier state directory */
    berth_time not_ready_grace, ready_timeout, status_interval;
    api *server;
    berth_arena *table;   /* holds the kinds */
    followed_kind *kinds; /* batch/v1 Job first */
    uint32_t kind_count;
    job_pods_settings pod_settings;
    followed_kind groups; /* of plain pods; its mirror has those with Berth's label */
    mirror *kueue_pods;   /* and this one those with only Kueue's */
    json_t *pool;         /* gated pods whose group is not whole: `groups` by key and uid, and `keys` by uid */
    kueue *kueue;
    job_pods *pods;
    limit_ranges *limits;
    kube_nodes *nodes;
    berth_allowances *allowances;
    GHashTable *ties;            /* by key; owns them */
    GHashTable *by_uid, *by_job; /* of those that have one */
    GQueue line;                 /* to be looked at */
    GSequence *alarms;           /* soonest first */
    berth_timer *worker;
    int busy;
    GPtrArray *strangers; /* to be adopted */
    GHashTable *refused;
    GHashTable *crowded;  /* the namespaces in which the host refused a Job when it was last offered one */
    berth_timer *offerer; /* offers those again */
    bool adopting;
    GQueue waiting; /* whose reason to ask for next */
    berth_timer *asker;
    bool asking;
    bool reconciling; /* the journal has lost its end, and the host waits */
};

/* ties.c */
void ties_open(executor *self);
void ties_close(executor *self);
/* The tie of an origin, made if need be. */
tie *tie_of_key(executor *self, const char *key);
/* The tie of one of Berth's jobs, made if need be. */
tie *tie_of_job(executor *self, const berth_job *job);
void tie_bind(tie *self, berth_job_id job);
/* Notes that its job has ended. `why` may be NULL. */
void tie_end(tie *self, berth_job_state state, const char *why);
void tie_free(tie *self);
/* Keeps this version of the Job, unless a later one is known. */
void tie_update(tie *self, json_t *object);
/* For a Job that is to be replaced. */
void tie_forget_object(tie *self);
/* The callbacks of the mirror of a followed_kind. */
void ties_job_changed(void *context, const char *uid, json_t *object);
void ties_job_removed(void *context, const char *uid, json_t *last);
/* "ID-HOST", which labels the job's pods and ends the name of a Job that Berth creates, and the id in such a text. */
const char *executor_tag(const executor *self, berth_job_id job);
berth_job_id executor_tagged(const executor *self, const char *text);
/* "ID-HOST/ATTEMPT" */
const char *executor_attempt_tag(const executor *self, const berth_job *job);

/* work.c */
void work_open(executor *self);
void work_close(executor *self);
/* Has it looked at soon; ahead of the others; at that time, unless it is looked at earlier. */
void work_on(tie *self);
void work_first_on(tie *self);
void work_at(tie *self, berth_time time);
void work_on_all(executor *self);
/* A busy tie is neither looked at nor freed. */
void work_begin(tie *self);
void work_end(tie *self);
/* Ends a request that has failed, and pauses the tie. If it is `refused` often enough, that sets `rejection`. */
void work_fail(tie *self, const char *failure, bool refused);
/* End a request to the server that has succeeded, or has not. `what` starts the message, unless it is NULL. */
void work_done(tie *self);
void work_refused(tie *self, const char *what, const api_reply *reply);
/* Sends a busy tie's request, whose answer is its Job and ends the work. */
void work_send(tie *self, const api_request *request);
/* Patches the Job, or its status, to be as `wanted`. False if it is already. */
bool work_write(tie *self, const json_t *wanted, bool status);

/* steer.c: takes the next step that brings a Job and its job together. It may free the tie. */
void steer(tie *self);
/* Looks after an attempt that was let go. If it has run out of time, sets the outcome and the message. */
bool steer_is_late(tie *self, const berth_job *job, berth_report *why);

/* deadline.c */
/* Gives one to a Job that is about to be resumed. */
void deadline_admit(const tie *self, const berth_job *job, json_t *wanted);
/* Works on moving that of a Job that was resumed, if that is due. */
void deadline_keep(tie *self, const berth_job *job);
/* For a kind that has none, gives its pods one at its time limit. */
void deadline_pass_to_pods(const tie *self, const berth_job *job);
/* The context is the executor. */
berth_allowance_fn deadline_review;
/* Whether the deadline that the Job has exceeded was that of its budget. */
bool deadline_has_struck(const tie *self, const berth_job *job);

/* rewind.c */
/* The attempt that its Job was resumed for, if the journal has lost that; else 0. */
int64_t rewind_lost_attempt(const tie *self, const berth_job *job);
/* Tells the host once no Job is ahead of the state any more. */
void rewind_review(executor *self);

/* adopt.c */
void adopt_later(tie *self);
void adopt_strangers(executor *self);
/* After a change of the configuration, which may have brought the queue that a Job lacked. */
void adopt_refused_again(void *context);
/* The same, but at a bounded rate, for a job that has left the line. */
void adopt_refused_soon(executor *self);

/* create.c */
const char *created_name(const executor *self, const berth_job *job);
void create_job(tie *self);
void create_terms(tie *self);

/* gang.c */
/* Tells the pods of a Job that is to be created, and has its name, where the others are. */
int gang_prepare(const executor *self, const berth_job *job, json_t *object, berth_error *err);
/* Whether it has the Service that it needs, if any. If not, works on that. */
bool gang_has_service(tie *self);

/* rerun.c */
/* Whether its Job cannot serve the job's next attempt. */
bool rerun_is_due(const tie *self, const berth_job *job);
void rerun_clear_away(tie *self, const berth_job *job);
/* Fetches the Job that has its name. */
void rerun_look_up(tie *self, const berth_job *job);

/* reasons.c */
void reasons_ask(void *context);
/* Keeps the tie's note up to date, or no longer. */
void reasons_follow(tie *self);
void reasons_drop(tie *self);

static inline void set_text(char **field, const char *text) {
    char *copy = g_strdup(text);
    g_free(*field);
    *field = copy;
}
