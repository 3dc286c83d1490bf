package culling

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// viewOfDevices has a class, a device and a claim of each name. The slice of the last is missing.
func viewOfDevices(t *testing.T) *View {
	view := NewView(nil)
	parsed, problems := config.Parse(nil, []byte("devices: [{class: fast, resource: nvidia.com/gpu}]"))
	require.NotNil(t, parsed, problems.String())
	view.Configure(parsed)
	for _, name := range []string{"gpu.example.com", "fast", "nic", "unlisted"} {
		view.Apply(state.Record{Kind: state.KindDeviceClass, Key: name, Value: &cluster.DeviceClass{Name: name, Selectors: []string{`device.driver == "` + name + `"`}}})
		view.Apply(state.Record{Kind: state.KindResourceSlice, Key: name, Value: &cluster.ResourceSlice{Name: name, Spec: resourcev1.ResourceSliceSpec{
			Driver: name, NodeName: new("n"), Pool: resourcev1.ResourcePool{Name: "n", ResourceSliceCount: 1}, Devices: []resourcev1.Device{{Name: "d"}},
		}}})
		view.Apply(state.Record{Kind: state.KindResourceClaim, Key: "hub/" + name, Value: &cluster.ResourceClaim{
			UID: name, Namespace: "hub", Name: name,
			Spec: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "r", FirstAvailable: []resourcev1.DeviceSubRequest{
				{Name: "a", DeviceClassName: name, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1},
			}}}},
			Allocation: &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
				Results: []resourcev1.DeviceRequestAllocationResult{{Request: "r/a", Driver: name, Pool: "n", Device: "d"}},
			}},
		}})
	}
	view.Apply(state.Record{Kind: state.KindResourceSlice, Key: "unlisted"})
	return view
}

func (r *rig) addClaiming(view *View, user, claim string) {
	s := r.add(user, ReachDirect, 0)
	s.Pod.Node, s.Pod.Managed, s.Pod.Jupyter = "n", user != "foreign", &cluster.Jupyter{User: user}
	s.Pod.Devices = &cluster.PodDevices{Claims: []cluster.ResourceClaimUse{{Name: claim}}}
	view.Apply(state.Record{Kind: state.KindPod, Key: user, Value: s.Pod})
}

func TestTheGPUOverrideKnowsClaims(t *testing.T) {
	for policy, want := range map[string]struct{ with, without time.Duration }{
		"timeout: 1h, overrides: [{gpu: true, timeout: 3h}]":  {3 * time.Hour, time.Hour},
		"timeout: 3h, overrides: [{gpu: true, timeout: 1h}]":  {time.Hour, 3 * time.Hour},
		"timeout: 1h, overrides: [{gpu: false, timeout: 3h}]": {time.Hour, 3 * time.Hour},
	} {
		r, view := newRig(t, policy), viewOfDevices(t)
		for user, claim := range map[string]string{
			"by-name": "gpu.example.com", "by-rule": "fast", "sharer": "fast", "foreign": "fast", "networked": "nic", "no-slice": "unlisted", "no-claim": "missing",
		} {
			r.addClaiming(view, user, claim)
		}
		for _, s := range r.servers {
			view.Join("hub", &s.Server)
		}
		r.run(4 * time.Hour)
		assert.Equal(t, map[string]time.Duration{
			"by-name": want.with, "by-rule": want.with, "sharer": want.with, "foreign": want.with,
			"networked": want.without, "no-slice": 3 * time.Hour, "no-claim": 3 * time.Hour,
		}, r.stopped, policy)
	}
}

func TestWhatIsFreedIsTheCharge(t *testing.T) {
	r, view := newRig(t, "timeout: 1h"), viewOfDevices(t)
	charge := resources.FromMap(map[string]int64{"cpu": 1000, "nvidia.com/gpu": 2})
	view.Apply(state.Record{Kind: state.KindCharge, Key: "ada", Value: &state.Charge{Amounts: charge}})
	r.addClaiming(view, "ada", "fast")
	view.Join("hub", &r.servers["ada"].Server)
	r.run(2 * time.Hour)
	assert.Equal(t, schemas.Resources{"cpu": 1000, "nvidia.com/gpu": 2}, r.events[len(r.events)-1].Data.(schemas.NotebookCulled).Freed)
}
