{{- if .Values.admissionPolicy.stampCreator }}
{{- if not .Values.admissionPolicy.enabled }}
{{- fail "admissionPolicy.stampCreator needs admissionPolicy.enabled, without which a tenant could name another user" }}
{{- end }}
{{- $version := include "tidemark.mutatingPolicyVersion" (list . "admissionPolicy.stampCreator") }}
{{- $routed := toJson (default list .Values.routing.namespaces) }}
# A workload is stamped in its template, from which its controller copies the stamp to each pod.
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicy
{{ include "tidemark.clusterMetadata" (list . "creator") }}
spec:
  failurePolicy: Fail
  # A webhook may set the scheduler after this policy has run.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}]}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers], operations: [CREATE, UPDATE]}
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, replicasets, statefulsets, daemonsets], operations: [CREATE, UPDATE]}
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE]}
  matchConditions:
    # A Deployment whose ReplicaSet came back with another template would make new ones without end.
    - name: not-a-workload-controller
      expression: >-
        request.userInfo.username != 'system:kube-controller-manager'
        && !request.userInfo.username.matches('^system:serviceaccount:kube-system:(cronjob|daemon-set|deployment|job|replicaset|replication|statefulset)-controller$')
    - name: not-another-schedulers-pod
      expression: request.resource.resource != 'pods' || dyn(object).spec.schedulerName == 'tidemark' || request.namespace in {{ $routed }}
  variables:
    # The pod or its template, after and before, unless it is another scheduler's.
    {{- range $when, $object := dict "new" "object" "old" "oldObject" }}
    - name: {{ $when }}Pods
      expression: >-
        [dyn({{ $object }})].filter(o, o != null && (request.resource.resource != 'replicationcontrollers' || has(o.spec.template)))
        .map(o, request.resource.resource == 'pods' ? o : request.resource.resource == 'cronjobs' ? o.spec.jobTemplate.spec.template : o.spec.template)
        .filter(p, p.spec.schedulerName == 'tidemark' || request.namespace in {{ $routed }})
    - name: {{ $when }}Stamp
      expression: "string(variables.{{ $when }}Pods[?0].?metadata.?annotations[?'tidemark.dev/creator'].orValue(''))"
    {{- end }}
    - name: trusted
      expression: authorizer.group('tidemark.dev').resource('accounts').check('assign').allowed()
    # An update keeps the stamp, and adds none that would restart pods. A tenant's move from another scheduler restarts them anyway.
    - name: stamp
      expression: >-
        size(variables.newPods) == 0 ? ''
        : variables.newStamp != '' && (variables.newStamp == variables.oldStamp || variables.trusted) ? variables.newStamp
        : variables.oldStamp != '' ? variables.oldStamp
        : request.operation == 'CREATE' || size(variables.oldPods) == 0 && !variables.trusted ? request.userInfo.username
        : variables.newStamp
    - name: path
      expression: >-
        (request.resource.resource == 'pods' ? '' : request.resource.resource == 'cronjobs' ? '/spec/jobTemplate/spec/template' : '/spec/template')
        + '/metadata/annotations'
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.stamp == variables.newStamp ? []
          : variables.newPods[0].?metadata.?annotations.hasValue()
          ? [JSONPatch{op: 'add', path: variables.path + '/tidemark.dev~1creator', value: variables.stamp}]
          : [JSONPatch{op: 'add', path: variables.path, value: {'tidemark.dev/creator': variables.stamp}}]
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicyBinding
{{ include "tidemark.clusterMetadata" (list . "creator") }}
spec:
  policyName: tidemark-creator
{{- end }}
