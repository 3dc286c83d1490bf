{{- /* The hooks run before Helm changes anything, so they can rely on nothing else of the release. */}}
{{- $manifest := pick (include (print .Template.BasePath "/config.yaml") . | fromYaml) "apiVersion" "kind" "metadata" "data" }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ConfigMap
{{ include "tidemark.metadata" (list . "validate") }}
  annotations: {{- merge (dict "helm.sh/hook-weight" "-1") $hook | toYaml | nindent 4 }}
data:
  {{- /* From JSON, a problem's position is given within its own file. */}}
  tidemark-config: {{ toRawJson $manifest | toJson }}
---
# One that has failed is kept for a day, so that its log can be read.
apiVersion: batch/v1
kind: Job
{{ include "tidemark.metadata" (list . "validate") }}
  annotations: {{- merge (dict "helm.sh/hook-output-log-policy" "hook-failed") $hook | toYaml | nindent 4 }}
spec:
  backoffLimit: 0
  # Within Helm's default timeout.
  activeDeadlineSeconds: 280
  ttlSecondsAfterFinished: 86400
  template:
    {{- include "tidemark.pod" (list . "validate" (include "tidemark.noSidecar" . | fromYaml)) | nindent 4 }}
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: validate
          {{- include "tidemark.image" (list . .Values.console "tidemark") | nindent 10 }}
          args: [validate, --last-good, /etc/last-good, /etc/tidemark/tidemark-config]
          {{- include "tidemark.container" .Values.console | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/tidemark, readOnly: true}
            - {name: last-good, mountPath: /etc/last-good, readOnly: true}
      volumes:
        - name: config
          configMap: {name: tidemark-validate}
        - name: last-good
          configMap: {name: tidemark-last-good-config, optional: true}
