{{- range $name, $key := include "tidemark.clients" . | fromYaml }}
{{- $own := get $.Values $key }}
{{- $console := eq $name "console" }}
{{- $clientCertificate := and (not $.Values.nats.enabled) $.Values.externalNats.tlsSecret }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "tidemark.metadata" (list $ $name) }}
spec:
  replicas: {{ $.Values.replicaCount }}
  # A new replica is ready while it stands by, and takes over when the old one stops.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "tidemark.selector" $name | nindent 6 }}
  template:
    {{- include "tidemark.pod" (list $ $name dict) | nindent 4 }}
      serviceAccountName: tidemark-{{ $name }}
      automountServiceAccountToken: {{ not $console }}
      containers:
        - name: {{ $name }}
          {{- include "tidemark.image" (list $ $own (ternary "tidemark" $name $console)) | nindent 10 }}
          args:
            {{- if $console }}
            - console
            {{- else }}
            - --namespace={{ $.Release.Namespace }}
            - --nats-replicas={{ ternary $.Values.nats.replicaCount $.Values.externalNats.streamReplicas $.Values.nats.enabled }}
            {{- with $.Values.tracing.otlpEndpoint | default (ternary "http://tidemark-jaeger:4318" "" $.Values.jaeger.enabled) }}
            - {{ printf "--otlp-endpoint=%s" . | quote }}
            {{- end }}
            {{- end }}
            - --listen=:8470
            - --log-format=json
            - --log-level={{ $.Values.logLevel }}
            {{- if $clientCertificate }}
            - --nats-cert=/etc/tidemark/nats/tls.crt
            - --nats-key=/etc/tidemark/nats/tls.key
            {{- end }}
          env:
            {{- if $.Values.nats.enabled }}
            {{- include "tidemark.secretEnv" (list "TIDEMARK_NATS_PASSWORD" "tidemark-credentials" (print "nats-" $name)) | nindent 12 }}
            - name: TIDEMARK_NATS_URL
              value: nats://{{ $name }}@tidemark-nats:4222
            {{- if not $console }}
            {{- include "tidemark.secretEnv" (list "TIDEMARK_NATS_COPY_PASSWORD" "tidemark-credentials" "nats-keeper") | nindent 12 }}
            - name: TIDEMARK_NATS_COPY_URL
              value: nats://keeper@tidemark-nats:4222
            {{- end }}
            {{- else }}
            {{- include "tidemark.externalURL" (list "TIDEMARK_NATS" "externalNats" $.Values.externalNats) | nindent 12 }}
            {{- end }}
            {{- if $.Values.redis.enabled }}
            {{- include "tidemark.secretEnv" (list "TIDEMARK_REDIS_PASSWORD" "tidemark-credentials" "redis") | nindent 12 }}
            - name: TIDEMARK_REDIS_URL
              value: redis://tidemark-redis:6379
            {{- else }}
            {{- include "tidemark.externalURL" (list "TIDEMARK_REDIS" "externalRedis" $.Values.externalRedis) | nindent 12 }}
            {{- end }}
            {{- if $console }}
            {{- include "tidemark.secretEnv" (list "TIDEMARK_API_TOKEN" "tidemark-console" "token") | nindent 12 }}
            {{- end }}
            {{- if and (eq $name "autoscale-signaler") $.Values.imagePullSecrets }}
            - name: TIDEMARK_PLACEHOLDER_PULL_SECRETS
              value: "{{ range $i, $secret := $.Values.imagePullSecrets }}{{ if $i }},{{ end }}{{ $secret.name }}{{ end }}"
            {{- end }}
            {{- if and (eq $name "autoscale-signaler") (or $.Values.placeholderInitImage (not $own.image)) }}
            - name: TIDEMARK_PLACEHOLDER_INIT_IMAGE
              value: {{ default (include "tidemark.imageName" $) $.Values.placeholderInitImage | quote }}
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
      {{- $volumes := default list $own.extraVolumes }}
      {{- $mounts := default list $own.extraVolumeMounts }}
      {{- range $volume, $secret := dict "ca" $.Values.trustedCASecret "nats" $clientCertificate }}
      {{- if $secret }}
      {{- $volumes = append $volumes (dict "name" $volume "secret" (dict "secretName" $secret)) }}
      {{- $mounts = append $mounts (dict "name" $volume "mountPath" (print "/etc/tidemark/" $volume) "readOnly" true) }}
      {{- end }}
      {{- end }}
      {{- if $volumes }}
          volumeMounts: {{- toYaml $mounts | nindent 12 }}
      volumes: {{- toYaml $volumes | nindent 8 }}
      {{- end }}
---
{{ include "tidemark.disruptionBudget" (list $ $name) }}
{{- end }}
---
# The command line finds the API by this name and port.
apiVersion: v1
kind: Service
{{ include "tidemark.metadata" (list . "console") }}
spec:
  selector: {{- include "tidemark.selector" "console" | nindent 4 }}
  ports:
    - {name: http, port: 8470, targetPort: http}
