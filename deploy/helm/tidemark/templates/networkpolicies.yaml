{{/* Selects the pods of the components that are the keys of a dict. */}}
{{- define "tidemark.podsOf" -}}
podSelector:
  matchLabels: {app.kubernetes.io/name: tidemark}
  matchExpressions:
    - {key: app.kubernetes.io/component, operator: In, values: {{ keys . | sortAlpha | toJson }}}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
{{- $services := include "tidemark.podsOf" (include "tidemark.services" . | fromYaml) }}
{{- $clients := include "tidemark.podsOf" (include "tidemark.clients" . | fromYaml) }}
{{- $forwarders := include "tidemark.forwarders" . | fromYaml }}
{{- $nats := include "tidemark.podsOf" (dict "nats" true) }}
# Their egress is open, since the chart cannot know where the API server, the hubs and the receivers of events are.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "tidemark.metadata" (list . "services") }}
spec:
  {{- include "tidemark.podsOf" (merge (include "tidemark.services" . | fromYaml) $forwarders) | nindent 2 }}
  policyTypes: [Ingress]
  {{- with .Values.networkPolicy.metricsFrom }}
  ingress:
    - ports: [{port: 8470}]
      from: {{- toYaml . | nindent 8 }}
  {{- end }}
---
# No selector matches the API server, whose proxy the command line uses. The token guards this port,
# but for /healthz, /readyz and /metrics, which name nobody.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "tidemark.metadata" (list . "console") }}
spec:
  {{- include "tidemark.podsOf" (dict "console" true) | nindent 2 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8470}]
---
# A placeholder starts the images that it pulls, which are other people's.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "tidemark.metadata" (list . "placeholders") }}
spec:
  podSelector:
    matchExpressions: [{key: tidemark.dev/buffer, operator: Exists}]
  policyTypes: [Ingress, Egress]
{{- if .Values.nats.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "tidemark.metadata" (list . "nats") }}
spec:
  {{- $nats | nindent 2 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 4222}]
      from: {{- prepend (default list .Values.networkPolicy.consumersFrom) (include "tidemark.podsOf" (merge (include "tidemark.clients" . | fromYaml) $forwarders) | fromYaml) | toYaml | nindent 8 }}
    - ports: [{port: 6222}]
      from: {{- list (fromYaml $nats) | toYaml | nindent 8 }}
{{- end }}
{{- if .Values.redis.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "tidemark.metadata" (list . "redis") }}
spec:
  {{- include "tidemark.podsOf" (dict "redis" true) | nindent 2 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 6379}]
      from: {{- list (fromYaml $clients) | toYaml | nindent 8 }}
{{- end }}
{{- if .Values.jaeger.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "tidemark.metadata" (list . "jaeger") }}
spec:
  {{- include "tidemark.podsOf" (dict "jaeger" true) | nindent 2 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 4318}]
      from: {{- list (fromYaml $services) | toYaml | nindent 8 }}
{{- end }}
{{- end }}
