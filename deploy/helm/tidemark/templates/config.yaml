apiVersion: v1
kind: ConfigMap
{{ include "tidemark.metadata" (list . "config") }}
{{- $files := dict }}
{{- range $file, $content := dict "queues.yaml" .Values.config.queues "tidemark.yaml" .Values.config.settings }}
{{- if $content }}
{{- $_ := set $files $file (ternary $content (toYaml $content) (kindIs "string" $content)) }}
{{- end }}
{{- end }}
data: {{- toYaml $files | nindent 2 }}
