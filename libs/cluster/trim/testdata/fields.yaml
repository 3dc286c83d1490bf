# What Tidemark makes of each field of the objects that placement rests on, by Go type and JSON name.
# A field that is read brings its own type into this list. fields_test.go tries each on specimens.yaml.
#
#   read     It changes the trimmed object.
#   relayed  The API server or a controller turns it into something that is read.
#   ignored  kube-scheduler's default profile does not choose a pending pod's node by it.

Pod:
  read: [spec, status]
PodSpec:
  read: [volumes, initContainers, containers, ephemeralContainers, nodeSelector, nodeName, hostNetwork, affinity, schedulerName,
    tolerations, priorityClassName, priority, preemptionPolicy, overhead, topologySpreadConstraints, hostUsers, schedulingGates,
    resources, schedulingGroup, resourceClaims]
  relayed: [runtimeClassName]
  ignored: [restartPolicy, terminationGracePeriodSeconds, activeDeadlineSeconds, dnsPolicy, serviceAccountName, serviceAccount,
    automountServiceAccountToken, hostPID, hostIPC, shareProcessNamespace, securityContext, imagePullSecrets, hostname, subdomain,
    hostAliases, dnsConfig, readinessGates, enableServiceLinks, setHostnameAsFQDN, os, hostnameOverride, evictionResponders]
PodResourceClaim:
  read: [name, resourceClaimName, resourceClaimTemplateName]
PodSchedulingGroup:
  read: [podGroupName]
Volume:
  read: [name, VolumeSource]
VolumeSource:
  read: [hostPath, emptyDir, gcePersistentDisk, awsElasticBlockStore, iscsi, persistentVolumeClaim, rbd, cinder, azureDisk,
    portworxVolume, ephemeral]
  ignored: [gitRepo, secret, nfs, glusterfs, flexVolume, cephfs, flocker, downwardAPI, fc, azureFile, configMap, vsphereVolume,
    quobyte, photonPersistentDisk, projected, scaleIO, storageos, csi, image]
HostPathVolumeSource:
  ignored: [path, type]
EmptyDirVolumeSource:
  read: [medium]
  ignored: [sizeLimit, mode]
GCEPersistentDiskVolumeSource:
  read: [pdName, readOnly]
  ignored: [fsType, partition]
AWSElasticBlockStoreVolumeSource:
  read: [volumeID]
  ignored: [fsType, partition, readOnly]
ISCSIVolumeSource:
  read: [iqn, readOnly]
  ignored: [targetPortal, lun, iscsiInterface, fsType, portals, chapAuthDiscovery, chapAuthSession, secretRef, initiatorName]
PersistentVolumeClaimVolumeSource:
  read: [claimName]
  ignored: [readOnly]
RBDVolumeSource:
  read: [monitors, image, pool, readOnly]
  ignored: [fsType, user, keyring, secretRef]
CinderVolumeSource:
  read: [volumeID]
  ignored: [fsType, readOnly, secretRef]
AzureDiskVolumeSource:
  read: [diskURI]
  ignored: [diskName, cachingMode, fsType, readOnly, kind]
PortworxVolumeSource:
  read: [volumeID]
  ignored: [fsType, readOnly]
EphemeralVolumeSource:
  relayed: [volumeClaimTemplate]
Container:
  read: [name, image, ports, resources, restartPolicy, restartPolicyRules, volumeMounts]
  ignored: [command, args, workingDir, envFrom, env, resizePolicy, volumeDevices, livenessProbe, readinessProbe, startupProbe,
    lifecycle, terminationMessagePath, terminationMessagePolicy, imagePullPolicy, securityContext, stdin, stdinOnce, tty]
ContainerPort:
  read: [name, hostPort, containerPort, protocol, hostIP]
ResourceRequirements:
  read: [requests]
  relayed: [limits]
  ignored: [claims]
ContainerRestartRule:
  read: [action]
  ignored: [exitCodes]
VolumeMount:
  read: [bindMountOptions]
  ignored: [name, readOnly, recursiveReadOnly, mountPath, subPath, mountPropagation, subPathExpr]
EphemeralContainer:
  read: [EphemeralContainerCommon]
  ignored: [targetContainerName]
EphemeralContainerCommon:
  read: [volumeMounts]
  ignored: [name, image, command, args, workingDir, ports, envFrom, env, resources, resizePolicy, restartPolicy,
    restartPolicyRules, volumeDevices, livenessProbe, readinessProbe, startupProbe, lifecycle, terminationMessagePath,
    terminationMessagePolicy, imagePullPolicy, securityContext, stdin, stdinOnce, tty]
Affinity:
  read: [nodeAffinity, podAffinity, podAntiAffinity]
NodeAffinity:
  read: [requiredDuringSchedulingIgnoredDuringExecution, preferredDuringSchedulingIgnoredDuringExecution]
NodeSelector:
  read: [nodeSelectorTerms]
NodeSelectorTerm:
  read: [matchExpressions, matchFields]
NodeSelectorRequirement:
  read: [key, operator, values]
PreferredSchedulingTerm:
  read: [weight, preference]
PodAffinity:
  read: [requiredDuringSchedulingIgnoredDuringExecution, preferredDuringSchedulingIgnoredDuringExecution]
PodAffinityTerm:
  read: [labelSelector, namespaces, topologyKey, namespaceSelector]
  relayed: [matchLabelKeys, mismatchLabelKeys]
WeightedPodAffinityTerm:
  read: [weight, podAffinityTerm]
PodAntiAffinity:
  read: [requiredDuringSchedulingIgnoredDuringExecution, preferredDuringSchedulingIgnoredDuringExecution]
Toleration:
  read: [key, operator, value, effect]
  ignored: [tolerationSeconds]
TopologySpreadConstraint:
  read: [maxSkew, topologyKey, whenUnsatisfiable, labelSelector, minDomains, nodeAffinityPolicy, nodeTaintsPolicy, matchLabelKeys]
PodSchedulingGate:
  ignored: [name]
PodStatus:
  read: [phase, conditions, nominatedNodeName, podIP, startTime, initContainerStatuses, containerStatuses, allocatedResources,
    resources, nodeAllocatableResourceClaimStatuses, resourceClaimStatuses, extendedResourceClaimStatus]
  ignored: [observedGeneration, message, reason, hostIP, hostIPs, podIPs, qosClass, ephemeralContainerStatuses, resize,
    volumeHealth]
PodResourceClaimStatus:
  read: [name, resourceClaimName]
PodExtendedResourceClaimStatus:
  read: [resourceClaimName]
  ignored: [requestMappings]
PodCondition:
  read: [type, status, lastTransitionTime, reason, message]
  ignored: [observedGeneration, lastProbeTime]
ContainerStatus:
  read: [name, state, allocatedResources, resources]
  ignored: [lastState, ready, restartCount, image, imageID, containerID, started, volumeMounts, user, allocatedResourcesStatus,
    stopSignal]
ContainerState:
  read: [running]
  ignored: [waiting, terminated]
ContainerStateRunning:
  read: [startedAt]
NodeAllocatableResourceClaimStatus:
  read: [containers, mapping, overhead]
  ignored: [resourceClaimName]
NodeAllocatableMappedResources:
  read: [name, quantity]
NodeAllocatableOverheadResources:
  read: [name, perPod, perContainer]
Node:
  read: [spec, status]
NodeSpec:
  read: [unschedulable, taints]
  ignored: [podCIDR, podCIDRs, providerID, configSource, externalID, podPreemptionPolicy]
Taint:
  read: [key, value, effect]
  ignored: [timeAdded]
NodeStatus:
  read: [allocatable, conditions, images, declaredFeatures]
  ignored: [capacity, phase, addresses, daemonEndpoints, nodeInfo, volumesInUse, volumesAttached, config, runtimeHandlers,
    features]
NodeCondition:
  read: [type, status, lastTransitionTime]
  ignored: [lastHeartbeatTime, reason, message]
ContainerImage:
  read: [names]
  ignored: [sizeBytes]
PersistentVolumeClaim:
  read: [spec, status]
PersistentVolumeClaimSpec:
  read: [accessModes, selector, resources, volumeName, storageClassName, volumeMode, volumeAttributesClassName]
  ignored: [dataSource, dataSourceRef]
VolumeResourceRequirements:
  read: [requests]
  ignored: [limits]
PersistentVolumeClaimStatus:
  read: [phase]
  ignored: [accessModes, capacity, conditions, allocatedResources, allocatedResourceStatuses, currentVolumeAttributesClassName,
    modifyVolumeStatus, healthStatus]
PersistentVolume:
  read: [spec, status]
PersistentVolumeSpec:
  read: [capacity, PersistentVolumeSource, accessModes, claimRef, storageClassName, volumeMode, nodeAffinity,
    volumeAttributesClassName]
  ignored: [persistentVolumeReclaimPolicy, mountOptions]
PersistentVolumeSource:
  read: [gcePersistentDisk, awsElasticBlockStore, cinder, azureDisk, portworxVolume, csi]
  ignored: [hostPath, glusterfs, nfs, rbd, iscsi, cephfs, fc, flocker, flexVolume, azureFile, vsphereVolume, quobyte,
    photonPersistentDisk, scaleIO, local, storageos]
CinderPersistentVolumeSource:
  read: [volumeID]
  ignored: [fsType, readOnly, secretRef]
CSIPersistentVolumeSource:
  read: [driver, volumeHandle]
  ignored: [readOnly, fsType, volumeAttributes, controllerPublishSecretRef, nodeStageSecretRef, nodePublishSecretRef,
    controllerExpandSecretRef, nodeExpandSecretRef]
ObjectReference:
  read: [namespace, name, uid]
  ignored: [kind, apiVersion, resourceVersion, fieldPath]
VolumeNodeAffinity:
  read: [required]
PersistentVolumeStatus:
  read: [phase]
  ignored: [message, reason, lastPhaseTransitionTime]
StorageClass:
  read: [provisioner, volumeBindingMode, allowedTopologies]
  ignored: [parameters, reclaimPolicy, mountOptions, allowVolumeExpansion]
TopologySelectorTerm:
  read: [matchLabelExpressions]
TopologySelectorLabelRequirement:
  read: [key, values]
CSINode:
  read: [spec]
  ignored: [status]
CSINodeSpec:
  read: [drivers]
CSINodeDriver:
  read: [name, allocatable]
  ignored: [nodeID, topologyKeys]
VolumeNodeResources:
  read: [count]
CSIDriver:
  read: [spec]
CSIDriverSpec:
  read: [storageCapacity, preventPodSchedulingIfMissing]
  ignored: [attachRequired, podInfoOnMount, volumeLifecycleModes, fsGroupPolicy, tokenRequests, requiresRepublish, seLinuxMount,
    nodeAllocatableUpdatePeriodSeconds, serviceAccountTokenInSecrets]
CSIStorageCapacity:
  read: [nodeTopology, storageClassName, capacity, maximumVolumeSize]
VolumeAttachment:
  read: [spec]
  ignored: [status]
VolumeAttachmentSpec:
  read: [attacher, source, nodeName]
VolumeAttachmentSource:
  read: [persistentVolumeName]
  ignored: [inlineVolumeSpec]
