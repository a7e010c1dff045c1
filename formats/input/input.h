/* What the readers make of users' files: objects, jobs and the host's own settings. */
#pragma once

#include "base/strings.h"

#include <berth/messages.h>

/* One that runs elsewhere is started by someone else, and gets its settings when it joins. */
typedef enum { RUNS_IN_HOST, RUNS_IN_PROCESS, RUNS_ELSEWHERE } plugin_place;

enum { MOST_REPLICAS = 64, INPUT_MAX_NODES = 100000, INPUT_MAX_LABELS = 256 };

typedef struct {
    const char *name;
    const char *path; /* NULL for a built-in plugin */
    plugin_place runs;
    int64_t replicas; /* 0 means 1 */
    berth_labels settings;
    const char *source; /* file and line, or NULL */
} plugin_setting;

/* Who else can reach the host. Each is NULL unless it is set. */
typedef struct {
    const char *group;             /* whose members may submit through the local socket */
    const char *listen, *events;   /* TCP addresses */
    const char *secret_key, *keys; /* paths: the host's own key, and the list of those that it lets in */
} bus_settings;

typedef struct {
    const char *executor;               /* "local" for the plugin exec-local, and so on */
    berth_strings executors;            /* the others, which flavors and stored jobs name */
    berth_strings local_executors;      /* those, in use or not, that run pods on the host's machine only */
    berth_amounts provided;             /* BERTH_PROVIDES_ flags by executor, which may be listed twice */
    berth_strings engines;              /* those that report the nodes of an engine */
    bool has_engine;                    /* the default one reports the nodes of an engine */
    BERTH_LIST(plugin_setting) plugins; /* added to the standard ones, replacing any of the same name */
    berth_strings disabled;             /* standard plugins not to load */
    berth_time retention;               /* how long ended jobs and past events are kept */
    int64_t retained_jobs;              /* the most ended jobs kept */
    int64_t retained_bytes;             /* the most history kept beyond what a restart needs */
    int64_t snapshot_events;            /* the fewest events between two snapshots */
    int64_t max_jobs;                   /* the most jobs that may wait or run */
    int64_t submit_rate, submit_burst;  /* the jobs that a user may submit each second, and at once */
    const char *journal;                /* PostgreSQL's address, which may hold a password; NULL for SQLite */
    int64_t max_failed_starts;          /* a job fails once this many attempts were rejected or lost */
    int64_t max_node_failures;          /* a node is drained once it has failed this many jobs in a row; 0 for never */
    berth_time start_backoff;           /* the wait after the first of them; it doubles each time */
    berth_time claim_timeout;           /* how long freed room is kept for the job that evicted */
    berth_time max_grace;               /* the longest grace period that others than admins may give a job */
    berth_time fallback_after; /* how long a stage may be down before the built-in one stands in, or BERTH_NEVER */
    berth_time round_timeout;
    berth_time plugin_timeout; /* how long a plugin may be silent */
    bus_settings bus;
} host_settings;

static inline bool settings_have_executor(const host_settings *self, const char *name) {
    return !g_strcmp0(self->executor, name) || strings_have(&self->executors, name);
}

/* The `simulation` section, which only the simulator uses. */
typedef struct {
    berth_simulated_cloud cloud;
    BERTH_LIST(berth_period *) relative; /* those of its periods that count from the simulation's start */
} simulation_settings;

typedef struct {
    berth_reservation *wanted;
    const char *source;
    bool force;
    bool is_relative; /* its times count from the start of a plan or a simulation */
} input_reservation;

typedef struct input {
    berth_arena *arena; /* holds everything below */
    berth_config config;
    berth_submission_list jobs;
    BERTH_LIST(input_reservation) reservations;
    BERTH_LIST(const struct berth_job_kind *) job_kinds; /* that the files add to the built-in ones */
    host_settings settings;
    simulation_settings simulation;
    bool keeps_manifests;    /* set it to have each Job kept whole in its command, for Kubernetes to run */
    bool has_content;        /* whether any file gave an object or a setting */
    berth_strings warnings;  /* each starts with file and line */
    struct catalog *catalog; /* private to the readers */
} input;

/* Empty, with the default settings. */
input *input_new(void);
void input_free(input *in);

/* Call once after the last file, before using the jobs. Checks the references of a berth.cfg, and orders the jobs so
 * that, where Kueue breaks a tie by uid, their ids will. */
int input_finish(input *in, berth_error *err);

/* What follows is for the readers: the catalog of what the files read so far define, by kind and name. */

struct datum;
struct reader;

/* A reader that adds the file to the input. */
struct reader input_reader(input *in, const char *path, berth_error *err);

/* Which object a definition is of. */
typedef struct {
    const struct datum *at;
    const char *name;
    const char *namespace_; /* NULL for a kind that has none */
    bool exclusive;         /* whether an earlier definition is an error, and not merely replaced */
} object_identity;

/* Where a job came from. */
typedef struct {
    const char *kind;  /* "Workload", "Job" and so on */
    const char *uid;   /* never NULL */
    const char *owner; /* KIND/NAME of what a Workload was made for, or NULL */
    bool generated;    /* whether its name is only a prefix, which others may share */
} job_origin;

/* Adds an object to the input's list of that kind. */
void catalog_define(struct reader *r, const object_identity *id, berth_object_kind kind, void *object);
/* Where an object that has no namespace is defined, or NULL. */
const char *catalog_source(struct reader *r, berth_object_kind kind, const char *name);
void catalog_define_policy(struct reader *r, const object_identity *id, berth_policy policy);
/* The order to use if no file gives a policy. */
void catalog_suggest_order(struct reader *r, berth_order order);
/* `job` is NULL for one that has ended, which still replaces an earlier definition. */
void catalog_define_job(struct reader *r, const object_identity *id, job_origin origin, berth_submission *job);

/* Notes that some file must define this flavor, cohort or queue. The flavor `default` is supplied if none does. */
void catalog_require(struct reader *r, const struct datum *at, berth_object_kind kind, const char *name);
