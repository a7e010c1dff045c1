# As gate.yaml, for the other kinds that can be suspended. A kind whose CRD is absent does no harm here.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-kinds
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], apiVersions: ["*"], operations: [CREATE, UPDATE]}
      - {apiGroups: [kubeflow.org], resources: [pytorchjobs], apiVersions: ["*"], operations: [CREATE, UPDATE]}
      - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], apiVersions: ["*"], operations: [CREATE, UPDATE]}
      - {apiGroups: [ray.io], resources: [rayjobs], apiVersions: ["*"], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: not-berth
      expression: "!(request.userInfo.username in ['system:serviceaccount:berth-system:berth', 'berth'])"
    - name: names-a-queue
      expression: >-
        ['berth/queue', 'kueue.x-k8s.io/queue-name'].exists(key, object.metadata.?labels[?key].hasValue()
        || (oldObject != null && oldObject.metadata.?labels[?key].hasValue()))
    - name: not-made-by-the-controller-of-a-trainjob
      expression: >-
        !(object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'TrainJob')
        && authorizer.group('trainer.kubeflow.org').resource('trainjobs').subresource('status')
        .namespace(request.namespace).check('update').allowed())
  variables:
    # Kubeflow's first kinds have the flag in runPolicy.
    - name: flag
      expression: "request.resource.group == 'kubeflow.org' ? 'runPolicy' : 'suspend'"
    - name: suspended
      expression: >-
        [object, oldObject == null ? object : oldObject].map(each,
        (variables.flag == 'suspend' ? each.?spec.?suspend : each.?spec.?runPolicy.?suspend).orValue(false))
  validations:
    - expression: >-
        ['berth/job', 'berth/attempt', 'berth/stopped', 'berth/original', 'berth/status'].all(key,
        object.metadata.?annotations[?key] ==
        (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?key]))
      message: >-
        only Berth may write the annotations berth/job, berth/attempt, berth/stopped, berth/original and berth/status;
        remove them from a copy of a job
    - expression: oldObject != null || variables.suspended[0]
      message: "a job that names a queue must be created with suspend: true; Berth resumes it in its turn"
    - expression: variables.suspended[0] || !variables.suspended[1]
      message: only Berth may resume a job that names a queue
    - expression: >-
        oldObject == null || ['berth/queue', 'kueue.x-k8s.io/queue-name'].all(key,
        object.metadata.?labels[?key] == oldObject.metadata.?labels[?key])
      message: a job cannot join, leave or change its queue; delete it and create it again
    # Its controller, known by its right to the status, may write it back with defaults filled in.
    - expression: >-
        oldObject == null || [object.spec, oldObject.spec].all(spec, spec.all(key,
        key == variables.flag || object.spec[?key] == oldObject.spec[?key]))
        || authorizer.group(request.resource.group).resource(request.resource.resource).subresource('status')
        .namespace(request.namespace).check('update').allowed()
      message: only Berth may change the spec of a job that names a queue; delete it and create it again
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-kinds
spec:
  policyName: berth-kinds
  validationActions: [Deny]
