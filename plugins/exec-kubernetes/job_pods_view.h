/* What the files about jobs' pods share. All of it is rebuilt from the API server, the state and the logs. */
#pragma once

#include "job_pods.h"

#include <berth/output.h>
#include <glib.h>

typedef struct pod_group pod_group;

/* How far a pod's output has been copied. */
typedef struct {
    berth_output *log; /* while a request is open */
    bool is_following; /* that request lasts as long as the container */
    bool is_last;      /* it was sent after the pod had ended */
    bool is_done;
    bool lacks_file; /* that of --output could not be written, and the log says so */
    int failures;    /* in a row */
    berth_time not_before;
    char stamp[40], mark[40]; /* the time of the current line, and of the last that is in the log */
    size_t stamp_size;
    bool in_a_line, is_repeating;
} pod_copy;

typedef struct {
    pod_group *group;
    json_t *object;
    int64_t attempt; /* by its label, or 0 */
    int64_t rank;    /* or -1. A gated pod keeps the one chosen for it, since a pin may land without an answer. */
    bool is_gone;    /* and kept only until its requests are answered */
    bool is_patching, has_warned;
    berth_time patch_not_before;
    berth_time ended, pull_failed; /* when that was first seen, or 0 */
    pod_copy copy;
} job_pod;

/* The pods of one job. */
struct pod_group {
    job_pods *owner;
    char *key; /* NAMESPACE/LABEL */
    berth_job_id job;
    GPtrArray *pods;
    berth_timer *next_pass;
    int64_t attempt; /* the latest of its pods', which the rest is about */
    berth_optional exit_code;
    bool out_of_memory, was_starved;
    char *failure, *disruption, *unwarned;
    char *failed_pod, *failed_at; /* the name of the first that failed, and when */
    int64_t failed_rank;
    int64_t signal;      /* the warning, once it is due */
    berth_time deadline; /* at which the kubelet is to end them, or 0 */
};

struct job_pods {
    api *server;
    berth_plugin *plugin;
    const kube_nodes *nodes;
    job_pods_settings settings;
    job_pods_hooks hooks;
    mirror *watch;
    GHashTable *pods;        /* by uid, except those that are gone */
    GHashTable *groups;      /* by key; owns them, and they own the pods */
    int following, fetching; /* open requests for output */
};

/* job_pods.c */
/* Asks for a pass over the group, at that time or earlier. */
void pods_tend(pod_group *self, berth_time time);
const char *pod_path(const job_pod *self);

/* job_pods_status.c */
/* Notes what the pod's latest version says of its end, its image and its disruption. */
void pod_read_status(job_pod *self);
/* Adds why it has not started, if that is known. */
void pod_explain(const job_pod *self, pod_tally *tally);

/* job_pods_pins.c */
bool pod_is_gated(const job_pod *self);
/* Patches it to be so, unless it was patched just now; then there will be another pass. */
void pod_change(job_pod *self, const json_t *wanted);
/* Gives each gated pod of the job's attempt a place that no other holds, and lifts its gate. */
void pods_pin(pod_group *self, const berth_job *job);

/* job_pods_deadline.c */
void pods_limit(pod_group *self, int64_t attempt);

/* job_pods_output.c */
/* Starts copying wherever that is due. `pods` is how many the job's attempt has at a time. */
void pods_copy_output(pod_group *self, int64_t attempt, int64_t pods);

/* job_pods_warning.c */
void pods_warn(pod_group *self, int64_t attempt);
