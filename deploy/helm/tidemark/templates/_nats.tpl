{{/* The public events that each service may publish. */}}
{{- define "tidemark.events" -}}
watcher: []
scheduler-core: [ask]
headroom-accountant: [headroom, usage]
autoscale-signaler: [scaleup, pool, buffer]
idle-culler: [notebook]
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
jetstream {store_dir: "/data"}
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
  # Consumers read a copy of CAPACITY in an account of their own. Permissions alone would not keep
  # them off STATE: NATS delivers and replies to subjects that a user may not publish to.
  CONSUMERS {
    jetstream: {max_consumers: 256}
    limits: {max_connections: 256}
    imports: [{stream: {account: TIDEMARK, subject: "tidemark.capacity.>"}}]
    users: [
      {user: keeper, password: $PASSWORD_KEEPER, permissions: {
        subscribe: ["_INBOX.>"]
        publish: [{{ range $createCapacity }}{{ quote . }}, {{ end }}]
      }}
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
