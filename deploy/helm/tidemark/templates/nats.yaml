{{- if .Values.nats.enabled }}
{{- $config := include "tidemark.natsConfig" . }}
{{- $replicas := int .Values.nats.replicaCount }}
{{- $hasShell := contains "alpine" .Values.nats.image.tag }}
# It holds no password, but whoever could edit it could add a user, and warm requests are ConfigMaps.
apiVersion: v1
kind: Secret
{{ include "tidemark.metadata" (list . "nats") }}
data:
  nats.conf: {{ b64enc $config }}
---
apiVersion: v1
kind: Service
{{ include "tidemark.metadata" (list . "nats") }}
spec:
  selector: {{- include "tidemark.selector" "nats" | nindent 4 }}
  ports:
    - {name: client, port: 4222, targetPort: client, appProtocol: tcp}
---
apiVersion: v1
kind: Service
{{ include "tidemark.metadata" (list . "nats-routes") }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "tidemark.selector" "nats" | nindent 4 }}
  ports:
    - {name: cluster, port: 6222, targetPort: cluster, appProtocol: tcp}
---
apiVersion: apps/v1
kind: StatefulSet
{{ include "tidemark.metadata" (list . "nats") }}
spec:
  replicas: {{ $replicas }}
  serviceName: tidemark-nats-routes
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "tidemark.selector" "nats" | nindent 6 }}
  template:
    {{- include "tidemark.pod" (list . "nats" (dict "checksum/config" (sha256sum $config))) | nindent 4 }}
      automountServiceAccountToken: false
      containers:
        - name: nats
          image: "{{ .Values.nats.image.repository }}:{{ .Values.nats.image.tag }}"
          {{- if $hasShell }}
          command:
            - sh
            - -c
            - |
              {{- include "tidemark.natsScript" . | nindent 14 }}
            - nats
          {{- else }}
          {{- include "tidemark.requirePlainPasswords" . }}
          {{- end }}
          args: [--config, /etc/nats/nats.conf]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            {{- with include "tidemark.goMemoryLimit" .Values.nats }}
            - name: GOMEMLIMIT
              value: {{ quote . }}
            {{- end }}
            {{- range include "tidemark.natsUsers" . | splitList " " }}
            {{- include "tidemark.secretEnv" (list (include "tidemark.passwordVariable" .) "tidemark-credentials" (print "nats-" .)) | nindent 12 }}
            {{- end }}
            {{- include "tidemark.secretEnv" (list "PASSWORD_CONSUMER" "tidemark-consumer" "password") | nindent 12 }}
            {{- if and (gt $replicas 1) (not $hasShell) }}
            {{- range until $replicas }}
            - name: ROUTE_{{ . }}
              value: '"nats://route:$(PASSWORD_ROUTE)@tidemark-nats-{{ . }}.tidemark-nats-routes:6222"'
            {{- end }}
            {{- end }}
          ports:
            - {name: client, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # A rollout waits here until this server's streams have caught up.
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- include "tidemark.container" .Values.nats | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          secret: {secretName: tidemark-nats}
  {{- if not .Values.nats.persistence.enabled }}
        - name: data
          emptyDir: {}
  {{- else }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ .Values.nats.persistence.size | quote }}}
        {{- with .Values.nats.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- end }}
---
{{ include "tidemark.disruptionBudget" (list . "nats") }}
{{- end }}
