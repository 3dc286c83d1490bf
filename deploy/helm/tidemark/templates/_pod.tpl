{{/* Names do not follow the release's: a cluster has one scheduler called tidemark. */}}

{{/* Each service, and its key in the values. */}}
{{- define "tidemark.services" -}}
watcher: watcher
scheduler-core: schedulerCore
headroom-accountant: headroomAccountant
autoscale-signaler: autoscaleSignaler
idle-culler: idleCuller
{{- end }}

{{/* What connects to NATS and Redis: the services and the console. */}}
{{- define "tidemark.clients" -}}
{{ include "tidemark.services" . }}
console: console
{{- end }}

{{/* Each forwarder's values, by its component. */}}
{{- define "tidemark.forwarders" -}}
{{- $all := dict }}
{{- range .Values.forwarders }}
{{- if hasKey $all (print "forward-" .name) }}
{{- fail (printf "forwarders has the name %s twice" .name) }}
{{- end }}
{{- $_ := set $all (print "forward-" .name) . }}
{{- end }}
{{- toYaml $all }}
{{- end }}

{{/* Takes a component. */}}
{{- define "tidemark.selector" -}}
app.kubernetes.io/name: tidemark
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes the root. */}}
{{- define "tidemark.labels" -}}
app.kubernetes.io/name: tidemark
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Of an object in the namespace. Takes the root and what follows "tidemark-" in the name. */}}
{{- define "tidemark.metadata" -}}
{{ include "tidemark.clusterMetadata" . }}
  namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{- define "tidemark.clusterMetadata" -}}
metadata:
  name: tidemark-{{ last . }}
  labels:
    {{- include "tidemark.labels" (first .) | nindent 4 }}
    app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* A pod template up to its containers. Takes the root, the component and further annotations. */}}
{{- define "tidemark.pod" -}}
{{- $values := (first .).Values }}
{{- $component := index . 1 }}
{{- $forwarder := get (include "tidemark.forwarders" (first .) | fromYaml) $component -}}
metadata:
  labels:
    {{- include "tidemark.selector" $component | nindent 4 }}
    app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
    {{- if or $forwarder (hasKey (include "tidemark.clients" . | fromYaml) $component) }}
    tidemark.dev/metrics: "true"
    {{- end }}
    {{- with get (include "tidemark.clients" . | fromYaml) $component }}
    {{- with (get $values .).podLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    {{- end }}
    {{- with and $forwarder $forwarder.podLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with merge (last .) $values.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  # Tidemark cannot place what it needs in order to run.
  schedulerName: default-scheduler
  {{- if not (has $component (list "validate" "test")) }}
  priorityClassName: {{ default "tidemark-services" $values.priorityClassName | quote }}
  {{- end }}
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
    {{- range $key, $value := omit (default dict $values.podSecurityContext) "runAsNonRoot" "seccompProfile" }}
    {{- if not (kindIs "invalid" $value) }}
    {{ $key }}: {{ toJson $value }}
    {{- end }}
    {{- end }}
  topologySpreadConstraints:
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "tidemark.selector" $component | nindent 10 }}
    {{- end }}
  {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
  {{- with get $values $key }}
  {{ $key }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
{{- end }}

{{/* Annotations for a pod that must end, which a mesh's sidecar would prevent. */}}
{{- define "tidemark.noSidecar" -}}
sidecar.istio.io/inject: "false"
linkerd.io/inject: disabled
{{- end }}

{{/* Takes the root. */}}
{{- define "tidemark.imageName" -}}
{{ .Values.image.repository }}:{{ default .Chart.AppVersion .Values.image.tag }}
{{- end }}

{{/* A container's image and command. Takes the root, its part of the values and its binary. */}}
{{- define "tidemark.image" -}}
{{- $root := first . }}
{{- with (index . 1).image -}}
image: {{ quote . }}
{{- else -}}
image: {{ include "tidemark.imageName" $root | quote }}
command: [/usr/local/bin/{{ last . }}]
{{- end }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
{{- end }}

{{/* A shell function that spells every byte of its second argument in hex, after its first. It fails for an empty one. */}}
{{- define "tidemark.spell" -}}
spell() { printf %s "$2" | od -An -v -tx1 | tr -d ' \n' | sed "s/../$1&/g" | grep .; }
{{- end }}

{{/* What every container has. Takes its part of the values. */}}
{{- define "tidemark.container" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{- toYaml .resources | nindent 2 }}
{{- end }}

{{/* A container's memory limit in bytes, or 0. Takes its part of the values. */}}
{{- define "tidemark.memoryLimit" -}}
{{- $quantity := toString ((.resources).limits).memory }}
{{- $suffix := regexFind "[kKMGT]i?$" $quantity }}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- mulf (trimSuffix $suffix $quantity) (get $units $suffix) | int64 }}
{{- end }}

{{/*
Four fifths of a container's memory limit in bytes, which leaves room for what Go does not count.
Takes its part of the values. It is empty if there is no limit, or if extraEnv has a GOMEMLIMIT.
*/}}
{{- define "tidemark.goMemoryLimit" -}}
{{- $bytes := mulf (include "tidemark.memoryLimit" .) 0.8 | int64 }}
{{- range .extraEnv }}
{{- if eq .name "GOMEMLIMIT" }}{{ $bytes = 0 }}{{ end }}
{{- end }}
{{- if $bytes }}{{ $bytes }}{{ end }}
{{- end }}

{{/* An entry of env. Takes the variable, the Secret and the key. */}}
{{- define "tidemark.secretEnv" -}}
- name: {{ first . }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ last . }}}
{{- end }}

{{/* Entries of env. Takes the start of the variables' names, and the name and the content of externalNats or externalRedis. */}}
{{- define "tidemark.externalURL" -}}
{{- $external := last . }}
{{- if eq (empty $external.url) (empty $external.existingSecret) }}
{{- fail (printf "set exactly one of %[1]s.url and %[1]s.existingSecret" (index . 1)) }}
{{- else if $external.url -}}
- name: {{ first . }}_URL
  value: {{ $external.url | quote }}
{{- else -}}
{{ include "tidemark.secretEnv" (list (print (first .) "_URL") $external.existingSecret "url") }}
- name: {{ first . }}_PASSWORD
  valueFrom:
    secretKeyRef: {name: {{ $external.existingSecret | quote }}, key: password, optional: true}
{{- end }}
{{- end }}

{{/* Takes the root and the component. */}}
{{- define "tidemark.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "tidemark.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tidemark.selector" (last .) | nindent 6 }}
{{- end }}
