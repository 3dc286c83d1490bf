{{- with .Values.routing.namespaces }}
{{- if or (has $.Release.Namespace .) (has "kube-system" .) }}
{{- fail "routing.namespaces may hold neither Tidemark's own namespace nor kube-system: Tidemark cannot place what it needs in order to run" }}
{{- end }}
{{- $served := $.Capabilities.APIVersions }}
{{- $version := "v1beta1" }}
{{- /* Without a cluster, Helm knows a version of Kubernetes but no kind at all. */}}
{{- if or ($served.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy") (semverCompare ">=1.36.0-0" $.Capabilities.KubeVersion.Version) }}
{{- $version = "v1" }}
{{- else if and ($served.Has "apps/v1/Deployment") (not ($served.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy")) }}
{{- fail "routing.namespaces needs MutatingAdmissionPolicy, which this cluster does not serve. It is on from Kubernetes 1.36. On 1.34 and 1.35, give the API server --feature-gates=MutatingAdmissionPolicy=true and --runtime-config=admissionregistration.k8s.io/v1beta1=true" }}
{{- end }}
apiVersion: admissionregistration.k8s.io/{{ $version }}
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
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
{{ include "tidemark.clusterMetadata" (list $ "routing") }}
spec:
  policyName: tidemark-routing
{{- end }}
