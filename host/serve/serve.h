/* The host: the ledger, the hub and the plugins, put together to serve or to plan. */
#pragma once

#include "bus/client/client.h"
#include "formats/input/input.h"

#define BERTH_VERSION "1.0.0"

typedef struct {
    input *input;                 /* finished; the host may add to it */
    bool isolate;                 /* run every plugin in a child process */
    bool local_node;              /* this machine is a node even if queues or nodes are given */
    bool ignore_image;            /* as if every submission said so */
    berth_simulated_cloud *cloud; /* set by host_simulate alone */
    const char *config;           /* where the input came from, for a reload; each may be NULL */
    char **files;
    const char *executor; /* overrides that of the files */
} host_options;

/* Fails as host_serve would on an empty state directory, as far as that shows without starting a plugin. Warnings are
 * added to the input's. */
int host_check(const host_options *options, berth_error *err);
/* Copies the state directory, which may be in use, to a new folder that a host can start on. */
int host_backup(const char *state_dir, const char *folder, berth_error *err);

/* Serves until SIGINT or SIGTERM, and reloads at SIGHUP. A failure to start leaves the stored state as it was. */
int host_serve(const host_options *options, const char *state_dir, berth_error *err);

typedef struct {
    const char *job; /* "namespace/name" */
    const char *queue;
    const berth_job_spec *spec;
    berth_assignment_list pod_sets;
} plan_admission;

typedef struct {
    const char *job, *by, *reason;
} plan_eviction;

typedef struct {
    const char *job, *reason;
} plan_wait;

/* Lives in the input's arena. */
typedef struct {
    BERTH_LIST(plan_admission) admitted; /* in order of decision */
    BERTH_LIST(plan_eviction) preempted;
    BERTH_LIST(plan_wait) pending;
    berth_queue_view_list queues; /* as they stood before the first round */
} plan;

/* Runs rounds at the time `now` with nothing on disk: at most `rounds`, or until nothing changes if that is 0. Evicted
 * jobs stop between rounds. Warnings are added to the input's. */
int host_plan(const host_options *options, berth_time now, int64_t rounds, plan *result, berth_error *err);

/* Runs one plugin in this process, joined to the client's host, until SIGINT or SIGTERM. The host starts its
 * children as `berth plugin run FILE --connect ADDRESS`. */
int host_run_plugin(const char *path, client *to, berth_error *err);
