{{/* The public events that each service may publish. */}}
{{- define "tidemark.events" -}}
watcher: []
scheduler-core: [ask, gang, events]
headroom-accountant: [headroom, usage, budget, events]
autoscale-signaler: [ask.waiting, scaleup, pool, buffer, events]
idle-culler: [notebook, events]
{{- end }}

{{/* The variable that holds a NATS user's password. */}}
{{- define "tidemark.passwordVariable" -}}
PASSWORD_{{ . | upper | replace "-" "_" }}
{{- end }}

{{- define "tidemark.natsConfig" -}}
{{- $readState := list "$JS.API.STREAM.INFO.STATE" "$JS.API.STREAM.MSG.GET.STATE" "$JS.API.CONSUMER.CREATE.STATE.>" "$JS.API.CONSUMER.INFO.STATE.*" "$JS.API.CONSUMER.DELETE.STATE.*" "$JS.API.CONSUMER.MSG.NEXT.STATE.*" }}
{{- $readCapacity := list "$JS.API.STREAM.INFO.CAPACITY" "$JS.API.STREAM.MSG.GET.CAPACITY" "$JS.API.CONSUMER.*.CAPACITY" "$JS.API.CONSUMER.*.CAPACITY.>" "$JS.API.CONSUMER.MSG.NEXT.CAPACITY.*" }}
{{- $createCapacity := list "$JS.API.STREAM.INFO.CAPACITY" "$JS.API.STREAM.CREATE.CAPACITY" -}}
server_name: $POD_NAME
listen: ":4222"
http: ":8222"
jetstream {
  store_dir: "/data"
  {{- with div (include "tidemark.memoryLimit" .Values.nats) 2 }}
  # NATS would size this by the node's memory. It counts only messages, so half is left for indexes and clients.
  max_mem: {{ . }}
  {{- end }}
}
{{- if gt (int .Values.nats.replicaCount) 1 }}
cluster {
  name: tidemark
  listen: ":6222"
  no_advertise: true
  authorization {user: route, password: $PASSWORD_ROUTE}
  routes: [
    {{- range until (int .Values.nats.replicaCount) }}
    $ROUTE_{{ . }}
    {{- end }}
  ]
}
{{- end }}
accounts {
  TIDEMARK {
    jetstream: enabled
    exports: [{stream: "tidemark.capacity.>"}]
    users: [
      {{- range $name, $events := include "tidemark.events" . | fromYaml }}
      {user: {{ $name }}, password: ${{ include "tidemark.passwordVariable" $name }}, permissions: {
        subscribe: ["_INBOX.tidemark-{{ $name }}.>"]
        publish: [
          "tidemark.state.{{ $name }}.>"
          {{- range $events }}
          "tidemark.capacity.{{ . }}.>"
          {{- end }}
          {{- range concat $readState $createCapacity (list "$JS.API.STREAM.CREATE.STATE") }}
          {{ quote . }}
          {{- end }}
        ]
      }}
      {{- end }}
      {user: console, password: $PASSWORD_CONSOLE, permissions: {
        subscribe: ["_INBOX.tidemark-api.>"]
        publish: [
          {{- range concat $readState $readCapacity }}
          {{ quote . }}
          {{- end }}
        ]
      }}
    ]
  }
  # NATS delivers and replies to subjects that a user may not publish to. So consumers read a copy of
  # CAPACITY in CONSUMERS, which has no STATE, and connect to READERS, which has no stream at all.
  {{- $jetStream := list "$JS.API.>" "$JS.ACK.>" "$JS.FC.>" }}
  CONSUMERS {
    jetstream: {max_consumers: 256}
    imports: [{stream: {account: TIDEMARK, subject: "tidemark.capacity.>"}}]
    exports: [{service: "$JS.API.>", response_type: stream}, {service: "$JS.ACK.>"}, {service: "$JS.FC.>"}, {stream: ">"}]
    users: [
      {user: keeper, password: $PASSWORD_KEEPER, permissions: {
        subscribe: ["_INBOX.>"]
        publish: [{{ range $createCapacity }}{{ quote . }}, {{ end }}]
      }}
    ]
  }
  READERS {
    limits: {max_connections: 256}
    imports: [
      {stream: {account: TIDEMARK, subject: "tidemark.capacity.>"}}
      {stream: {account: CONSUMERS, subject: ">"}}
      {{- range $jetStream }}
      {service: {account: CONSUMERS, subject: {{ quote . }}}}
      {{- end }}
    ]
    users: [
      {user: consumer, password: $PASSWORD_CONSUMER, permissions: {
        publish: [
          "$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST"
          "$JS.API.STREAM.INFO.CAPACITY", "$JS.API.STREAM.MSG.GET.CAPACITY"
          "$JS.API.CONSUMER.>", "$JS.ACK.>", "$JS.FC.>"
        ]
      }}
    ]
  }
}
{{- end }}

{{/* The users whose passwords are in the Secret tidemark-credentials. */}}
{{- define "tidemark.natsUsers" -}}
{{ concat (include "tidemark.clients" . | fromYaml | keys | sortAlpha) (list "keeper" "route") | join " " }}
{{- end }}

{{/* NATS reads a variable's value as configuration, so this turns each password into a quoted string. */}}
{{- define "tidemark.natsScript" -}}
{{ include "tidemark.spell" . }}
{{- if gt (int .Values.nats.replicaCount) 1 }}
route=$(spell % "$PASSWORD_ROUTE")
{{- range until (int .Values.nats.replicaCount) }}
export ROUTE_{{ . }}="'nats://route:$route@tidemark-nats-{{ . }}.tidemark-nats-routes:6222'"
{{- end }}
{{- end }}
{{- range append (include "tidemark.natsUsers" . | splitList " ") "consumer" }}
{{- $variable := include "tidemark.passwordVariable" . }}
{{ $variable }}=\"$(spell '\\x' "${{ $variable }}")\" || { echo "the password of {{ . }} is empty"; exit 1; }
{{- end }}
exec nats-server "$@"
{{- end }}

{{/* Without a shell nothing can quote a password, and NATS would print one that it cannot read. */}}
{{- define "tidemark.requirePlainPasswords" -}}
{{- range $name := list "tidemark-credentials" "tidemark-consumer" }}
{{- range $key, $value := omit (default dict (lookup "v1" "Secret" $.Release.Namespace $name).data) "redis" }}
{{- if not (regexMatch `^[A-Za-z][\w.-]*$` (b64dec $value)) }}
{{- fail (printf "%s of the Secret %s needs quoting, which takes a shell: set nats.image.tag to an -alpine one" $key $name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
