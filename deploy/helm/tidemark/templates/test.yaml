# `helm test` runs this. The pod is kept, since --logs reads it after it has ended.
apiVersion: v1
kind: Pod
{{- $pod := include "tidemark.pod" (list . "test" (include "tidemark.noSidecar" . | fromYaml)) | fromYaml }}
{{ include "tidemark.metadata" (list . "test") }}
  annotations: {{- merge (dict "helm.sh/hook" "test") $pod.metadata.annotations | toYaml | nindent 4 }}
spec:
  {{- toYaml $pod.spec | nindent 2 }}
  # It tries again for a while, since services that are ready may still be taking over.
  restartPolicy: OnFailure
  activeDeadlineSeconds: 60
  automountServiceAccountToken: false
  containers:
    - name: status
      {{- include "tidemark.image" (list . .Values.console "tidemark") | nindent 6 }}
      args: [status, "--server=http://tidemark-console:8470"]
      env:
        {{- include "tidemark.secretEnv" (list "TIDEMARK_API_TOKEN" "tidemark-console" "token") | nindent 8 }}
      {{- include "tidemark.container" .Values.console | nindent 6 }}
