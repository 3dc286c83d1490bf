package devices

import (
	"fmt"
	"strconv"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const driver = "gpu.example.com"

// rig is a registry with a clock, and with the objects that it was given.
type rig struct {
	*Registry
	now     time.Time
	classes map[string]*cluster.DeviceClass
	pods    int
}

func newRig() *rig {
	r := &rig{Registry: NewRegistry(), now: time.Unix(1e9, 0), classes: map[string]*cluster.DeviceClass{}}
	r.addClass("any")
	return r
}

func (r *rig) addClass(name string, selectors ...string) {
	r.classes[name] = &cluster.DeviceClass{Name: name, Selectors: selectors}
	r.Apply(state.Record{Kind: state.KindDeviceClass, Key: name, Value: r.classes[name]})
}

func sliceOf(node string, listed ...resourcev1.Device) *cluster.ResourceSlice {
	for i := range listed {
		listed[i].Name = fmt.Sprint("gpu", i)
		listed[i].Attributes["uuid"] = resourcev1.DeviceAttribute{StringValue: new(node + listed[i].Name)}
	}
	return &cluster.ResourceSlice{Name: node, Spec: resourcev1.ResourceSliceSpec{
		Driver: driver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1}, Devices: listed,
	}}
}

func (r *rig) addNode(slice *cluster.ResourceSlice) *cluster.Node {
	r.Apply(state.Record{Kind: state.KindResourceSlice, Key: slice.Name, Value: slice})
	r.Advance(r.now)
	return r.SetNode(slice.Name, &cluster.Node{Name: slice.Name})
}

func gpu(model string, socket int64) resourcev1.Device {
	return resourcev1.Device{Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"model": {StringValue: &model}, driver + "/socket": {IntValue: &socket}}}
}

func shared(d resourcev1.Device, gibibytes int64) resourcev1.Device {
	d.AllowMultipleAllocations = new(true)
	d.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: *resource.NewQuantity(gibibytes<<30, resource.BinarySI)}}
	return d
}

func request(class string, count int64, expressions ...string) resourcev1.DeviceRequest {
	exact := &resourcev1.ExactDeviceRequest{DeviceClassName: class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: count}
	for _, expression := range expressions {
		exact.Selectors = append(exact.Selectors, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}})
	}
	return resourcev1.DeviceRequest{Name: "gpu", Exactly: exact}
}

// addPod makes a pending pod with a claim of its own.
func (r *rig) addPod(wanted resourcev1.DeviceClaim) *cluster.Pod {
	r.pods++
	name := strconv.Itoa(r.pods)
	r.Apply(state.Record{Kind: state.KindResourceClaim, Key: "default/" + name, Value: &cluster.ResourceClaim{
		UID: "claim" + name, Namespace: "default", Name: name, Version: "1", Owner: name, Spec: wanted,
	}})
	pod := &cluster.Pod{UID: name, Namespace: "default", Name: name, Managed: true, Devices: &cluster.PodDevices{Claims: []cluster.ResourceClaimUse{{Name: name, Template: "t"}}}}
	r.SetPod(name, pod)
	return pod
}

// decide asks until the answer is not put off, and says how many steps that took.
func (r *rig) decide(d *Demand, node *cluster.Node) (fits bool, steps int) {
	for steps = 1; ; steps++ {
		if fits = r.Fits(d, node, PastPlaceholders); fits || !r.Undecided(d) {
			return fits, steps
		}
		for resumed := ""; resumed != d.Key; {
			r.now = r.Next()
			_, resumed = r.Advance(r.now)
		}
	}
}
