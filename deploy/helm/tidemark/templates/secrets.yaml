{{- if .Values.secrets.create }}
{{- $credentials := list "redis" "nats-keeper" "nats-route" }}
{{- range $name, $_ := include "tidemark.clients" . | fromYaml }}
{{- $credentials = append $credentials (print "nats-" $name) }}
{{- end }}
{{- /* They are three, so that the token or the consumers' password can be shared alone. */}}
{{- range $name, $keys := dict "credentials" $credentials "console" (list "token") "consumer" (list "password") }}
{{- $kept := (lookup "v1" "Secret" $.Release.Namespace (print "tidemark-" $name)).data | default dict }}
---
apiVersion: v1
kind: Secret
{{ include "tidemark.metadata" (list $ $name) }}
data:
  {{- range $keys }}
  {{- /* A NATS image without a shell would read a leading digit as a number. */}}
  {{ . }}: {{ get $kept . | default (print "t" (randAlphaNum 39) | b64enc) | quote }}
  {{- end }}
{{- end }}
{{- end }}
