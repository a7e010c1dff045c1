/* Writes an admission into a Job, and takes it out again. Whatever it replaces is kept in an annotation. */
#pragma once

#include "job_object.h"
#include "nodes.h"

/* The keys from a pod's spec to the Nodes that it requires. */
#define PLACEMENT_TERMS                                                                                                \
    "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"

/* Gives the pods the flavors' labels and tolerations, the chosen nodes and `pod_label`, and lowers the parallelism
 * after a partial admission. The Job must be as its user wrote it. Fails if a node has no Node. */
int placement_apply(const berth_job_kind *kind, json_t *object, berth_plugin *plugin, const kube_nodes *known,
                    const berth_job *job, const char *pod_label, berth_error *err);
/* The part of that for one pod or pod template. With no places, its affinity stays. */
int placement_apply_pod(json_t *template, berth_plugin *plugin, const kube_nodes *known, const berth_labels *flavors,
                        const berth_place_list *places, const char *pod_label, berth_error *err);
/* Does nothing to a Job that has no admission in it. */
void placement_undo(const berth_job_kind *kind, json_t *object);
/* Undoes what can still be changed in a Job that has finished. */
void placement_release(const berth_job_kind *kind, json_t *object);
/* Appends those from `first` on that the pod lacks. */
void placement_tolerate(json_t *pod, const berth_toleration_list *tolerations, uint32_t first);
