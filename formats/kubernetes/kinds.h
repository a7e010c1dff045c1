/* The readers of Kubernetes and Kueue objects, one for each kind, and the parts that they share. */
#pragma once

#include "formats/kubernetes/kubernetes.h"
#include "formats/tree/tree.h"

#include <berth/manifests.h>

#define MANIFEST_REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define JOB_KIND_VERSION "berth/v1"

typedef struct {
    object_identity id;
    const datum *root, *metadata, *spec, *status;
    bool v1beta1;
    bool generated;                 /* whether the name comes from generateName */
    const berth_job_kind *job_kind; /* if it is of a kind in that table */
} manifest;

void manifest_read_flavor(reader *r, const manifest *m);
void manifest_read_topology(reader *r, const manifest *m);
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
void manifest_read_job_kind(reader *r, const manifest *m);
/* Reads an object that has neither a place in a file nor jobs in it. False if it is of no such kind. */
bool manifest_read_served(reader *r, const datum *root);
/* These two read an object without adding it to the input. */
berth_node_spec *manifest_node(reader *r, const manifest *m);
berth_submission *manifest_job(reader *r, const manifest *m);
/* Adds what a Workload's status says to its job. False if it neither waits nor holds quota. */
bool manifest_standing(reader *r, const manifest *m, berth_submission *job);
/* Warns if a job that does not run says where it runs. */
void manifest_warn_not_running(reader *r, const manifest *m);

extern const berth_job_kind *const manifest_batch_job;
/* Its row in the table of kinds, or NULL. */
const berth_job_kind *manifest_job_kind(const input *in, const char *kind, const char *version);
bool manifest_same_group(const char *version, const char *other);
/* The value at a path of that table, which may be NULL. */
const datum *manifest_at(reader *r, const datum *from, const char *path, bool needed);

int64_t manifest_count(reader *r, const datum *value, int64_t fallback);
const datum *manifest_annotation(reader *r, const manifest *m, const char *key);
/* Whether the map has this text under the key, and the first map of a list that has. */
bool manifest_says(reader *r, const datum *map, const char *key, const char *text);
const datum *manifest_find(reader *r, const datum *list, const char *key, const char *text);
/* The condition of that type, if it has that status. */
const datum *manifest_condition(reader *r, const manifest *m, const char *type, bool status);

/* These add to a job's topology: from its own annotations, a pod template's, and a pod set's topologyRequest. */
void manifest_job_topology(reader *r, const manifest *m, berth_job_spec *spec);
void manifest_pod_topology(reader *r, const datum *template, berth_job_spec *spec);
void manifest_topology_request(reader *r, const datum *request, berth_job_spec *spec);
void manifest_ask_topology(reader *r, const datum *value, bool required, berth_job_spec *spec);
/* Reads a pod template's required affinity and anti-affinity to pods. */
void manifest_pod_neighbours(reader *r, const datum *template, berth_submission *job);

berth_taint_list manifest_taints(reader *r, const datum *list);
berth_toleration_list manifest_tolerations(reader *r, const datum *list);
/* A label selector or a node selector term. */
berth_selector *manifest_selector(reader *r, const datum *map);
/* Appends a pod set and its command to a job. The caller sets the name and the counts. */
berth_pod_set *manifest_add_pod_set(reader *r, const datum *template, berth_submission *job);
/* Sets a pod set's requests, and its fault, from a pod's spec. */
void manifest_pod_requests(reader *r, const datum *pod, berth_pod_set *set);
