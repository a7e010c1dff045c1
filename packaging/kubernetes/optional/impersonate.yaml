# Lets users who are not Berth's administrators run `berth submit` on Kubernetes. Berth creates each one's Job as the
# Kubernetes user of the same name, so that nobody gains a right by going through it.
# Put their names in place of the example. Without the list Berth could act as any user, the cluster's own included.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-impersonate
rules:
  - apiGroups: [""]
    resources: [users]
    verbs: [impersonate]
    resourceNames: [alice]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-impersonate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: berth-impersonate
subjects:
  - kind: ServiceAccount
    name: berth
    namespace: berth-system
  - kind: User
    apiGroup: rbac.authorization.k8s.io
    name: berth
