{{- $external := ternary dict (default dict .Values.externalNats.consumer) .Values.nats.enabled }}
{{- if .Values.forwarders }}
apiVersion: v1
kind: ServiceAccount
{{ include "tidemark.metadata" (list . "forward") }}
automountServiceAccountToken: false
{{- end }}
{{- range $name, $own := include "tidemark.forwarders" . | fromYaml }}
{{- if eq (empty $own.url) (empty $own.urlFrom) }}
{{- fail (printf "set exactly one of url and urlFrom for the forwarder %s" $own.name) }}
{{- end }}
{{- if not (hasKey $own "resources") }}
{{- $_ := set $own "resources" (fromYaml "{requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 256Mi}}") }}
{{- end }}
{{- $volumes := default list $own.extraVolumes }}
{{- $mounts := default list $own.extraVolumeMounts }}
{{- range $volume, $from := dict "ca" (dict "name" $.Values.trustedCASecret) "nats" (dict "name" $external.tlsSecret) "token" $own.tokenFrom "headers" $own.headersFrom }}
{{- if and $from $from.name }}
{{- $secret := dict "secretName" $from.name }}
{{- with $from.key }}
{{- $_ := set $secret "items" (list (dict "key" . "path" .)) }}
{{- end }}
{{- $volumes = append $volumes (dict "name" $volume "secret" $secret) }}
{{- $mounts = append $mounts (dict "name" $volume "mountPath" (print "/etc/tidemark/" $volume) "readOnly" true) }}
{{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "tidemark.metadata" (list $ $name) }}
spec:
  # Replicas take turns, so they keep the order.
  replicas: {{ dig "replicaCount" $.Values.replicaCount $own }}
  selector:
    matchLabels: {{- include "tidemark.selector" $name | nindent 6 }}
  template:
    {{- include "tidemark.pod" (list $ $name dict) | nindent 4 }}
      serviceAccountName: tidemark-forward
      automountServiceAccountToken: false
      containers:
        - name: forward
          {{- /* The console's image is the one that runs `tidemark`. */}}
          {{- include "tidemark.image" (list $ (ternary $.Values.console $own (empty $own.image)) "tidemark") | nindent 10 }}
          args:
            - forward
            - --name={{ $own.name }}
            - --listen=:8470
            - --log-format=json
            - --log-level={{ $.Values.logLevel }}
            {{- range $flag, $value := pick $own "since" "structured" "timeout" }}
            - {{ printf "--%s=%v" $flag $value | quote }}
            {{- end }}
            {{- range $own.skip }}
            - {{ print "--skip=" . | quote }}
            {{- end }}
            {{- with $own.tokenFrom }}
            - --token-file=/etc/tidemark/token/{{ .key }}
            {{- end }}
            {{- with $own.headersFrom }}
            - --headers-file=/etc/tidemark/headers/{{ .key }}
            {{- end }}
            {{- if $external.tlsSecret }}
            - --nats-cert=/etc/tidemark/nats/tls.crt
            - --nats-key=/etc/tidemark/nats/tls.key
            {{- end }}
            {{- range $own.events }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- with $own.urlFrom }}
            {{- include "tidemark.secretEnv" (list "TIDEMARK_TO" .name (quote .key)) | nindent 12 }}
            {{- else }}
            - name: TIDEMARK_TO
              value: {{ quote $own.url }}
            {{- end }}
            {{- if $.Values.nats.enabled }}
            {{- include "tidemark.secretEnv" (list "TIDEMARK_NATS_PASSWORD" "tidemark-consumer" "password") | nindent 12 }}
            - name: TIDEMARK_NATS_URL
              value: nats://consumer@tidemark-nats:4222
            {{- else }}
            {{- include "tidemark.externalURL" (list "TIDEMARK_NATS" "externalNats.consumer" $external) | nindent 12 }}
            {{- end }}
            {{- if $.Values.trustedCASecret }}
            - name: SSL_CERT_DIR
              value: /etc/ssl/certs:/etc/tidemark/ca
            {{- end }}
            {{- with include "tidemark.goMemoryLimit" $own }}
            - name: GOMEMLIMIT
              value: {{ quote . }}
            {{- end }}
            {{- with $own.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8470}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- include "tidemark.container" $own | nindent 10 }}
      {{- if $volumes }}
          volumeMounts: {{- toYaml $mounts | nindent 12 }}
      volumes: {{- toYaml $volumes | nindent 8 }}
      {{- end }}
{{- end }}
