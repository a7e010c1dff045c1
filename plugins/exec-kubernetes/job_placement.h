/* Writes an admission into a Job, and takes it out again. Whatever it replaces is kept in an annotation. */
#pragma once

#include "job_object.h"
#include "nodes.h"

/* The keys from a pod's spec to the Nodes that it requires. */
#define PLACEMENT_TERMS                                                                                                \
    "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"

/* Holds a pod of an admitted job until job_pods has given it its node. */
#define PLACEMENT_GATE "berth/placement"
/* Labels of such a pod, beside JOB_MARK: its attempt, and the index of its pod set. */
#define ATTEMPT_LABEL "berth/attempt"
#define POD_SET_LABEL "berth/pod-set"

/* Gives the template of one pod set, in an object of any kind, the labels, the gate, and the flavors' nodeSelector and
 * tolerations. Fails if a chosen node has no Node. */
int placement_apply_set(json_t *template, berth_plugin *plugin, const kube_nodes *known, const berth_job *job,
                        uint32_t set, const char *pod_label, berth_error *err);
/* These take a pod's spec. Pinning lifts the gate, and requires the Node unless that is NULL. */
bool placement_is_gated(const json_t *pod);
void placement_pin(json_t *pod, const char *node);
const char *placement_pinned_node(const json_t *pod);

/* Does so for each template of a Job, which must be as its user wrote it, and lowers the parallelism after a partial
 * admission. */
int placement_apply(const berth_job_kind *kind, json_t *object, berth_plugin *plugin, const kube_nodes *known,
                    const berth_job *job, const char *pod_label, berth_error *err);
/* Of an admitted Job: a new reference to the deadline that its user wrote, or NULL. The other takes over the seconds
 * that replace it, or NULL. */
json_t *placement_own_deadline(const berth_job_kind *kind, const json_t *object);
void placement_set_deadline(const berth_job_kind *kind, json_t *object, json_t *seconds);
/* Does nothing to a Job that has no admission in it. */
void placement_undo(const berth_job_kind *kind, json_t *object);
/* Undoes what can still be changed in a Job that has finished. */
void placement_release(const berth_job_kind *kind, json_t *object);
/* Appends those from `first` on that the pod lacks. */
void placement_tolerate(json_t *pod, const berth_toleration_list *tolerations, uint32_t first);
