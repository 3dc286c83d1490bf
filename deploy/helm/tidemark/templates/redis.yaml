{{- define "tidemark.redisConfig" -}}
bind * -::*
port 6379
# No decision rests on what is here, so nothing is saved, and a full server forgets.
save ""
maxmemory 384mb
maxmemory-policy allkeys-lru
{{- end }}
{{- if .Values.redis.enabled }}
{{- $config := include "tidemark.redisConfig" . }}
apiVersion: v1
kind: ConfigMap
{{ include "tidemark.metadata" (list . "redis") }}
data:
  redis.conf: |
    {{- $config | nindent 4 }}
---
apiVersion: v1
kind: Service
{{ include "tidemark.metadata" (list . "redis") }}
spec:
  selector: {{- include "tidemark.selector" "redis" | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis, appProtocol: tcp}
---
apiVersion: apps/v1
kind: Deployment
{{ include "tidemark.metadata" (list . "redis") }}
spec:
  replicas: 1
  # Two at once would each hold a part of the asks.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "tidemark.selector" "redis" | nindent 6 }}
  template:
    {{- include "tidemark.pod" (list . "redis" (dict "checksum/config" (sha256sum $config))) | nindent 4 }}
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: "{{ .Values.redis.image.repository }}:{{ .Values.redis.image.tag }}"
          # The password comes on standard input, since arguments are public on the node.
          command:
            - sh
            - -c
            - |
              {{ include "tidemark.spell" . }}
              password=$(spell '\\x' "$REDIS_PASSWORD") || { echo "the password is empty"; exit 1; }
              exec redis-server /etc/redis/redis.conf - <<END
              requirepass "$password"
              END
          env:
            {{- include "tidemark.secretEnv" (list "REDIS_PASSWORD" "tidemark-credentials" "redis") | nindent 12 }}
          ports:
            - {name: redis, containerPort: 6379}
          livenessProbe:
            tcpSocket: {port: redis}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 5
          {{- include "tidemark.container" .Values.redis | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/redis, readOnly: true}
            # Some shells keep a here-document in a file.
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: tidemark-redis}
        - name: scratch
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
{{- end }}
