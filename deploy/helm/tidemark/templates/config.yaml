{{- define "tidemark.handMadeConfig" -}}
The ConfigMap tidemark-config exists, and Helm did not make it. The chart writes it from its values, so move your files there:

  1. Save each file that it has:
       kubectl -n {{ . }} get configmap tidemark-config -o 'jsonpath={.data.queues\.yaml}' > queues.yaml
       kubectl -n {{ . }} get configmap tidemark-config -o 'jsonpath={.data.tidemark\.yaml}' > tidemark.yaml
  2. Delete it. A Tidemark that is running keeps its last good configuration.
       kubectl -n {{ . }} delete configmap tidemark-config
  3. Install again, adding:
       --set-file config.queues=queues.yaml --set-file config.settings=tidemark.yaml
     and for each calendar:
       --set-file 'config.calendars.term\.ics=term.ics'
{{- end }}
{{- if .Release.IsInstall }}
{{- with lookup "v1" "ConfigMap" .Release.Namespace "tidemark-config" }}
{{- if not (hasKey (default dict .metadata.annotations) "meta.helm.sh/release-name") }}
{{- fail (include "tidemark.handMadeConfig" $.Release.Namespace) }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
{{ include "tidemark.metadata" (list . "config") }}
{{- $files := dict }}
{{- range $file, $content := dict "queues.yaml" .Values.config.queues "tidemark.yaml" .Values.config.settings }}
{{- if $content }}
{{- $_ := set $files $file (ternary $content (toYaml $content) (kindIs "string" $content)) }}
{{- end }}
{{- end }}
{{- range $file, $content := .Values.config.calendars }}
{{- if $content }}
{{- $_ := set $files $file $content }}
{{- end }}
{{- end }}
data: {{- toYaml $files | nindent 2 }}
