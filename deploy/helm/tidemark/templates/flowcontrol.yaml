{{- /* An upgrade with --reuse-values may have no flowControl. */}}
{{- $flowControl := default (dict "enabled" true "shares" 60) .Values.flowControl }}
{{- if $flowControl.enabled }}
{{- $services := include "tidemark.services" . | fromYaml | keys | sortAlpha }}
{{- $all := list "*" }}
# The services set no rate of their own, so this is the most of the API server that their writes can take.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
{{ include "tidemark.clusterMetadata" (list . "writes") }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: {{ $flowControl.shares }}
    # Lent seats take up to ten seconds to come back, and binds that hang in a webhook would fill the rest.
    lendablePercent: 0
    borrowingLimitPercent: 0
    limitResponse:
      type: Queue
      queuing: {queues: 64, handSize: 6, queueLengthLimit: 50}
{{- /* The lowest precedence that matches wins. All are below 900, which takes the accounts of kube-system. */}}
{{- range list
  (dict "name" "leases" "precedence" 810 "level" "leader-election" "services" $services "groups" (list "coordination.k8s.io") "resources" (list "leases"))
  (dict "name" "watcher" "precedence" 820 "level" "workload-high" "services" (list "watcher") "groups" $all "resources" $all)
  (dict "name" "writes" "precedence" 830 "level" "tidemark-writes" "services" (without $services "watcher") "groups" $all "resources" $all)
}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
{{ include "tidemark.clusterMetadata" (list $ .name) }}
spec:
  matchingPrecedence: {{ .precedence }}
  priorityLevelConfiguration: {name: {{ .level }}}
  distinguisherMethod: {type: {{ ternary "ByNamespace" "ByUser" (eq .name "writes") }}}
  rules:
    - subjects:
        {{- range .services }}
        - {kind: ServiceAccount, serviceAccount: {name: tidemark-{{ . }}, namespace: {{ $.Release.Namespace | quote }}}}
        {{- end }}
      resourceRules:
        - {verbs: ["*"], apiGroups: {{ toJson .groups }}, resources: {{ toJson .resources }}, namespaces: ["*"], clusterScope: true}
{{- end }}
{{- end }}
