package state

import (
	"cmp"
	"maps"
	"slices"
)

// SnapshotKinds is what it takes to schedule afresh under another configuration. The API shows these
// records to all its readers, so the console must redact any field of theirs that may hold a secret.
var SnapshotKinds = slices.Concat(PodGroupKinds, []Kind{
	KindConfig, KindQueueObject, KindPod, KindNode, KindNamespace, KindDisruptionBudget, KindPriorityClass, KindCompletion, KindSpending,
	KindClaim, KindVolume, KindStorageClass, KindCSINode, KindCSIDriver, KindStorageCapacity, KindAttachment,
	KindDeviceClass, KindDeviceTaintRule, KindResourceSlice, KindResourceClaim,
	KindDaemonSet, KindNodePool, KindMachineDeployment, KindMachineSet, KindOpenShiftMachineSet, KindAutoscalerStatus, KindLessons,
	KindGang, KindCharge, KindRecentUse,
})

// StandingRecords returns the last record of each subject that is not deleted, in the order of their sequences.
func StandingRecords(records []Record) []Record {
	type subject struct {
		kind Kind
		key  string
	}
	last := map[subject]Record{}
	for _, record := range records {
		last[subject{record.Kind, record.Key}] = record
	}
	maps.DeleteFunc(last, func(_ subject, record Record) bool { return record.Value == nil })
	return slices.SortedFunc(maps.Values(last), func(a, b Record) int { return cmp.Compare(a.Sequence, b.Sequence) })
}
