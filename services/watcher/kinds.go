package watcher

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// kind says how a Kubernetes resource becomes records.
type kind struct {
	record state.Kind
	// resource is the plural, for logs and metrics.
	resource string
	// trim returns a pointer to the record's type, or nil for an object that is not to be published.
	trim func(object) any
	// sources has one for each version of the resource, in order of preference. A required kind has one version.
	sources []source
}

func kindOf(record state.Kind, resource string, trim func(object) any, sources ...source) kind {
	return kind{record: record, resource: resource, trim: trim, sources: sources}
}

// requiredKinds are those without which the view is not synced. Home is the namespace that Tidemark runs in.
func requiredKinds(client kubernetes.Interface, home string) []kind {
	core, storage := client.CoreV1(), client.StorageV1()
	all := selector{}
	// The namespace tells Tidemark's placeholders from users' pods that carry their label.
	trimPod := func(pod *corev1.Pod) *cluster.Pod { return trim.PodFor(home, pod) }
	return []kind{
		// Finished pods are not published, but only they tell when they ended.
		kindOf(state.KindPod, "pods", trimWith(trimPod), sourceOf(core.Pods(""), all)),
		kindOf(state.KindNode, "nodes", trimWith(trim.Node), sourceOf(core.Nodes(), all)),
		kindOf(state.KindNamespace, "namespaces", trimWith(trim.Namespace), sourceOf(core.Namespaces(), all)),
		kindOf(state.KindWarmRequest, "warm requests", trimWith(trim.WarmRequest), sourceOf(core.ConfigMaps(home), selector{labels: cluster.WarmRequestLabel})),
		kindOf(state.KindLessons, cluster.LessonsName, trimWith(trim.Lessons), sourceOf(core.ConfigMaps(home), selector{fields: "metadata.name=" + cluster.LessonsName})),
		kindOf(state.KindSpending, cluster.SpendingName, trimWith(trim.Spending), sourceOf(core.ConfigMaps(home), selector{fields: "metadata.name=" + cluster.SpendingName})),
		kindOf(state.KindDisruptionBudget, "poddisruptionbudgets", trimWith(trim.DisruptionBudget), sourceOf(client.PolicyV1().PodDisruptionBudgets(""), all)),
		kindOf(state.KindPriorityClass, "priorityclasses", trimWith(trim.PriorityClass), sourceOf(client.SchedulingV1().PriorityClasses(), all)),
		kindOf(state.KindClaim, "persistentvolumeclaims", trimWith(trim.Claim), sourceOf(core.PersistentVolumeClaims(""), all)),
		kindOf(state.KindVolume, "persistentvolumes", trimWith(trim.Volume), sourceOf(core.PersistentVolumes(), all)),
		kindOf(state.KindStorageClass, "storageclasses", trimWith(trim.StorageClass), sourceOf(storage.StorageClasses(), all)),
		kindOf(state.KindCSINode, "csinodes", trimWith(trim.CSINode), sourceOf(storage.CSINodes(), all)),
		kindOf(state.KindCSIDriver, "csidrivers", trimWith(trim.CSIDriver), sourceOf(storage.CSIDrivers(), all)),
		kindOf(state.KindStorageCapacity, "csistoragecapacities", trimWith(trim.StorageCapacity), sourceOf(storage.CSIStorageCapacities(""), all)),
		kindOf(state.KindAttachment, "volumeattachments", trimWith(trim.Attachment), sourceOf(storage.VolumeAttachments(), all)),
	}
}

// optionalKinds are those that a cluster may lack, or that the watcher may have no permission to read.
func optionalKinds(typed kubernetes.Interface, client dynamic.Interface) []kind {
	all, succeeded := selector{}, selector{fields: "status.phase=Succeeded,spec.schedulerName=" + cluster.SchedulerName}
	served := func(resource schema.GroupResource, versions []string) (sources []source) {
		for _, version := range versions {
			sources = append(sources, sourceOf(client.Resource(resource.WithVersion(version)), all))
		}
		return sources
	}
	groups := func(record state.Kind, api trim.GroupAPI) kind {
		return kindOf(record, api.String(), trimWith(api.Trim), served(api.GroupResource, api.Versions)...)
	}
	podGroups := func(record state.Kind, api trim.PodGroupAPI) kind {
		return kindOf(record, api.Resource().String(), trimWith(api.Trim), served(api.Resource(), api.Versions)...)
	}
	daemonSets := client.Resource(appsv1.SchemeGroupVersion.WithResource("daemonsets"))
	configMaps := client.Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(cluster.AutoscalerStatusNamespace)
	return []kind{
		groups(state.KindNodePool, trim.KarpenterNodePools),
		groups(state.KindMachineDeployment, trim.ClusterAPIMachineDeployments),
		groups(state.KindMachineSet, trim.ClusterAPIMachineSets),
		groups(state.KindOpenShiftMachineSet, trim.OpenShiftMachineSets),
		podGroups(state.KindKubernetesPodGroup, trim.KubernetesPodGroups),
		podGroups(state.KindCoschedulingPodGroup, trim.CoschedulingPodGroups),
		podGroups(state.KindVolcanoPodGroup, trim.VolcanoPodGroups),
		podGroups(state.KindKAIPodGroup, trim.KAIPodGroups),
		kindOf(state.KindCompletion, "succeeded pods", trimWith(trim.Completion), sourceOf(typed.CoreV1().Pods(""), succeeded)),
		kindOf(state.KindNotebook, cluster.Notebooks.GroupResource().String(), func(o object) any { return trim.Notebook(o) },
			sourceOf(client.Resource(cluster.Notebooks), all)),
		kindOf(state.KindDaemonSet, "daemonsets", trimTyped(trim.DaemonSet), sourceOf(daemonSets, all)),
		kindOf(state.KindAutoscalerStatus, cluster.AutoscalerStatusName, trimTyped(trim.AutoscalerStatus),
			sourceOf(configMaps, selector{fields: "metadata.name=" + cluster.AutoscalerStatusName})),
	}
}

const taintRules = "devicetaintrules"

// deviceKinds are required where they are served and may be read. The slices come first, so that they are withdrawn before the claims.
func deviceKinds(client kubernetes.Interface) []kind {
	api, all := client.ResourceV1(), selector{}
	return []kind{
		kindOf(state.KindResourceSlice, "resourceslices", trimWith(trim.ResourceSlice), sourceOf(api.ResourceSlices(), all)),
		kindOf(state.KindResourceClaim, "resourceclaims", trimWith(trim.ResourceClaim), sourceOf(api.ResourceClaims(""), all)),
		kindOf(state.KindDeviceClass, "deviceclasses", trimWith(trim.DeviceClass), sourceOf(api.DeviceClasses(), all)),
		kindOf(state.KindDeviceTaintRule, taintRules, trimTyped(trim.DeviceTaintRule), sourceOf(api.DeviceTaintRules(), all),
			sourceOf(client.ResourceV1beta2().DeviceTaintRules(), all), sourceOf(client.ResourceV1alpha3().DeviceTaintRules(), all)),
	}
}

// readable returns the index of the first version that is served, if it may be listed and watched.
func (k *kind) readable(ctx context.Context) (version int, err error) {
	for version = range k.sources {
		if err = k.sources[version].try(ctx); !apierrors.IsNotFound(err) {
			break
		}
	}
	return version, err
}

// key is a pod's UID, since pods may share a name over time, as a notebook's do. Other objects go by name.
func (k *kind) key(o object) string {
	switch k.record {
	case state.KindPod, state.KindCompletion:
		return string(o.GetUID())
	case state.KindSpending:
		return state.Only
	default:
		return nameOf(o)
	}
}

// nameOf is "name" or "namespace/name".
func nameOf(o object) string { return cache.MetaObjectToName(o).String() }

func trimWith[Full runtime.Object, Trimmed any](trim func(Full) *Trimmed) func(object) any {
	return func(o object) any {
		if trimmed := trim(o.(Full)); trimmed != nil {
			return trimmed
		}
		return nil
	}
}

// trimTyped trims a built-in object that came through the dynamic client, or in another version with the same fields.
func trimTyped[Full, Trimmed any](trim func(*Full) *Trimmed) func(object) any {
	return trimWith(func(o runtime.Object) *Trimmed {
		typed := new(Full)
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
		if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed) != nil {
			return nil // the API server has validated it
		}
		return trim(typed)
	})
}
