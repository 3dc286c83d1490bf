package watcher

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// kinds lists what is mirrored onto the stream.
var kinds = []kind{
	{
		record: state.KindPod, resource: "pods", key: byUID, trim: trimWith(trim.Pod), atHome: ownPlaceholders,
		source: func(c kubernetes.Interface) source {
			return sourceOf(c.CoreV1().Pods(""), "status.phase!=Succeeded,status.phase!=Failed")
		},
	},
	{
		record: state.KindNode, resource: "nodes", key: byName, trim: trimWith(trim.Node),
		source: func(c kubernetes.Interface) source { return sourceOf(c.CoreV1().Nodes(), "") },
	},
	{
		record: state.KindNamespace, resource: "namespaces", key: byName, trim: trimWith(trim.Namespace),
		source: func(c kubernetes.Interface) source { return sourceOf(c.CoreV1().Namespaces(), "") },
	},
	{record: state.KindWarmRequest, resource: "warm requests", key: byName, trim: trimWith(trim.WarmRequest), atHome: warmRequests},
	{
		record: state.KindBudget, resource: "poddisruptionbudgets", key: byName, trim: trimWith(trim.Budget),
		source: func(c kubernetes.Interface) source { return sourceOf(c.PolicyV1().PodDisruptionBudgets(""), "") },
	},
	{
		record: state.KindPriorityClass, resource: "priorityclasses", key: byName, trim: trimWith(trim.PriorityClass),
		source: func(c kubernetes.Interface) source { return sourceOf(c.SchedulingV1().PriorityClasses(), "") },
	},
	{
		record: state.KindClaim, resource: "persistentvolumeclaims", key: byName, trim: trimWith(trim.Claim),
		source: func(c kubernetes.Interface) source { return sourceOf(c.CoreV1().PersistentVolumeClaims(""), "") },
	},
	{
		record: state.KindVolume, resource: "persistentvolumes", key: byName, trim: trimWith(trim.Volume),
		source: func(c kubernetes.Interface) source { return sourceOf(c.CoreV1().PersistentVolumes(), "") },
	},
	{
		record: state.KindStorageClass, resource: "storageclasses", key: byName, trim: trimWith(trim.StorageClass),
		source: func(c kubernetes.Interface) source { return sourceOf(c.StorageV1().StorageClasses(), "") },
	},
	{
		record: state.KindCSINode, resource: "csinodes", key: byName, trim: trimWith(trim.CSINode),
		source: func(c kubernetes.Interface) source { return sourceOf(c.StorageV1().CSINodes(), "") },
	},
	{
		record: state.KindCSIDriver, resource: "csidrivers", key: byName, trim: trimWith(trim.CSIDriver),
		source: func(c kubernetes.Interface) source { return sourceOf(c.StorageV1().CSIDrivers(), "") },
	},
	{
		record: state.KindStorageCapacity, resource: "csistoragecapacities", key: byName, trim: trimWith(trim.StorageCapacity),
		source: func(c kubernetes.Interface) source { return sourceOf(c.StorageV1().CSIStorageCapacities(""), "") },
	},
	{
		record: state.KindAttachment, resource: "volumeattachments", key: byName, trim: trimWith(trim.Attachment),
		source: func(c kubernetes.Interface) source { return sourceOf(c.StorageV1().VolumeAttachments(), "") },
	},
}

// kind says how a Kubernetes resource becomes records.
type kind struct {
	record state.Kind
	// resource is the plural, for logs and metrics.
	resource string
	key      func(object) string
	// trim returns a pointer to the record's type, or nil for an object that is not to be published.
	trim   func(object) any
	source func(kubernetes.Interface) source
	// atHome, if set, fills in what depends on the namespace that Tidemark runs in.
	atHome func(k *kind, home string)
}

// byUID tells apart the pods that share a name over time, as a notebook's do.
func byUID(o object) string { return string(o.GetUID()) }

// byName is "name" or "namespace/name".
func byName(o object) string { return cache.MetaObjectToName(o).String() }

func trimWith[Full runtime.Object, Trimmed any](trim func(Full) *Trimmed) func(object) any {
	return func(o object) any {
		if trimmed := trim(o.(Full)); trimmed != nil {
			return trimmed
		}
		return nil
	}
}
