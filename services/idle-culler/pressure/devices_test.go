package pressure

import (
	"fmt"
	"testing"
	"time"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const gpuClass = "gpu.nvidia.com"

func limitedTo(maximum string) string {
	return `partitions: [{name: default, placementrules: [{name: provided}], queues: [{name: root, submitacl: "*", queues: [
  {name: lab, resources: {max: {` + maximum + `}}, queues: [{name: a}, {name: b}]}]}]}]`
}

// gpuNode has the devices gpu-0 and so on, each with its index as an attribute.
func (r *rig) gpuNode(name string, gpus int64) {
	r.node(name, 64)
	slice := &cluster.ResourceSlice{Name: name, Spec: resourcev1.ResourceSliceSpec{Driver: gpuClass, NodeName: &name, Pool: resourcev1.ResourcePool{Name: name, ResourceSliceCount: 1}}}
	for i := range gpus {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{
			Name: fmt.Sprint("gpu-", i), Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"index": {IntValue: &i}},
		})
	}
	r.put(state.KindResourceSlice, name, slice)
	r.put(state.KindDeviceClass, gpuClass, &cluster.DeviceClass{Name: gpuClass, Resource: cluster.DefaultGPU})
}

func claimNamed(name string, selectors ...string) *cluster.ResourceClaim {
	request := &resourcev1.ExactDeviceRequest{DeviceClassName: gpuClass, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1}
	for _, selector := range selectors {
		request.Selectors = append(request.Selectors, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: selector}})
	}
	return &cluster.ResourceClaim{UID: name, Namespace: "hub", Name: name, Spec: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "r", Exactly: request}}}}
}

func (r *rig) claiming(claim *cluster.ResourceClaim) edit {
	r.put(state.KindResourceClaim, "hub/"+claim.Name, claim)
	return func(p *cluster.Pod) {
		p.Devices = &cluster.PodDevices{Claims: []cluster.ResourceClaimUse{{Name: claim.Name}}}
	}
}

// holding allocates a device of the node n for some pods.
func (r *rig) holding(device string, pods ...string) edit {
	claim := claimNamed(device)
	claim.Protected, claim.ReservedFor, claim.Allocation = true, pods, &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
		Results: []resourcev1.DeviceRequestAllocationResult{{Request: "r", Driver: gpuClass, Pool: "n", Device: device}},
	}}
	return r.claiming(claim)
}

func oneGPU(p *cluster.Pod) {
	p.Requests = p.Requests.Plus(resources.List{{Name: cluster.DefaultGPU, Value: resources.Thousandths}})
}

func TestAnIdleServerGivesUpItsDevice(t *testing.T) {
	for name, test := range map[string]struct {
		wants func(*rig) edit
		stops string
	}{
		"a claim":              {func(r *rig) edit { return r.claiming(claimNamed("any")) }, "ada"},
		"an extended resource": {func(*rig) edit { return oneGPU }, "ada"},
		"a selector": {func(r *rig) edit {
			return r.claiming(claimNamed("second", `device.attributes["gpu.nvidia.com"].index == 1`))
		}, "bo"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, roomy, fixedSize)
			r.server("plain", "n", 1, 90)
			r.server("ada", "n", 1, 60, r.holding("gpu-0", "ada"))
			r.server("bo", "n", 1, 30, r.holding("gpu-1", "bo"), movable)
			r.gpuNode("n", 2)
			r.ask("new", 1, state.AtMaximum, state.Denied, test.wants(r))
			r.expect(CauseRoom, []string{test.stops})
			r.Stopping(test.stops, r.now)
			r.expectNothing()
			r.put(state.KindPod, test.stops, nil)
			r.expectNothing()
		})
	}
}

func TestEachDeviceAdmitsOneClaimHoweverManyPodsShareIt(t *testing.T) {
	r := newRig(t, roomy, fixedSize)
	r.gpuNode("n", 3)
	r.server("ada", "n", 1, 60, r.holding("gpu-0", "ada"))
	r.server("bo", "n", 1, 30, r.holding("gpu-1", "bo"))
	r.server("cy", "n", 1, 20, r.holding("gpu-2", "cy"))
	shared := r.claiming(claimNamed("shared"))
	r.ask("first", 1, state.AtMaximum, state.Denied, shared)
	r.ask("second", 1, state.AtMaximum, state.Denied, shared)
	r.expect(CauseRoom, []string{"ada"})
	r.ask("wants-the-same", 1, state.AtMaximum, state.Denied, r.claiming(claimNamed("picky", `device.attributes["gpu.nvidia.com"].index == 0`)))
	r.ask("third", 1, state.AtMaximum, state.Denied, r.claiming(claimNamed("own")))
	r.expect(CauseRoom, []string{"ada"}, []string{"bo"})
}

func TestASharedClaimIsFreedOnlyWithItsLastPod(t *testing.T) {
	for cause, gpus := range map[string]struct{ quota, devices int64 }{CauseQuota: {1, 2}, CauseRoom: {2, 1}} {
		r := newRig(t, limitedTo(fmt.Sprint("nvidia.com/gpu: ", gpus.quota)), fixedSize)
		r.gpuNode("n", gpus.devices)
		shared := r.holding("gpu-0", "ada", "bo")
		r.server("ada", "n", 1, 60, shared)
		r.pod("bo", "n", 1, shared, in("root.lab.b"))
		r.ask("new", 1, state.AtMaximum, state.Denied, r.claiming(claimNamed("own")))
		r.expectNothing()
		r.idle = append(r.idle, Candidate{PodUID: "bo"})
		r.expect(cause, []string{"ada", "bo"})

		r.Stopping("ada", r.now)
		r.expect(cause, []string{"bo"})
		r.put(state.KindPod, "ada", nil)
		r.expect(cause, []string{"bo"})
	}
}

func TestAPlaceholdersDeviceNeedsNoStop(t *testing.T) {
	r := newRig(t, roomy, fixedSize)
	r.gpuNode("n", 2)
	r.server("ada", "n", 1, 60, r.holding("gpu-0", "ada"))
	r.pod("seat", "n", 1, r.holding("gpu-1", "seat"), placeholder)
	r.ask("new", 1, state.AtMaximum, state.Denied, r.claiming(claimNamed("own")))
	r.expectNothing()
}

func TestAnIdleServerGivesUpTheQuotaOfItsModel(t *testing.T) {
	const flavors = `
flavors:
  - {name: a100, resource: nvidia.com/gpu, nodeSelector: {model: a100}}
  - {name: t4, resource: nvidia.com/gpu, nodeSelector: {model: t4}}`
	r := newRig(t, limitedTo("flavor.tidemark.dev/a100: 1, flavor.tidemark.dev/t4: 1"), fixedSize+flavors)
	for _, model := range []string{"a100", "t4"} {
		r.node(model, 64, func(n *cluster.Node) {
			n.Labels["model"], n.Allocatable = model, n.Allocatable.Plus(resources.List{{Name: cluster.DefaultGPU, Value: 4 * resources.Thousandths}})
		})
	}
	r.pod("on-a100", "a100", 1, oneGPU)
	r.server("on-t4", "t4", 1, 60, oneGPU)
	r.put(state.KindCharge, "new", &state.Charge{Amounts: resources.List{{Name: resources.FlavorPrefix + "a100", Value: resources.Thousandths}}})
	r.ask("new", 1, state.AtMaximum, state.Denied, oneGPU)
	r.expect(CauseQuota, []string{"on-t4"})
	r.idle = append(r.idle, Candidate{PodUID: "on-a100"})
	r.expect(CauseQuota, []string{"on-a100"})
}

func TestAClaimIsChargedForWhatOnlyANamespaceLimits(t *testing.T) {
	r, quota := newRig(t, config.UnlimitedQueues, fixedSize), fmt.Sprintf(`{%q: "1"}`, resources.ClassPrefix+gpuClass)
	r.put(state.KindNamespace, "hub", &cluster.Namespace{Name: "hub", Annotations: map[string]string{"yunikorn.apache.org/namespace.quota": quota}})
	r.gpuNode("n", 2)
	r.server("ada", "n", 1, 60, r.holding("gpu-0", "ada"))
	r.ask("new", 1, state.AtMaximum, state.Denied, in("root.hub"), r.claiming(claimNamed("own")))
	r.expect(CauseQuota, []string{"ada"})
}

func TestNoServerIsStoppedForWhatABudgetRefuses(t *testing.T) {
	r := newRig(t, roomy, fixedSize+`
flavors: [{name: a100, resource: nvidia.com/gpu, nodeSelector: {model: a100}}, {name: t4, resource: nvidia.com/gpu, nodeSelector: {model: t4}}]
budgets:
  - {name: cores, queue: root.lab, per: user, period: day, hours: {cpu: 1}}
  - {name: dear, queue: root.lab, period: day, hours: {flavor.tidemark.dev/a100: 0}}`)
	for _, model := range []string{"a100", "t4"} {
		r.node(model, 64, func(n *cluster.Node) {
			n.Labels["model"], n.Allocatable = model, n.Allocatable.Plus(resources.List{{Name: cluster.DefaultGPU, Value: resources.Thousandths}})
		})
	}
	r.server("on-a100", "a100", 1, 90, oneGPU)
	r.pod("on-t4", "t4", 1, oneGPU)
	r.put(state.KindCharge, "new", &state.Charge{Amounts: resources.List{{Name: resources.FlavorPrefix + "t4", Value: resources.Thousandths}}})
	r.ask("new", 1, state.AtMaximum, state.Denied, oneGPU)
	r.expectNothing()
	r.idle = append(r.idle, Candidate{PodUID: "on-t4"})
	r.expect(CauseRoom, []string{"on-t4"})

	// The core has yet to change the attempt.
	r.put(state.KindSpending, state.Only, &cluster.Spending{Budgets: []cluster.BudgetSpending{
		{Queue: "root.lab", PerUser: true, Resource: resources.CPU, Start: noon.Add(-12 * time.Hour), Seconds: map[string]float64{"new": 3600}},
	}})
	r.expectNothing()
	r.now = noon.Add(12 * time.Hour)
	r.expect(CauseRoom, []string{"on-t4"})
}
