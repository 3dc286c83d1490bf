{{- /* They are templates, and not in crds/, so that an upgrade updates them. */}}
{{- if (.Values.crds).install }}
{{- range splitList "\n---\n" (.Files.Get "files/crds.yaml") }}
{{- $definition := fromYaml . }}
{{- $_ := set $definition.metadata "labels" (include "tidemark.clusterMetadata" (list $ "crds") | fromYaml).metadata.labels }}
{{- /* Deleting a definition deletes every team's objects. */}}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
