{{- define "tidemark.jaegerConfig" -}}
service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines: {traces: {receivers: [otlp], exporters: [jaeger_storage_exporter]}}
  telemetry: {metrics: {level: none}}
extensions:
  jaeger_storage: {backends: {traces: {memory: {max_traces: 50000}}}}
  jaeger_query: {storage: {traces: traces}, http: {endpoint: ":16686"}, grpc: {endpoint: "127.0.0.1:16685"}}
receivers:
  otlp: {protocols: {http: {endpoint: ":4318"}}}
exporters:
  jaeger_storage_exporter: {trace_storage: traces}
{{- end }}
{{- if .Values.jaeger.enabled }}
{{- $config := include "tidemark.jaegerConfig" . }}
apiVersion: v1
kind: ConfigMap
{{ include "tidemark.metadata" (list . "jaeger") }}
data:
  config.yaml: |
    {{- $config | nindent 4 }}
---
apiVersion: v1
kind: Service
{{ include "tidemark.metadata" (list . "jaeger") }}
spec:
  selector: {{- include "tidemark.selector" "jaeger" | nindent 4 }}
  ports:
    - {name: otlp, port: 4318, targetPort: otlp}
    - {name: ui, port: 16686, targetPort: ui}
---
apiVersion: apps/v1
kind: Deployment
{{ include "tidemark.metadata" (list . "jaeger") }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "tidemark.selector" "jaeger" | nindent 6 }}
  template:
    {{- include "tidemark.pod" (list . "jaeger" (dict "checksum/config" (sha256sum $config))) | nindent 4 }}
      automountServiceAccountToken: false
      containers:
        - name: jaeger
          image: "{{ .Values.jaeger.image.repository }}:{{ .Values.jaeger.image.tag }}"
          {{- if hasPrefix "1." .Values.jaeger.image.tag }}
          args: ["--collector.otlp.http.host-port=:4318", --memory.max-traces=50000]
          {{- else }}
          args: [--config=/etc/jaeger/config.yaml]
          {{- end }}
          ports:
            - {name: otlp, containerPort: 4318}
            - {name: ui, containerPort: 16686}
          readinessProbe:
            httpGet: {path: /, port: ui}
          {{- include "tidemark.container" .Values.jaeger | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/jaeger, readOnly: true}
      volumes:
        - name: config
          configMap: {name: tidemark-jaeger}
{{- end }}
