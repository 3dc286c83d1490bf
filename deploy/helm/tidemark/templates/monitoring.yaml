apiVersion: v1
kind: Service
{{ include "tidemark.metadata" (list . "metrics") }}
spec:
  clusterIP: None
  # A service that is not ready is the one to look at.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: tidemark
    tidemark.dev/metrics: "true"
  ports:
    - {name: http, port: 8470, targetPort: http}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: tidemark
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) .Values.serviceMonitor.labels (include "tidemark.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "tidemark.selector" "metrics" | nindent 6 }}
  endpoints:
    - port: http
      honorLabels: true
      # The metrics have a label "service" of their own, and OpenShift overrides honorLabels.
      relabelings: [{action: labeldrop, regex: service}]
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: tidemark
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) .Values.prometheusRule.labels (include "tidemark.labels" . | fromYaml) | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
