# Between them, these objects give each field that fields.yaml calls read a chance to matter. They need not be valid.
apiVersion: v1
kind: Pod
metadata: {name: pending, labels: {rev: "1"}}
spec:
  schedulerName: tidemark
  priority: 1
  preemptionPolicy: Never
  hostNetwork: true
  hostUsers: false
  nodeSelector: {pool: a}
  tolerations: [{key: k}]
  containers:
    - image: main
      resources: {requests: {cpu: 1}}
      ports: [{hostPort: 80}]
      volumeMounts: [{name: data}]
      restartPolicyRules: [{action: RestartAllContainers}]
  initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}]
  ephemeralContainers: [{volumeMounts: [{name: data}]}]
  resources: {requests: {memory: 1Gi}}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: k}]}]}
      preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: k}]
      preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: k}]
  topologySpreadConstraints:
    - {labelSelector: {}, matchLabelKeys: [rev], whenUnsatisfiable: ScheduleAnyway, nodeAffinityPolicy: Ignore, nodeTaintsPolicy: Honor}
  volumes:
    - persistentVolumeClaim: {claimName: data}
    - {name: scratch, ephemeral: {}}
    - awsElasticBlockStore: {}
    - gcePersistentDisk: {}
    - azureDisk: {}
    - cinder: {}
    - portworxVolume: {}
    - hostPath: {}
    - iscsi: {}
    - rbd: {monitors: [m]}
status:
  conditions: [{type: PodScheduled, status: "False", lastTransitionTime: "2026-01-01T00:00:00Z"}]
---
apiVersion: v1
kind: Pod
metadata: {name: claiming}
spec: {resourceClaims: [{name: a, resourceClaimName: shared}, {name: b, resourceClaimTemplateName: t}]}
status: {resourceClaimStatuses: [{name: b, resourceClaimName: made}], extendedResourceClaimStatus: {resourceClaimName: extended}}
---
apiVersion: v1
kind: Pod
metadata: {name: gated}
spec: {schedulerName: tidemark, schedulingGates: [{name: g}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: running
  annotations: {hub.jupyter.org/username: ada, karpenter.sh/do-not-disrupt: 1h}
spec:
  nodeName: a
  containers: [{name: main, resources: {requests: {cpu: 1}}, ports: [{name: notebook-port, containerPort: 80}]}]
  initContainers: [{name: sidecar, restartPolicy: Always}]
  volumes: [{name: cache, emptyDir: {medium: Memory}}]
status:
  startTime: "2026-01-01T00:00:00Z"
  containerStatuses: [{name: main, resources: {requests: {cpu: 2}}, state: {running: {startedAt: "2026-01-01T00:00:00Z"}}}]
  initContainerStatuses: [{name: sidecar, allocatedResources: {memory: 1Gi}}]
  nodeAllocatableResourceClaimStatuses:
    - {containers: [main], mapping: [{name: hugepages-2Mi, quantity: 1Gi}], overhead: [{name: hugepages-1Gi, perPod: 1Gi, perContainer: 1Gi}]}
---
apiVersion: v1
kind: Pod
metadata: {name: resized}
spec: {nodeName: a}
status: {resources: {requests: {cpu: 2}}, allocatedResources: {memory: 1Gi}}
---
apiVersion: v1
kind: Pod
status: {phase: Succeeded}
---
apiVersion: v1
kind: Node
spec: {taints: [{key: k}]}
status:
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]
  images: [{names: [main]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
spec: {accessModes: [ReadWriteOnce], volumeMode: Block, resources: {requests: {storage: 1Gi}}}
status: {phase: Lost}
---
apiVersion: v1
kind: PersistentVolume
spec: {accessModes: [ReadWriteOnce], volumeMode: Block, capacity: {storage: 1Gi}, csi: {}, claimRef: {}, nodeAffinity: {}}
status: {phase: Available}
---
apiVersion: v1
kind: PersistentVolume
---
apiVersion: v1
kind: PersistentVolume
spec: {cinder: {}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: k}]}]
---
apiVersion: storage.k8s.io/v1
kind: CSINode
spec: {drivers: [{name: d, allocatable: {count: 1}}]}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
capacity: 1Gi
nodeTopology: {}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
spec: {source: {persistentVolumeName: v}}
---
apiVersion: v1
kind: Pod
spec: {schedulerName: tidemark, schedulingGroup: {podGroupName: group}}
