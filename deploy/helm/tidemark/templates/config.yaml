{{/* Takes a file's name and text. It gives nothing for one that is absent, or says nothing. */}}
{{- define "tidemark.says" -}}
{{- $said := values (fromYaml (default "" (last .))) }}
{{- if ternary (compact $said) $said (eq (first .) "queues.yaml") }}true{{ end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
{{ include "tidemark.metadata" (list . "config") }}
{{- $files := dict }}
{{- $onPurpose := dict
  "queues" `partitions: [{name: default, placementrules: [{name: tag, value: namespace, create: true}], queues: [{name: root, submitacl: "*"}]}]`
  "settings" "formatVersion: 1" }}
{{- $inForce := or (lookup "v1" "ConfigMap" .Release.Namespace "tidemark-last-good-config") (lookup "v1" "ConfigMap" .Release.Namespace "tidemark-config") }}
{{- range $file, $key := dict "queues.yaml" "queues" "tidemark.yaml" "settings" }}
{{- with get $.Values.config $key }}
{{- $_ := set $files $file (ternary . (toYaml .) (kindIs "string" .)) }}
{{- end }}
{{- /* Tidemark would refuse this too, but only once the upgrade had succeeded. */}}
{{- $binary := default dict $inForce.binaryData }}
{{- $had := or (include "tidemark.says" (list $file (get (default dict $inForce.data) $file))) (get $binary $file) (get $binary (print $file ".gz")) }}
{{- if and $had (not (include "tidemark.says" (list $file (get $files $file)))) }}
{{- fail (printf "config.%s is empty, which would undo the %s that is in force. Pass your values again or, to have the defaults on purpose, set it to: %s" $key $file (get $onPurpose $key)) }}
{{- end }}
{{- end }}
data: {{- toYaml $files | nindent 2 }}
