# As gate.yaml, for a plain pod that names a queue. It waits behind a scheduling gate, since it cannot be suspended.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-plain-pods
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], resources: [pods, pods/resize], apiVersions: [v1], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: not-berth
      expression: "!(request.userInfo.username in ['system:serviceaccount:berth-system:berth', 'berth'])"
    - name: names-a-queue
      expression: >-
        ['berth/queue', 'kueue.x-k8s.io/queue-name'].exists(key, object.metadata.?labels[?key].hasValue()
        || (oldObject != null && oldObject.metadata.?labels[?key].hasValue()))
    - name: not-made-by-the-controller-of-a-job
      expression: >-
        ![['Job', 'batch', 'jobs'], ['PyTorchJob', 'kubeflow.org', 'pytorchjobs'], ['RayCluster', 'ray.io', 'rayclusters']]
        .exists(kind, object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == kind[0])
        && authorizer.group(kind[1]).resource(kind[2]).subresource('status')
        .namespace(request.namespace).check('update').allowed())
  variables:
    - name: gated
      expression: >-
        [object, oldObject == null ? object : oldObject].map(each,
        each.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'berth/admission'))
  validations:
    - expression: oldObject != null || variables.gated[0]
      message: "a pod that names a queue must be created with schedulingGates: [{name: berth/admission}]"
    - expression: variables.gated[0] || !variables.gated[1]
      message: only Berth may remove the scheduling gate berth/admission
    - expression: >-
        ['berth/job', 'berth/group', 'berth/pod-set', 'berth/status'].all(key, object.metadata.?annotations[?key] ==
        (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?key]))
        && object.metadata.?labels[?'berth/job'] ==
        (oldObject == null ? optional.none() : oldObject.metadata.?labels[?'berth/job'])
      message: only Berth may write berth/job, berth/group, berth/pod-set and berth/status; remove them from a copy of a pod
    - expression: >-
        oldObject == null || ['berth/queue', 'kueue.x-k8s.io/queue-name', 'kueue.x-k8s.io/pod-group-name'].all(key,
        object.metadata.?labels[?key] == oldObject.metadata.?labels[?key])
      message: a pod cannot join, leave or change its queue or its group; delete it and create it again
    - expression: request.?subResource.orValue('') != 'resize'
      message: a pod that names a queue cannot be resized; delete it and create it again
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-plain-pods
spec:
  policyName: berth-plain-pods
  validationActions: [Deny]
