apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "tidemark.clusterMetadata" (list . "services") }}
description: Tidemark's own services, without which no pod of its users starts.
value: 1000000000
# They get the next room that is free, and stop nobody's work for it.
preemptionPolicy: Never
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "tidemark.clusterMetadata" (list . "placeholder") }}
description: Pods that hold warm seats. Cluster Autoscaler buys no node for a priority below -10.
value: -10
preemptionPolicy: Never
