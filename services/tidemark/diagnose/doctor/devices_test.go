package doctor

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

const driver = "gpu.example.com"

func planting(changes ...func(*snapshot.Snapshot)) func(*campus) {
	return func(c *campus) { c.after = append(c.after, changes...) }
}

func emptyGPUPool(s *snapshot.Snapshot) {
	s.Config.Settings.Pools = append(s.Config.Settings.Pools, config.Pool{
		Name: "gpu", NodeSelector: map[string]string{"agentpool": "gpu"}, Allocatable: resources.List{resources.Whole(resources.ClassPrefix+driver, 8)},
	})
}

func markedClaim(age time.Duration) func(*snapshot.Snapshot) {
	return func(s *snapshot.Snapshot) {
		pod := newPod("ml", "train", "", map[string]string{cluster.QueueKey: "root.batch"}, "cpu", "1")
		pod.Spec.SchedulerName, pod.Spec.ResourceClaims = cluster.SchedulerName, []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("c")}}
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.NewTime(now.Add(-age)),
		}}
		add(s, pod)
	}
}

func TestNoNodeComesForAClaimFromAPoolAtZero(t *testing.T) {
	assert.Contains(t, only(t, examine(t, planting(emptyGPUPool, markedClaim(time.Hour))), ClaimsUnanswered, Error), "at zero nodes")
	assert.Empty(t, codesOf(examine(t, planting(emptyGPUPool, markedClaim(time.Minute)))))
	assert.Contains(t, only(t, examine(t, planting(markedClaim(time.Hour))), ClaimsUnanswered, Warning), "No pool that is declared")

	report := examine(t, planting(markedClaim(time.Hour), func(s *snapshot.Snapshot) {
		s.Groups = []snapshot.Group{{NodeGroup: &cluster.NodeGroup{Source: cluster.SourceKarpenter, Kind: "NodePool", Name: "k"}, Record: state.KindNodePool}}
	}))
	only(t, report, ClaimsUnanswered, Error)
	assert.Contains(t, report.Findings[0].Fix[0].Text, "IGNORE_DRA_REQUESTS=false")
}

func withDevices(s *snapshot.Snapshot) {
	s.DeviceClasses = append(s.DeviceClasses, &cluster.DeviceClass{Name: driver})
	s.Slices = append(s.Slices, &cluster.ResourceSlice{Name: "s", Spec: resourcev1.ResourceSliceSpec{
		Driver: driver, NodeName: new("side-0"), Pool: resourcev1.ResourcePool{Name: "side-0", ResourceSliceCount: 1}, Devices: []resourcev1.Device{{Name: "a"}, {Name: "b"}},
	}})
}

func limitedGPUs(s *snapshot.Snapshot) {
	s.Nodes[0].Allocatable = s.Nodes[0].Allocatable.Plus(resources.List{resources.Whole(cluster.DefaultGPU, 1)})
	s.Namespaces = append(s.Namespaces, trim.Namespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "ml", Annotations: map[string]string{"yunikorn.apache.org/namespace.quota": `{"nvidia.com/gpu": "0.5"}`},
	}}))
}

func TestGPUsThatCountTowardNoQuota(t *testing.T) {
	report := examine(t, planting(withDevices, limitedGPUs))
	require.Contains(t, only(t, report, UncountedDevices, Warning), "covers 2 gpu.example.com devices")
	assert.Empty(t, codesOf(examine(t, planting(withDevices))), "no queue limits GPUs")
	for name, cure := range map[string]func(*snapshot.Snapshot){
		"the fix": func(s *snapshot.Snapshot) {
			fixed, _ := config.ParseEdit(nil, []byte(strings.Join(report.Findings[0].Fix[0].Lines, "\n")))
			s.Config.Settings.Devices = fixed.Settings.Devices
		},
		"another class with the same devices": func(s *snapshot.Snapshot) {
			s.DeviceClasses = append(s.DeviceClasses, &cluster.DeviceClass{Name: "other", Resource: cluster.DefaultGPU})
		},
	} {
		assert.Empty(t, codesOf(examine(t, planting(withDevices, limitedGPUs, cure))), name)
	}
}

// heldBy gives a device of a shared pool to a pod of the campus.
func heldBy(uid string, admin bool) func(*snapshot.Snapshot) {
	return func(s *snapshot.Snapshot) {
		results := []resourcev1.DeviceRequestAllocationResult{{Driver: driver, Pool: "rack", Device: uid, AdminAccess: &admin}}
		s.Claims = append(s.Claims, &cluster.ResourceClaim{
			ReservedFor: []string{uid}, Allocation: &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{Results: results}},
		})
	}
}

func TestTwoSchedulersOnOnePoolOfDevices(t *testing.T) {
	assert.Contains(t, only(t, examine(t, planting(heldBy("researchjob", false), heldBy("unihub", false))), SharedDevices, Warning), "default-scheduler allocated some to")
	assert.Empty(t, codesOf(examine(t, planting(heldBy("researchjob", false), heldBy("unihub", true)))))
}
