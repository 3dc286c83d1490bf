package watcher

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	resourcev1alpha3 "k8s.io/api/resource/v1alpha3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

var deviceRecords = []string{"resourceslice s", "resourceclaim ns/c", "deviceclass gpu"}

func claimOf(devices ...string) *resourcev1.ResourceClaim {
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "c"}}
	for _, device := range devices {
		claim.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{{Device: device}}}}
	}
	return claim
}

func rigWithDevices(t *testing.T) *rig {
	r := newRig(t, claimOf(), &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "s"}}, &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}})
	r.answerForDevices(nil)
	return r
}

func (r *rig) answerForDevices(err error) {
	for _, resource := range []string{"resourceslices", "resourceclaims", "deviceclasses"} {
		r.fail("list "+resource, err)
	}
}

// changes is after without the heartbeats that come first and repeat what stood.
func (r *rig) changes(duration time.Duration) []string {
	lines := r.after(duration)
	if len(lines) > 0 && lines[0] == "synced" {
		return lines[1:]
	}
	return lines
}

// withoutProblems leaves out a record that is in no order with the others.
func withoutProblems(lines []string) []string {
	return slices.DeleteFunc(lines, func(line string) bool { return line == "problems current" })
}

func TestWhereDevicesAreServedTheViewWaitsForThem(t *testing.T) {
	for _, call := range []string{"list resourceclaims", "watch resourceclaims", "list resourceslices", "list deviceclasses", "list devicetaintrules"} {
		synctest.Test(t, func(t *testing.T) {
			r := rigWithDevices(t)
			r.fail(call, errors.New("overloaded"))
			assert.NotContains(t, append(r.start(), r.after(time.Minute)...), "synced", call)
			r.fail(call, nil)
			lines := r.after(5 * time.Second)
			assert.ElementsMatch(t, deviceRecords, lines[:3], call)
			assert.Equal(t, []string{"synced"}, lines[3:], call)

			r.fail("watch resourceclaims", errors.New("overloaded"))
			r.watch("resourceclaims").Stop()
			assert.Equal(t, []string{"unsynced"}, r.changes(time.Minute), call)
		})
	}
}

func TestTheDeviceAPIIsFoundWhenItAppears(t *testing.T) {
	for _, refusal := range []error{errAbsent, errForbidden} {
		synctest.Test(t, func(t *testing.T) {
			r := rigWithDevices(t)
			r.answerForDevices(refusal)
			assert.Equal(t, []string{"unsynced", "config current", "synced"}, r.start())
			r.answerForDevices(errors.New("overloaded"))
			assert.Empty(t, r.changes(time.Hour))
			assert.Less(t, len(r.calls("list", "resourceclaims")), 130)

			r.answerForDevices(nil)
			lines := r.changes(lookAgainEvery)
			require.Len(t, lines, 5)
			assert.Equal(t, []string{"unsynced", "synced"}, []string{lines[0], lines[4]})
			assert.ElementsMatch(t, deviceRecords, lines[1:4])
		})
	}
}

func TestSlicesAreNeverPublishedWithoutClaims(t *testing.T) {
	for _, call := range []string{"list resourceclaims", "watch resourceclaims"} {
		synctest.Test(t, func(t *testing.T) {
			r := rigWithDevices(t)
			r.start()
			r.fail(call, errForbidden)
			assert.Equal(t, []string{"unsynced", "delete resourceslice s", "delete resourceclaim ns/c", "synced"}, withoutProblems(r.start()), call)
			r.after(time.Minute)
			problem := held[state.Problems](r, state.KindProblems, state.Only).Items[0]
			assert.Equal(t, state.ProblemDevicesUnreadable, problem.Code)
			assert.Equal(t, "The watcher may not read resourceclaims of resource.k8s.io, so no device is allocated", problem.Message)

			r.fail(call, nil)
			assert.Subset(t, r.after(time.Minute), []string{"resourceslice s", "resourceclaim ns/c", "delete problems current"})
		})
	}
}

func TestOnlyARefusalThatLastsWithdrawsTheDevices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rigWithDevices(t)
		r.start()
		refuse := func() {
			r.after(time.Minute)
			r.fail("watch resourceclaims", errForbidden)
			r.watch("resourceclaims").Stop()
			assert.Equal(t, []string{"unsynced"}, r.changes(refusalGrace/2))
		}
		refuse()
		r.fail("watch resourceclaims", nil)
		assert.Equal(t, []string{"synced"}, r.after(time.Minute))

		refuse()
		r.fail("list resourceclaims", errForbidden)
		r.worker.Apply(syncRequest("open"))
		assert.Equal(t, []string{"delete resourceslice s", "delete resourceclaim ns/c", "unsynced open", "synced open"}, r.after(time.Minute)[:4])
	})
}

func TestSyncRequestIsEchoedBehindTheAllocationsThatTheWatchMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rigWithDevices(t)
		assert.Contains(t, r.start(syncRequest("standing")), "synced standing")
		require.NoError(t, r.api.Tracker().Update(resourcev1.SchemeGroupVersion.WithResource("resourceclaims"), claimOf("gpu-0"), "ns"))
		r.fail("list resourceclaims", errors.New("overloaded"))
		r.worker.Apply(syncRequest("one"))
		assert.False(t, slices.ContainsFunc(r.after(time.Minute), func(line string) bool { return strings.HasSuffix(line, " one") }))
		r.fail("list resourceclaims", nil)
		assert.Equal(t, []string{"resourceclaim ns/c", "unsynced one", "synced one"}, r.after(5*time.Second))
	})
}

func TestTaintRulesAreReadInTheVersionThatIsServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, &resourcev1alpha3.DeviceTaintRule{ObjectMeta: metav1.ObjectMeta{Name: "r"}, Spec: resourcev1alpha3.DeviceTaintRuleSpec{
			DeviceSelector: &resourcev1alpha3.DeviceTaintSelector{Pool: new("p")}, Taint: resourcev1alpha3.DeviceTaint{Key: "k", Effect: "NoSchedule"},
		}})
		r.fail("list devicetaintrules", nil)
		r.api.PrependReactor("list", "devicetaintrules", func(action clienttesting.Action) (bool, runtime.Object, error) {
			return action.GetResource().Version != "v1alpha3", nil, errAbsent
		})
		r.start()
		assert.Equal(t, &cluster.DeviceTaintRule{
			Selector: &resourcev1.DeviceTaintSelector{Pool: new("p")}, Taint: resourcev1.DeviceTaint{Key: "k", Effect: "NoSchedule"},
		}, held[cluster.DeviceTaintRule](r, state.KindDeviceTaintRule, "r"))
	})
}

func TestAStandbyHandsOverItsClaimsAndSlices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rigWithDevices(t)
		r.start()
		r.standBy()
		r.api.ClearActions()
		assert.Equal(t, []string{"unsynced", "synced"}, r.start())
		for _, call := range append(r.calls("list", "resourceclaims"), r.calls("list", "resourceslices")...) {
			assert.EqualValues(t, 1, call.(clienttesting.ListActionImpl).ListOptions.Limit)
		}
		r.watch("resourceclaims").Modify(claimOf("gpu-0"))
		assert.Equal(t, []string{"resourceclaim ns/c"}, r.after(0))
	})
}

func TestNoOversizeObjectOfDevicesGoesInSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rigWithDevices(t)
		r.start()
		huge := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{Key: strings.Repeat("x", 1<<20)}}}}}
		claim := claimOf("gpu-0")
		claim.Status.Allocation.NodeSelector = huge
		r.watch("resourceclaims").Modify(claim)
		slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "s"}, Spec: resourcev1.ResourceSliceSpec{Devices: []resourcev1.Device{{NodeSelector: huge}}}}
		r.watch("resourceslices").Modify(slice)
		r.after(reviewInterval)

		shrunk := held[cluster.ResourceClaim](r, state.KindResourceClaim, "ns/c")
		assert.Equal(t, claimOf("gpu-0").Status.Allocation, shrunk.Allocation)
		assert.NotEmpty(t, shrunk.Unsupported)
		assert.Empty(t, held[cluster.ResourceSlice](r, state.KindResourceSlice, "s").Spec.Devices)
		assert.Contains(t, held[state.Problems](r, state.KindProblems, state.Only).Items[0].Message, "The resourceslice s takes more than a megabyte")
		r.watch("resourceslices").Delete(slice)
		assert.Contains(t, r.after(reviewInterval), "delete problems current")
	})
}

func TestAShrunkPodWithClaimsIsStillAnAsk(t *testing.T) {
	devices := &cluster.PodDevices{Claims: []cluster.ResourceClaimUse{{Name: "c"}}}
	shrunk := shrinkPod(cluster.Pod{Managed: true, Withheld: true, Devices: devices, Member: &cluster.Member{}})
	assert.True(t, shrunk.IsAsk())
	assert.Equal(t, devices, shrunk.Devices)
}
