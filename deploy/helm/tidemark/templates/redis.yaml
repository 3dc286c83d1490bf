{{/* The name of the claim that Redis stores in, or nothing. An upgrade with --reuse-values has no redis.persistence. */}}
{{- define "tidemark.redisClaim" -}}
{{- if and .Values.redis.enabled (dig "persistence" "enabled" true .Values.redis) }}
{{- dig "persistence" "existingClaim" "" .Values.redis | default "tidemark-redis" }}
{{- end }}
{{- end }}

{{/* Not empty if the chart's claim names no class, has no volume yet, and the cluster has no default class. */}}
{{- define "tidemark.redisLacksStorage" -}}
{{- $persistence := default dict .Values.redis.persistence }}
{{- if and (include "tidemark.redisClaim" .) (not $persistence.existingClaim) (not $persistence.storageClass) }}
{{- $classes := lookup "storage.k8s.io/v1" "StorageClass" "" "" }}
{{- /* Where Helm does not ask the cluster, there is no list at all. */}}
{{- $lacks := and (hasKey $classes "items") (not (dig "spec" "volumeName" "" (lookup "v1" "PersistentVolumeClaim" .Release.Namespace "tidemark-redis"))) }}
{{- range $classes.items }}
{{- range $key, $value := .metadata.annotations }}
{{- if and (hasSuffix "kubernetes.io/is-default-class" $key) (eq $value "true") }}{{ $lacks = false }}{{ end }}
{{- end }}
{{- end }}
{{- if $lacks }}true{{ end }}
{{- end }}
{{- end }}

{{- define "tidemark.redisConfig" -}}
bind * -::*
port 6379
save ""
{{- if include "tidemark.redisClaim" . }}
dir /data
appendonly yes
appendfsync everysec
{{- end }}
{{- with div (include "tidemark.memoryLimit" .Values.redis) 2 }}
# The other half is for fragmentation, and for the process that rewrites the log.
maxmemory {{ . }}
{{- end }}
# The ledger's keys do not expire, so they are never evicted.
maxmemory-policy volatile-ttl
{{- end }}
{{- if .Values.redis.enabled }}
{{- $config := include "tidemark.redisConfig" . }}
{{- $claim := include "tidemark.redisClaim" . }}
{{- $persistence := default dict .Values.redis.persistence }}
{{- if and $claim (not $persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "tidemark.metadata" (list . "redis") }}
  # The ledger cannot be rebuilt, so neither an uninstall nor a rollback deletes it.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ default "5Gi" $persistence.size | quote }}}
  {{- with $persistence.storageClass }}
  storageClassName: {{ ternary "" . (eq . "-") | quote }}
  {{- end }}
---
{{- end }}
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
  # Two at once would write the same files.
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
            {{- if $claim }}
            - {name: data, mountPath: /data}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: tidemark-redis}
        - name: scratch
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        {{- with $claim }}
        - name: data
          persistentVolumeClaim: {claimName: {{ quote . }}}
        {{- end }}
{{- end }}
