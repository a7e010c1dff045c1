# Makes a Job that names a queue wait for Berth. Jobs with neither label are not gated. Needs Kubernetes 1.30 or later.
# Anyone who may edit a Job can still suspend or delete it, and the controllers write only its status and finalizers.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [jobs]
  matchConditions:
    - name: not-berth
      expression: "!(request.userInfo.username in ['system:serviceaccount:berth-system:berth', 'berth'])"
    - name: names-a-queue-or-berth
      expression: >-
        ['berth/queue', 'kueue.x-k8s.io/queue-name'].exists(key, object.metadata.?labels[?key].hasValue()
        || (oldObject != null && oldObject.metadata.?labels[?key].hasValue()))
        || object.spec.template.?metadata.?labels[?'berth/job'].hasValue()
    # Such a Job is a part of its owner, and carries that one's admission. A controller is known by its right to the
    # owner's status.
    - name: not-made-by-the-controller-of-a-job
      expression: >-
        ![['JobSet', 'jobset.x-k8s.io', 'jobsets'], ['RayJob', 'ray.io', 'rayjobs']].exists(kind,
        object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == kind[0])
        && authorizer.group(kind[1]).resource(kind[2]).subresource('status')
        .namespace(request.namespace).check('update').allowed())
  validations:
    - expression: oldObject != null || !object.spec.template.?metadata.?labels[?'berth/job'].hasValue()
      message: only Berth may label pods berth/job; remove that label from the pod template
    - expression: >-
        ['berth/job', 'berth/attempt', 'berth/stopped', 'berth/original', 'berth/status'].all(key,
        object.metadata.?annotations[?key] ==
        (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?key]))
      message: >-
        only Berth may write the annotations berth/job, berth/attempt, berth/stopped, berth/original and berth/status;
        remove them from a copy of a Job
    - expression: oldObject != null || object.spec.suspend
      message: "a Job that names a queue must be created with spec.suspend: true; Berth resumes it in its turn"
    - expression: oldObject == null || object.spec.suspend || !oldObject.spec.suspend
      message: only Berth may resume a Job that names a queue
    - expression: >-
        oldObject == null || ['berth/queue', 'kueue.x-k8s.io/queue-name'].all(key,
        object.metadata.?labels[?key] == oldObject.metadata.?labels[?key])
      message: a Job cannot join, leave or change its queue; delete it and create it again
    - expression: >-
        oldObject == null || (object.spec.parallelism == oldObject.spec.parallelism
        && object.spec.?completions == oldObject.spec.?completions)
      message: only Berth may resize a Job that names a queue; delete it and create it again
    - expression: oldObject == null || object.spec.template == oldObject.spec.template
      message: only Berth may change the pod template of a Job that names a queue; delete it and create it again
    - expression: >-
        oldObject == null || object.spec.suspend || !oldObject.metadata.?annotations[?'berth/original'].hasValue()
        || object.spec.?activeDeadlineSeconds == oldObject.spec.?activeDeadlineSeconds
      message: only Berth may change the activeDeadlineSeconds of a Job that it has admitted
    - expression: oldObject != null || !has(object.spec.template.spec.nodeName)
      message: a Job that names a queue cannot set nodeName, since Berth chooses its nodes; use a nodeSelector
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth
spec:
  policyName: berth
  validationActions: [Deny]
