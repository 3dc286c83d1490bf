{{- range $name, $rules := include "tidemark.rules" . | fromYaml }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "tidemark.metadata" (list $ $name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "tidemark.metadata" (list $ $name) }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [tidemark-{{ $name }}], verbs: [get, update]}
  {{- with $rules.home }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "tidemark.metadata" (list $ $name) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tidemark-{{ $name }}}
subjects:
  - {kind: ServiceAccount, name: tidemark-{{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- with $rules.cluster }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "tidemark.clusterMetadata" (list $ $name) }}
rules: {{- toYaml . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "tidemark.clusterMetadata" (list $ $name) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tidemark-{{ $name }}}
subjects:
  - {kind: ServiceAccount, name: tidemark-{{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "tidemark.metadata" (list . "console") }}
automountServiceAccountToken: false
---
# For people who may read the API with the command line. The chart binds it to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "tidemark.metadata" (list . "viewer") }}
rules:
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["tidemark-console:http"], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [tidemark-console], verbs: [get]}
---
# These two are for people who may run `tidemark warm` with WarmRequest objects. The chart binds them to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "tidemark.clusterMetadata" (list . "warm") }}
rules:
  - {apiGroups: [tidemark.dev], resources: [warmrequests], verbs: [get, list, watch, create, update, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "tidemark.metadata" (list . "warm") }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [tidemark-config, tidemark-last-good-config, tidemark-last-good-queues], verbs: [get]}
