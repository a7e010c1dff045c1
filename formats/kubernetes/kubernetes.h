/* The readers of Kubernetes and Kueue objects, one for each kind, and the parts that they share. */
#pragma once

#include "formats/input/catalog.h"

/* The most resource groups of a queue, flavors of a group and pod sets of a job. */
enum { MANIFEST_MAX_ENTRIES = 256 };

typedef struct {
    identity id;
    const node *root, *metadata, *spec, *status;
    bool v1beta1;
    bool generated; /* whether the name comes from generateName */
} manifest;

void manifest_read_flavor(reader *r, const manifest *m);
void manifest_read_cohort(reader *r, const manifest *m);
void manifest_read_cluster_queue(reader *r, const manifest *m);
void manifest_read_local_queue(reader *r, const manifest *m);
void manifest_read_namespace(reader *r, const manifest *m);
void manifest_read_priority_class(reader *r, const manifest *m);
void manifest_read_pod_priority_class(reader *r, const manifest *m);
void manifest_read_configuration(reader *r, const manifest *m);
void manifest_read_node(reader *r, const manifest *m);
void manifest_read_workload(reader *r, const manifest *m);
void manifest_read_job(reader *r, const manifest *m);
/* What a Job asks for, without adding it to the input. */
berth_submission *manifest_job(reader *r, const manifest *m);
/* Adds what a Workload's status says to its job. False if it neither waits nor holds quota. */
bool manifest_standing(reader *r, const manifest *m, berth_submission *job);
/* Warns if a job that does not run says where it runs. */
void manifest_warn_not_running(reader *r, const manifest *m);

int64_t manifest_count(reader *r, const node *value, int64_t fallback);
const node *manifest_annotation(reader *r, const manifest *m, const char *key);
/* Whether the map has this text under the key, and the first map of a list that has. */
bool manifest_says(reader *r, const node *map, const char *key, const char *text);
const node *manifest_find(reader *r, const node *list, const char *key, const char *text);
/* The condition of that type, if it has that status. */
const node *manifest_condition(reader *r, const manifest *m, const char *type, bool status);

/* These add to a job's topology: from its own annotations, a pod template's, and a pod set's topologyRequest. */
void manifest_job_topology(reader *r, const manifest *m, berth_job_spec *spec);
void manifest_pod_topology(reader *r, const node *template, berth_job_spec *spec);
void manifest_topology_request(reader *r, const node *request, berth_job_spec *spec);

/* Whom a job may evict in its own queue, and in others. */
berth_preemption manifest_preempt(reader *r, const node *value);
berth_preemption manifest_reclaim(reader *r, const node *value);
/* What a taint may do. The list ends in NULL. */
extern const char *const manifest_effects[];
berth_taint_list manifest_taints(reader *r, const node *list);
berth_toleration_list manifest_tolerations(reader *r, const node *list);
/* A label selector or a node selector term. */
berth_selector *manifest_selector(reader *r, const node *map);
/* Appends a pod set and its command to a job. The caller sets the name and the counts. */
berth_pod_set *manifest_add_pod_set(reader *r, const node *template, berth_submission *job);
/* Sets a pod set's requests, and its fault, from a pod's spec. */
void manifest_pod_requests(reader *r, const node *pod, berth_pod_set *set);
