# For whoever may run `tidemark promote`. The chart binds it to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "tidemark.clusterMetadata" (list . "promoter") }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  # No such resource exists. The policy tidemark-accounts asks who holds this permission in the whole cluster.
  - {apiGroups: [tidemark.dev], resources: [asks], verbs: [promote]}
