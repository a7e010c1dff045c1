/* The pods of admitted jobs, of whatever kind: each is given its node, and its output is copied. They are followed
 * apart from their Jobs, because they outlast a Job that is deleted. */
#pragma once

#include "mirror.h"
#include "nodes.h"
#include "terms.h"

/* On a pod whose gate is lifted: which of its attempt's places it has, counted through the pod sets. */
#define RANK_MARK "berth/rank"

typedef struct job_pods job_pods;

typedef struct {
    berth_time image_timeout;
    int64_t log_limit;
} job_pods_settings;

typedef struct {
    /* The job that this value of the label berth/job stands for, or 0. */
    berth_job_id (*tagged)(void *context, const char *label);
    /* The pods with this value of the label have changed. */
    void (*changed)(void *context, const char *label);
    void (*current)(void *context, bool is_current);
    /* Those of a job from `berth submit`, or NULL while they are being fetched. */
    const job_terms *(*terms)(void *context, berth_job_id job);
    void *context;
} job_pods_hooks;

/* The texts last for the current callback, and are NULL if there is nothing to say. */
typedef struct {
    int64_t current;          /* those of the current attempt */
    int64_t live;             /* those that have not ended, or whose last output is being copied */
    int64_t up;               /* those that are ready or have succeeded */
    berth_optional exit_code; /* of the first that failed by itself */
    const char *failure;      /* why it did, if Kubernetes knows more than the code */
    const char *failed_node;  /* where, by Berth's name for it */
    const char *unwarned;     /* why the warning did not reach a pod */
    const char *disruption;   /* how the cluster has taken a pod or its node from the current attempt */
    const char *obstacle;     /* why a pod of that attempt has not started */
    bool out_of_memory;       /* that failure was for lack of it */
    bool was_starved;         /* the disruption was a kubelet's eviction, which the job may have caused */
    bool is_hopeless;         /* the obstacle is not worth waiting for */
} pod_tally;

job_pods *job_pods_start(api *server, const kube_nodes *nodes, const job_pods_settings *settings,
                         const job_pods_hooks *hooks);
/* Only after api_free. Accepts NULL. */
void job_pods_stop(job_pods *self);
bool job_pods_are_current(const job_pods *self);
pod_tally job_pods_of(const job_pods *self, const char *namespace_, const char *label);
/* Has each pod of the job's attempt get the signal, once. */
void job_pods_warn(const job_pods *self, const char *namespace_, const char *label, int64_t signal);
/* Has the kubelet end each of them at that time, which is a whole second. */
void job_pods_limit(const job_pods *self, const char *namespace_, const char *label, berth_time deadline);
/* A new container that runs a line of shell with the image and the rights of another. */
json_t *pod_helper(const json_t *container, const char *name, const char *script);
