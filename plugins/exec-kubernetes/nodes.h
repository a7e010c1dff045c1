/* Kubernetes' Nodes as Berth's nodes, and the machines of pools as Nodes. */
#pragma once

#include "api.h"

typedef struct kube_nodes kube_nodes;

typedef struct {
    /* Whether Berth accounts for the pods of the Job with this uid. All other pods take room from their Node. */
    bool (*manages)(void *context, const char *tag_or_job_uid);
    /* Whether `manages` knows every Job. Nothing is reported while it does not. */
    bool (*knows_jobs)(void *context);
    /* nodes_are_reported has become true. */
    void (*reported)(void *context);
    void *context;
} nodes_hooks;

/* A Node that has not been Ready for `grace` is lost. */
kube_nodes *nodes_start(api *server, berth_time grace, const nodes_hooks *hooks);
/* Only after api_free. Accepts NULL. */
void nodes_stop(kube_nodes *self);
/* Asks for a pass soon, and is cheap. Call it on event.instance.changed, when the configuration changes, when
 * `knows_jobs` turns true, and when `manages` changes its answer for a Job that may have pods. */
void nodes_tend(kube_nodes *self);
/* The same for `synced`, after which the host may lack what it was told. */
void nodes_synced(kube_nodes *self);
/* Whether the host has been given the Nodes, so that jobs can be adopted. */
bool nodes_are_reported(const kube_nodes *self);
/* Whether the Node of this name is. */
bool nodes_is_cordoned(const kube_nodes *self, const char *name);
/* The name of the Node behind one of Berth's nodes, or NULL if none is known. Lasts for the current callback. */
const char *nodes_kubernetes_name(const kube_nodes *self, const char *berth_name);
