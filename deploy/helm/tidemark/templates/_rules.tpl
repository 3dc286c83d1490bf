{{/* What each service may do in the whole cluster, and at home in the release's namespace. */}}
{{- define "tidemark.rules" -}}
watcher:
  cluster:
    - {apiGroups: [""], resources: [pods, nodes, namespaces, persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
    - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list, watch]}
    - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
    - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
    - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
    - {apiGroups: [scheduling.k8s.io, scheduling.x-k8s.io, scheduling.volcano.sh, scheduling.run.ai], resources: [podgroups], verbs: [list, watch]}
    - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments], verbs: [list, watch]}
    - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims, devicetaintrules], verbs: [list, watch]}
    - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list, watch]}
    - {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinesets], verbs: [list, watch]}
    - {apiGroups: [machine.openshift.io], resources: [machinesets], verbs: [list, watch]}
    - {apiGroups: [kubeflow.org], resources: [notebooks], verbs: [list, watch]}
    - {apiGroups: [tidemark.dev], resources: [queues], verbs: [list, watch]}
    # It writes only the copies of warm requests that are ConfigMaps.
    - {apiGroups: [tidemark.dev], resources: [warmrequests], verbs: [list, watch, get, create, update]}
    - {apiGroups: [tidemark.dev], resources: [queues/status, warmrequests/status], verbs: [patch]}
  home:
    - {apiGroups: [""], resources: [configmaps], verbs: [list, watch, create]}
    - {apiGroups: [""], resources: [configmaps], resourceNames: [tidemark-last-good-config, tidemark-last-good-queues, tidemark-calendars], verbs: [get, update]}
    - {apiGroups: [""], resources: [events], verbs: [create]}
scheduler-core:
  cluster:
    - {apiGroups: [""], resources: [pods/binding, events], verbs: [create]}
    - {apiGroups: [""], resources: [pods], verbs: [delete]}
    - {apiGroups: [""], resources: [pods/status], verbs: [get, patch]}
    - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [get, patch]}
    # It creates and deletes only the claims for extended resources.
    - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, patch, create, delete]}
    # From Kubernetes 1.36, a write of an allocation or a reservation needs the second as well.
    - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status, resourceclaims/binding], verbs: [update, patch]}
headroom-accountant:
  cluster:
    - {apiGroups: [""], resources: [events], verbs: [create]}
  home:
    # RBAC cannot limit a creation by name.
    - {apiGroups: [""], resources: [configmaps], verbs: [create]}
    - {apiGroups: [""], resources: [configmaps], resourceNames: [tidemark-spending], verbs: [get, update]}
autoscale-signaler:
  cluster:
    - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
    - {apiGroups: [scheduling.k8s.io, scheduling.volcano.sh], resources: [podgroups/status], verbs: [patch]}
    # Volcano's CRD has no subresource for the status.
    - {apiGroups: [scheduling.volcano.sh], resources: [podgroups], verbs: [patch]}
    - {apiGroups: [tidemark.dev], resources: [warmrequests], verbs: [delete]}
    - {apiGroups: [""], resources: [events], verbs: [create]}
  home:
    - {apiGroups: [""], resources: [pods], verbs: [get, create, delete]}
    # It deletes warm requests that have expired, whose names are not known beforehand.
    - {apiGroups: [""], resources: [configmaps], verbs: [create, delete]}
    - {apiGroups: [""], resources: [configmaps], resourceNames: [tidemark-pools, tidemark-lessons, tidemark-forecast], verbs: [get, update]}
    - {apiGroups: [""], resources: [configmaps], resourceNames: [tidemark-placeholders], verbs: [get]}
    - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [default], verbs: [get]}
idle-culler:
  cluster:
    - {apiGroups: [kubeflow.org], resources: [notebooks], verbs: [get, patch]}
    - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
    - {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
