// Package state defines what the services tell one another on the STATE stream.
// Each record is the whole current value of one subject, so a repeat is harmless.
package state

import (
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// Publisher is a service, as named in subjects, Leases, event sources and traces.
type Publisher string

// The services.
const (
	Watcher    Publisher = "watcher"
	Core       Publisher = "scheduler-core"
	Accountant Publisher = "headroom-accountant"
	Signaler   Publisher = "autoscale-signaler"
	Culler     Publisher = "idle-culler"
)

// Kind is a type of record. Each has one publisher.
type Kind string

// The kinds. Pods, endings, completions, attempts, grants and signals are keyed by the pod's UID, other objects
// by name or namespace/name, gangs by cluster.GangID.Key, journal pages by number, and the rest by Only.
const (
	KindPod              Kind = "pod"
	KindNode             Kind = "node"
	KindNamespace        Kind = "namespace"
	KindConfig           Kind = "config"
	KindProblems         Kind = "problems"
	KindWatcherHeartbeat Kind = "marker"
	KindSyncRequest      Kind = "syncrequest"
	KindJournalPage      Kind = "journalpage"
	KindJournalCover     Kind = "journalcover"
	KindAttempt          Kind = "attempt"
	KindProgress         Kind = "progress"
	KindGrant            Kind = "grant"
	KindSignal           Kind = "signal"

	KindGang                 Kind = "gang"
	KindCompletion           Kind = "completion"
	KindKubernetesPodGroup   Kind = "kubernetespodgroup"
	KindCoschedulingPodGroup Kind = "coschedulingpodgroup"
	KindVolcanoPodGroup      Kind = "volcanopodgroup"
	KindKAIPodGroup          Kind = "kaipodgroup"

	KindCoreHeartbeat       Kind = "corepulse"
	KindAccountantHeartbeat Kind = "accountantpulse"
	KindSignalerHeartbeat   Kind = "signalerpulse"

	KindQueue       Kind = "queue"
	KindLimit       Kind = "limit"
	KindQueueObject Kind = "queueobject"

	KindEnding    Kind = "ending"
	KindLedger    Kind = "ledger"
	KindSpending  Kind = "spending"
	KindRecentUse Kind = "recentuse"

	KindWarmRequest  Kind = "warmrequest"
	KindWarmObject   Kind = "warmobject"
	KindBufferStatus Kind = "bufferstatus"
	KindCalendar     Kind = "calendar"

	KindNotebook   Kind = "notebook"
	KindServer     Kind = "server"
	KindCullSource Kind = "cullsource"
	KindLastUse    Kind = "lastuse"

	KindDisruptionBudget Kind = "budget"
	KindPriorityClass    Kind = "priorityclass"
	KindClaim            Kind = "claim"
	KindVolume           Kind = "volume"
	KindStorageClass     Kind = "storageclass"
	KindCSINode          Kind = "csinode"
	KindCSIDriver        Kind = "csidriver"
	KindStorageCapacity  Kind = "storagecapacity"
	KindAttachment       Kind = "attachment"

	KindDeviceClass     Kind = "deviceclass"
	KindDeviceTaintRule Kind = "devicetaintrule"
	KindResourceSlice   Kind = "resourceslice"
	KindResourceClaim   Kind = "resourceclaim"
	// KindAllocation is an allocation that the core may have written, and that the watcher has not shown yet. It is keyed as its claim is.
	KindAllocation Kind = "allocation"
	KindCharge     Kind = "charge"

	KindDaemonSet           Kind = "daemonset"
	KindNodePool            Kind = "nodepool"
	KindMachineDeployment   Kind = "machinedeployment"
	KindMachineSet          Kind = "machineset"
	KindOpenShiftMachineSet Kind = "openshiftmachineset"
	KindAutoscalerStatus    Kind = "autoscalerstatus"
	KindLessons             Kind = "lessons"
	KindPool                Kind = "pool"
)

// Only is the key of a kind that has a single record.
const Only = "current"

type kindInfo struct {
	publisher Publisher
	newValue  func() any
}

func kindOf[T any](publisher Publisher) kindInfo {
	return kindInfo{publisher, func() any { return new(T) }}
}

var kinds = map[Kind]kindInfo{
	KindPod:              kindOf[cluster.Pod](Watcher),
	KindNode:             kindOf[cluster.Node](Watcher),
	KindNamespace:        kindOf[cluster.Namespace](Watcher),
	KindConfig:           kindOf[Config](Watcher),
	KindProblems:         kindOf[Problems](Watcher),
	KindWatcherHeartbeat: kindOf[WatcherHeartbeat](Watcher),
	KindSyncRequest:      kindOf[SyncRequest](Core),
	KindJournalPage:      kindOf[JournalPage](Core),
	KindJournalCover:     kindOf[JournalCover](Core),
	KindAttempt:          kindOf[Attempt](Core),
	KindProgress:         kindOf[Progress](Core),
	KindGrant:            kindOf[Grant](Accountant),
	KindSignal:           kindOf[Signal](Signaler),

	KindGang:                 kindOf[Gang](Core),
	KindCompletion:           kindOf[cluster.Completion](Watcher),
	KindKubernetesPodGroup:   kindOf[cluster.PodGroup](Watcher),
	KindCoschedulingPodGroup: kindOf[cluster.PodGroup](Watcher),
	KindVolcanoPodGroup:      kindOf[cluster.PodGroup](Watcher),
	KindKAIPodGroup:          kindOf[cluster.PodGroup](Watcher),

	KindCoreHeartbeat:       kindOf[Heartbeat](Core),
	KindAccountantHeartbeat: kindOf[Heartbeat](Accountant),
	KindSignalerHeartbeat:   kindOf[Heartbeat](Signaler),

	KindQueue:       kindOf[QueueStatus](Accountant),
	KindLimit:       kindOf[LimitStatus](Accountant),
	KindQueueObject: kindOf[QueueObject](Watcher),

	KindEnding:    kindOf[cluster.Ending](Watcher),
	KindLedger:    kindOf[LedgerStatus](Accountant),
	KindSpending:  kindOf[cluster.Spending](Watcher),
	KindRecentUse: kindOf[RecentUse](Accountant),

	KindWarmRequest:  kindOf[cluster.WarmRequest](Watcher),
	KindWarmObject:   kindOf[cluster.WarmRequest](Watcher),
	KindBufferStatus: kindOf[BufferStatus](Signaler),
	KindCalendar:     kindOf[Calendar](Watcher),

	KindNotebook:   kindOf[cluster.Notebook](Watcher),
	KindServer:     kindOf[Server](Culler),
	KindCullSource: kindOf[CullSource](Culler),
	KindLastUse:    kindOf[LastUse](Culler),

	KindDisruptionBudget: kindOf[cluster.DisruptionBudget](Watcher),
	KindPriorityClass:    kindOf[cluster.PriorityClass](Watcher),
	KindClaim:            kindOf[cluster.Claim](Watcher),
	KindVolume:           kindOf[cluster.Volume](Watcher),
	KindStorageClass:     kindOf[cluster.StorageClass](Watcher),
	KindCSINode:          kindOf[cluster.CSINode](Watcher),
	KindCSIDriver:        kindOf[cluster.CSIDriver](Watcher),
	KindStorageCapacity:  kindOf[cluster.StorageCapacity](Watcher),
	KindAttachment:       kindOf[cluster.Attachment](Watcher),

	KindDeviceClass:     kindOf[cluster.DeviceClass](Watcher),
	KindDeviceTaintRule: kindOf[cluster.DeviceTaintRule](Watcher),
	KindResourceSlice:   kindOf[cluster.ResourceSlice](Watcher),
	KindResourceClaim:   kindOf[cluster.ResourceClaim](Watcher),
	KindAllocation:      kindOf[cluster.ClaimWrite](Core),
	KindCharge:          kindOf[Charge](Core),

	KindDaemonSet:           kindOf[cluster.DaemonSet](Watcher),
	KindNodePool:            kindOf[cluster.NodeGroup](Watcher),
	KindMachineDeployment:   kindOf[cluster.NodeGroup](Watcher),
	KindMachineSet:          kindOf[cluster.NodeGroup](Watcher),
	KindOpenShiftMachineSet: kindOf[cluster.NodeGroup](Watcher),
	KindAutoscalerStatus:    kindOf[cluster.AutoscalerStatus](Watcher),
	KindLessons:             kindOf[cluster.Lessons](Watcher),
	KindPool:                kindOf[PoolStatus](Signaler),
}

// Kinds returns the kinds that a service writes, in order.
func (p Publisher) Kinds() []Kind {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(kinds)), func(kind Kind) bool { return kind.Publisher() != p })
}

// Publisher returns the one service that writes this kind, or "" for an unknown kind.
func (k Kind) Publisher() Publisher { return kinds[k].publisher }

// NewValue returns a pointer to an empty value of this kind, or nil for an unknown kind.
func (k Kind) NewValue() any {
	if info, known := kinds[k]; known {
		return info.newValue()
	}
	return nil
}

// Record is the current value of one subject.
type Record struct {
	Kind Kind
	Key  string
	// Value points to the kind's type, or is nil for a tombstone.
	Value any
	// Sequence is the record's place in the stream. It is set on delivery and is the version.
	Sequence uint64
}

// ValueOf returns a record's value, or nil for a tombstone.
func ValueOf[T any](record Record) *T {
	value, _ := record.Value.(*T)
	return value
}

// Mirror makes a map of one kind follow a record.
func Mirror[T any](values map[string]*T, record Record) {
	if value := ValueOf[T](record); value != nil {
		values[record.Key] = value
	} else {
		delete(values, record.Key)
	}
}
