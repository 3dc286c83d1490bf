{{/* The API version of MutatingAdmissionPolicy. It takes the root, and the value that needs such a policy. */}}
{{- define "tidemark.mutatingPolicyVersion" -}}
{{- $capabilities := (first .).Capabilities }}
{{- $served := $capabilities.APIVersions }}
{{- /* Without a cluster, Helm knows a version of Kubernetes but no kind at all. */}}
{{- if or ($served.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy") (semverCompare ">=1.36.0-0" $capabilities.KubeVersion.Version) -}}
admissionregistration.k8s.io/v1
{{- else if and ($served.Has "apps/v1/Deployment") (not ($served.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy")) }}
{{- fail (printf "%s needs MutatingAdmissionPolicy, which this cluster does not serve. It is on from Kubernetes 1.36. On 1.34 and 1.35, give the API server --feature-gates=MutatingAdmissionPolicy=true and --runtime-config=admissionregistration.k8s.io/v1beta1=true" (last .)) }}
{{- else -}}
admissionregistration.k8s.io/v1beta1
{{- end }}
{{- end }}
