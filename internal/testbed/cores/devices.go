package cores

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
)

// gpuDriver is also the name of the class of all its devices.
const gpuDriver = "gpu.example.com"

// everywhere stands for a node, in a slice whose devices every node can reach.
const everywhere = "network"

func (a *apiServer) resourceClaims() []*cluster.ResourceClaim {
	return all[cluster.ResourceClaim](a, state.KindResourceClaim)
}

func (a *apiServer) resourceClaim(name string) *cluster.ResourceClaim {
	claim, _ := a.objects[subject{state.KindResourceClaim, "default/" + name}].(*cluster.ResourceClaim)
	return claim
}

func (a *apiServer) setResourceClaim(claim cluster.ResourceClaim) {
	a.version++
	claim.Namespace, claim.Version = "default", strconv.Itoa(a.version)
	a.set(state.KindResourceClaim, "default/"+claim.Name, &claim)
}

// addClass takes "model=M" for only the devices of that model, and "resource=R".
func (w *world) addClass(name, options string) {
	class := cluster.DeviceClass{Name: name}
	w.parseOptions(options, &class, func(key, value string) {
		if key == "resource" {
			class.Resource = value
		} else {
			class.Selectors = append(class.Selectors, hasAttribute(key, value))
		}
	})
	w.api.set(state.KindDeviceClass, name, &class)
}

// hasAttribute takes the value "slowly-UUID" for a costly selector of one device.
func hasAttribute(name, value string) string {
	if uuid, costly := strings.CutPrefix(value, "slowly-"); costly {
		return fmt.Sprintf("%s.all(a, %[1]s.all(b, %[1]s.all(c, a == c))) && %s", "["+strings.Repeat("1,", 24)+"1]", hasAttribute("uuid", uuid))
	}
	return fmt.Sprintf("device.attributes[%q].%s == %q", gpuDriver, name, value)
}

// addDevices publishes a node's slice. Each word is a count, with a model after "x", and with memory to share after "@".
func (w *world) addDevices(node, words string) {
	slice := cluster.ResourceSlice{Name: node, Spec: resourcev1.ResourceSliceSpec{Driver: gpuDriver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1}}}
	if node == everywhere {
		slice.Spec.NodeName, slice.Spec.AllNodes = nil, new(true)
	}
	for word := range strings.FieldsSeq(words) {
		count, model, memory := w.parseDevices(word)
		for range count {
			name := fmt.Sprint("gpu", len(slice.Spec.Devices))
			device := resourcev1.Device{Name: name, Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"model": {StringValue: &model}, "uuid": {StringValue: new(node + name)}}}
			if memory != nil {
				device.AllowMultipleAllocations, device.Capacity = new(true), map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: *memory}}
			}
			slice.Spec.Devices = append(slice.Spec.Devices, device)
		}
	}
	w.api.set(state.KindResourceSlice, node, &slice)
}

func (w *world) parseDevices(word string) (count int64, model string, memory *resource.Quantity) {
	word, size, shared := strings.Cut(word, "@")
	if shared {
		memory = new(resource.MustParse(size))
	}
	word, model, _ = strings.Cut(word, "x")
	count, err := strconv.ParseInt(word, 10, 64)
	require.NoError(w.t, err)
	return count, model, memory
}

// addResourceClaim takes alternatives, separated by "|". Each is a word as for addDevices, perhaps after a class and ":".
func (w *world) addResourceClaim(name, owner, alternatives string) {
	request := resourcev1.DeviceRequest{Name: "gpu"}
	for i, word := range strings.Split(alternatives, "|") {
		one := resourcev1.DeviceSubRequest{Name: fmt.Sprint("choice", i), DeviceClassName: gpuDriver, AllocationMode: resourcev1.DeviceAllocationModeExactCount}
		if class, rest, named := strings.Cut(word, ":"); named {
			one.DeviceClassName, word = class, rest
		}
		count, model, memory := w.parseDevices(word)
		if one.Count = count; model != "" {
			one.Selectors = []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: hasAttribute("model", model)}}}
		}
		if memory != nil {
			one.Capacity = &resourcev1.CapacityRequirements{Requests: map[resourcev1.QualifiedName]resource.Quantity{"memory": *memory}}
		}
		request.FirstAvailable = append(request.FirstAvailable, one)
	}
	if one := request.FirstAvailable[0]; len(request.FirstAvailable) == 1 {
		request.FirstAvailable, request.Exactly = nil, &resourcev1.ExactDeviceRequest{
			DeviceClassName: one.DeviceClassName, AllocationMode: one.AllocationMode, Count: one.Count, Selectors: one.Selectors, Capacity: one.Capacity,
		}
	}
	w.api.setResourceClaim(cluster.ResourceClaim{UID: "claim-" + name, Name: name, Owner: owner, Spec: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{request}}})
}

// parseClaims reads "devices=..." for a claim of the pod's own, "shares=NAME" for one that it names, and "template=NAME" for one that is not made.
func (w *world) parseClaims(pod *cluster.Pod, key, value string) bool {
	var use cluster.ResourceClaimUse
	earlier := cmp.Or(pod.Devices, &cluster.PodDevices{}).Claims
	switch key {
	case "devices":
		use = cluster.ResourceClaimUse{Name: pod.Name + strings.Repeat("-more", len(earlier)), Template: "gpus"}
		w.addResourceClaim(use.Name, pod.UID, value)
	case "shares":
		use.Name = value
	case "template":
		use.Template = value
	default:
		return false
	}
	pod.Devices = &cluster.PodDevices{Claims: append(slices.Clip(earlier), use)}
	return true
}

// bindClaims has the shell's preconditions. Like the API server, it would take one device for two claims, so that fails the test.
func (w *world) bindClaims(bind scheduling.ClaimBind) bool {
	for _, write := range bind.Writes {
		claim := w.api.resourceClaim(write.Name)
		if claim == nil && len(write.Extended) > 0 && w.api.pod(bind.Pod.UID) != nil {
			claim = &cluster.ResourceClaim{UID: "claim-" + write.Name, Name: write.Name, Owner: bind.Pod.UID}
		}
		if claim == nil || claim.Allocation == nil && write.Allocated || claim.Allocation != nil && devicesOf(claim.Allocation) != devicesOf(&write.Allocation) {
			return false
		}
		written := *claim
		if written.Allocation == nil {
			written.Allocation, written.Protected = &write.Allocation, true
			w.logf("%s allocated %s", bind.Pod.Name, devicesOf(written.Allocation))
		}
		if !slices.Contains(written.ReservedFor, bind.Pod.UID) {
			written.ReservedFor = append(slices.Clip(written.ReservedFor), bind.Pod.UID)
			w.api.setResourceClaim(written)
		}
		w.requireNoDeviceTwice()
	}
	return true
}

func devicesOf(allocation *resourcev1.AllocationResult) string {
	var names []string
	for _, result := range allocation.Devices.Results {
		names = append(names, result.Pool+"/"+result.Device)
	}
	return strings.Join(names, " ")
}

func (w *world) requireNoDeviceTwice() {
	used := map[string]int64{}
	for _, claim := range w.api.resourceClaims() {
		for _, result := range resultsOf(claim) {
			name := result.Pool + "/" + result.Device
			used[name] += w.api.thousandthsOf(&result)
			require.LessOrEqual(w.t, used[name], int64(1000), "%s is given twice, also to %s", name, claim.Name)
		}
	}
}

func resultsOf(claim *cluster.ResourceClaim) []resourcev1.DeviceRequestAllocationResult {
	if claim == nil || claim.Allocation == nil {
		return nil
	}
	return claim.Allocation.Devices.Results
}

func (a *apiServer) thousandthsOf(result *resourcev1.DeviceRequestAllocationResult) int64 {
	slice, _ := a.objects[subject{state.KindResourceSlice, result.Pool}].(*cluster.ResourceSlice)
	if consumed, shared := result.ConsumedCapacity["memory"]; shared && slice == nil {
		return 0
	} else if shared {
		for _, device := range slice.Spec.Devices {
			if size := device.Capacity["memory"].Value; device.Name == result.Device {
				return 1000 * consumed.Value() / size.Value()
			}
		}
	}
	return 1000
}

// requireReserved is what a kubelet demands of a pod that is bound to its node.
func (w *world) requireReserved(pod *cluster.Pod) {
	if pod.Devices == nil {
		return
	}
	for _, use := range pod.Devices.Claims {
		claim := w.api.resourceClaim(use.Name)
		require.NotEmpty(w.t, resultsOf(claim), "%s is bound without its devices", pod.Name)
		require.Contains(w.t, claim.ReservedFor, pod.UID)
		for _, result := range resultsOf(claim) {
			require.Contains(w.t, []string{pod.Node, everywhere}, result.Pool, "%s is bound away from its devices", pod.Name)
		}
	}
}

func (w *world) releaseClaim(release scheduling.ClaimRelease) bool {
	claim := w.api.resourceClaim(release.Name)
	if claim == nil || claim.Version != release.Version {
		return claim == nil
	}
	for _, uid := range claim.ReservedFor {
		require.True(w.t, w.api.pod(uid) == nil || w.api.pod(uid).Node == "", "the devices of %s are taken while it runs", uid)
	}
	w.logf("%s gave back %s", release.Pod.Name, devicesOf(claim.Allocation))
	released := *claim
	released.Allocation, released.ReservedFor = nil, nil
	w.api.setResourceClaim(released)
	return true
}

// releaseUnused does the controller's part, and reports whether there was any.
func (w *world) releaseUnused() (changed bool) {
	for _, claim := range w.api.resourceClaims() {
		kept := *claim
		kept.ReservedFor = slices.DeleteFunc(slices.Clone(claim.ReservedFor), func(uid string) bool {
			pod := w.api.pod(uid)
			return pod == nil || pod.Terminating && pod.Node == ""
		})
		switch {
		case claim.Owner != "" && w.api.pod(claim.Owner) == nil:
			w.api.set(state.KindResourceClaim, "default/"+claim.Name, nil)
		case len(kept.ReservedFor) == len(claim.ReservedFor):
			continue
		case len(kept.ReservedFor) == 0:
			kept.Allocation = nil
			fallthrough
		default:
			w.api.setResourceClaim(kept)
		}
		changed = true
	}
	return changed
}

// relistClaims ends a freeze as a watch that has expired does: of all that happened to a claim, only the last state shows.
func (w *world) relistClaims() {
	w.run()
	w.lateClaims = slices.DeleteFunc(w.lateClaims, func(record state.Record) bool {
		return record.Value != w.api.objects[subject{record.Kind, record.Key}] || record.Value == nil && w.stream.latest[subject{record.Kind, record.Key}] == 0
	})
	w.claimsFrozen = false
}

func (w *world) describeCharge(uid string) {
	w.run()
	charges := w.api.pod(uid).Requests
	if at := w.stream.latest[subject{state.KindCharge, uid}]; at != 0 {
		if charge := state.ValueOf[state.Charge](w.stream.records[at-w.stream.first]); charge != nil {
			charges = charge.Amounts
		}
	}
	w.logf("%s is charged %s", uid, charges)
}
