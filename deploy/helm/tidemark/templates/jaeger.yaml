{{- if .Values.jaeger.enabled }}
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
    {{- include "tidemark.pod" (list . "jaeger" dict) | nindent 4 }}
      automountServiceAccountToken: false
      containers:
        - name: jaeger
          image: "{{ .Values.jaeger.image.repository }}:{{ .Values.jaeger.image.tag }}"
          args: ["--collector.otlp.http.host-port=:4318", --memory.max-traces=50000]
          ports:
            - {name: otlp, containerPort: 4318}
            - {name: ui, containerPort: 16686}
            - {name: admin, containerPort: 14269}
          readinessProbe:
            httpGet: {path: /, port: admin}
          {{- include "tidemark.container" .Values.jaeger | nindent 10 }}
{{- end }}
