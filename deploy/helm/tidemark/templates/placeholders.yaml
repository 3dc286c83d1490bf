# Every placeholder names this as its owner, so Kubernetes deletes them with the release.
apiVersion: v1
kind: ConfigMap
{{ include "tidemark.metadata" (list . "placeholders") }}
