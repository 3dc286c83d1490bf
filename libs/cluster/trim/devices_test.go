package trim

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func TestAPodsClaimsAreResolved(t *testing.T) {
	pod := fromYAML[corev1.Pod](t, `
spec:
  resourceClaims:
    - {name: a, resourceClaimName: shared}
    - {name: b, resourceClaimName: shared}
    - {name: c, resourceClaimName: made}
    - {name: d, resourceClaimTemplateName: t}
    - {name: e, resourceClaimTemplateName: t}
    - {name: f, resourceClaimTemplateName: t}
    - {name: needless, resourceClaimTemplateName: t}
status:
  resourceClaimStatuses: [{name: d, resourceClaimName: made}, {name: needless}]
  extendedResourceClaimStatus: {resourceClaimName: extended}`)
	assert.Equal(t, &cluster.PodDevices{
		Claims:   []cluster.ResourceClaimUse{{Name: "shared"}, {Name: "made", Template: "t"}, {Template: "t"}, {Template: "t"}},
		Extended: "extended",
	}, Pod(pod).Devices)
	assert.Nil(t, Pod(&corev1.Pod{}).Devices)
}

func TestAPendingPodWithClaimsIsWithheldAndStillAnAsk(t *testing.T) {
	for _, labels := range []map[string]string{nil, {coschedulingLabel: "gang"}} {
		pod := managedPod(labels, nil)
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{ResourceClaimName: new("gpu")}}
		states := func() []bool { return []bool{Pod(pod).Withheld, Pod(pod).Gated(), Pod(pod).IsAsk()} }
		assert.Equal(t, []bool{true, false, true}, states())
		assert.Nil(t, Pod(pod).Constraints)

		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "g"}}
		assert.Equal(t, []bool{true, true, false}, states())
		pod.Spec.SchedulerName = "other"
		assert.Equal(t, []bool{true, true, false}, states())
		pod.Spec.SchedulingGates = nil
		assert.Equal(t, []bool{false, false, false}, states())
		pod.Spec.SchedulerName, pod.Spec.NodeName = cluster.SchedulerName, "n1"
		assert.Equal(t, []bool{false, false, false}, states())
	}
}

const allocatedClaim = `
metadata:
  {uid: u, namespace: ns, name: c, resourceVersion: "7", finalizers: [resource.kubernetes.io/delete-protection], ownerReferences: [{uid: o}, {uid: p, controller: true}]}
spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu}}]}}
status:
  allocation:
    devices:
      results: [{request: r, driver: d, pool: p, device: a, bindingConditions: [Attached, Ready], bindingFailureConditions: [Broken]}]
      config: [{source: FromClass, opaque: {driver: d, parameters: {}}}]
  reservedFor: [{resource: pods, uid: p}, {apiGroup: example.com, resource: pods, uid: q}]
`

func TestAClaimKeepsItsAllocationWithoutTheConfiguration(t *testing.T) {
	claim := fromYAML[resourcev1.ResourceClaim](t, allocatedClaim)
	assert.Equal(t, &cluster.ResourceClaim{
		UID: "u", Namespace: "ns", Name: "c", Version: "7", Owner: "p", Protected: true, Spec: claim.Spec.Devices,
		Allocation:  &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{Results: claim.Status.Allocation.Devices.Results}},
		ReservedFor: []string{"p"}, ReservedForOthers: 1, Unready: true,
	}, ResourceClaim(claim))
	assert.Len(t, claim.Status.Allocation.Devices.Config, 1)
}

func TestBindingConditions(t *testing.T) {
	for device, want := range map[string][]any{
		`device: a, conditions: [{type: Attached, status: "True"}, {type: Ready, status: "True"}]`:  {false, ""},
		`device: b, conditions: [{type: Attached, status: "True"}, {type: Ready, status: "True"}]`:  {true, ""},
		`device: a, conditions: [{type: Attached, status: "False"}, {type: Ready, status: "True"}]`: {true, ""},
		`device: a, conditions: [{type: Broken, status: "True"}]`:                                   {true, "Broken"},
		`device: a, shareID: other, conditions: [{type: Broken, status: "True"}]`:                   {true, ""},
	} {
		claim := ResourceClaim(fromYAML[resourcev1.ResourceClaim](t, allocatedClaim+"  devices: [{driver: d, pool: p, "+device+"}]"))
		assert.Equal(t, want, []any{claim.Unready, claim.Failure}, device)
	}
}

func TestAClaimPastALimitKeepsItsDevices(t *testing.T) {
	for request, want := range map[string]string{
		`exactly: {selectors: [{cel: {expression: ` + strings.Repeat("x", 63<<10) + `}}]}`: "",
		`exactly: {selectors: [{cel: {expression: ` + strings.Repeat("x", 64<<10) + `}}]}`: "a spec of more than 64 KiB",
		`exactly: {capacity: {requests: {memory: 1Ei}}}`:                                   "",
		`exactly: {capacity: {requests: {memory: "1e999999999"}}}`:                         "a request for a capacity of more than 2^63",
		`firstAvailable: [{capacity: {requests: {memory: "-1e99"}}}]`:                      "a request for a capacity of more than 2^63",
	} {
		claim := ResourceClaim(fromYAML[resourcev1.ResourceClaim](t, strings.Replace(allocatedClaim, "exactly: {deviceClassName: gpu}", request, 1)))
		assert.Equal(t, want, claim.Unsupported)
		assert.Equal(t, want != "", claim.Spec.Requests == nil)
		assert.Len(t, claim.Allocation.Devices.Results, 1)
	}
}
