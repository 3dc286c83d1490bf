{{- with .Values.routing.namespaces }}
{{- if or (has $.Release.Namespace .) (has "kube-system" .) }}
{{- fail "routing.namespaces may hold neither Tidemark's own namespace nor kube-system: Tidemark cannot place what it needs in order to run" }}
{{- end }}
{{- $version := include "tidemark.mutatingPolicyVersion" (list $ "routing.namespaces") }}
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicy
{{ include "tidemark.clusterMetadata" (list $ "routing") }}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    - name: names-no-scheduler
      expression: object.spec.schedulerName == 'default-scheduler'
    - name: is-not-tied-to-a-node
      expression: "!has(object.spec.nodeName) && object.metadata.?ownerReferences.orValue([]).all(o, o.kind != 'DaemonSet')"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: "[JSONPatch{op: 'add', path: '/spec/schedulerName', value: 'tidemark'}]"
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicyBinding
{{ include "tidemark.clusterMetadata" (list $ "routing") }}
spec:
  policyName: tidemark-routing
{{- end }}
