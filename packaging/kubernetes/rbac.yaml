# Who Berth is in the cluster, and what it may do. A host in a pod is the service account; one outside may also be the
# user "berth", for example by a client certificate with that common name. gate.yaml names the same two.
apiVersion: v1
kind: Namespace
metadata:
  name: berth-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth
  namespace: berth-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth
rules:
  # Admits and evicts Jobs, and creates those of `berth submit`, and replaces them for a retry.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, patch, create, delete]
  # Gives the pods of such a Job names by which they reach one another.
  - {apiGroups: [""], resources: [services], verbs: [create]}
  # Sends them the signal of `berth submit --signal`.
  - {apiGroups: [""], resources: [pods/ephemeralcontainers], verbs: [patch]}
  # Clears the start time, without which an evicted Job cannot move to other nodes.
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  # Admits and evicts the other kinds of job.
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, watch, patch]}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs], verbs: [list, watch, patch]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [list, watch, patch]}
  - {apiGroups: [ray.io], resources: [rayjobs], verbs: [list, watch, patch]}
  # Follows Kueue's objects, and what they refer to.
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, localqueues, cohorts, resourceflavors, topologies, workloadpriorityclasses]
    verbs: [list, watch]
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  # Cordons and removes the Nodes of instances that it terminates.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch, delete]
  # Sees what other pods use on a Node, gives its own pods their Nodes, and removes them from a dead one.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  # Copies their output for `berth logs`.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Charges the requests that a namespace gives by default.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  # Drains the Node of an instance that it terminates.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: berth
subjects:
  - kind: ServiceAccount
    name: berth
    namespace: berth-system
  - kind: User
    apiGroup: rbac.authorization.k8s.io
    name: berth
