package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

// The core sees none of its allocations come back. It is killed twice between allocating and binding, and each
// time its successor finds older pods, which would take the same devices.
func TestNoDeviceIsGivenTwice(t *testing.T) {
	c := labtest.NewWithDevices(t)
	n := newTenant(t, c.Case, "free")
	rivals := n.claimant("rival").Gate("example.com/later").Copies(20)
	c.Create(queuesFor(nil))
	c.Create(slices.Concat(rivals, n.claimant("job").Copies(80))...)
	product := c.StartProduct()
	c.AwaitTally(lab.Tally{lab.Marked: 80, lab.Gated: 20})

	watch := product.Proxy.Stall(lab.Watches("resourceclaims"))
	nodes := 0
	add := func(count int) {
		for range count {
			nodes++
			n.equip(fmt.Sprint("node", nodes), 8)
		}
	}
	awaitFull := func() {
		c.Await(fmt.Sprint(8*nodes, " pods are bound"), func() bool { return c.Tally()[lab.Bound] >= 8*nodes })
	}
	add(4)
	awaitFull()
	for i, wiped := range []bool{false, true} {
		binds := product.Proxy.Fail(lab.AnyBind(), http.StatusInternalServerError)
		add(3)
		awaitHits(c.Case, binds, 1)
		product.Core.Kill()
		if wiped {
			require.NoError(t, product.NATS.Wipe(t.Context()))
		}
		for _, rival := range rivals[10*i:][:10] {
			patchPod(t, c.Case, rival.(*lab.PodBuilder).Name, `{"spec":{"schedulingGates":null}}`)
		}
		binds.Lift()
		c.Start(product.Core)
		awaitFull()
	}
	assert.Positive(t, watch.Hits())
	watch.Lift()
	settle(c.Case)
	c.AwaitTally(lab.Tally{lab.Bound: 80, lab.Marked: 20})
	assert.Equal(t, 80, c.Allocations.Taken())
}

func TestClaims(t *testing.T) {
	c := labtest.NewWithDevices(t)
	stories := map[string]func(tenant){
		"huge":         aHugeCountIsBlocked,
		"missing":      aMissingClaimOrClassBuysNothing,
		"extended":     containersShareOutAnExtendedResource,
		"alternatives": theEarlierAlternativeChoosesTheNode,
		"conditions":   aPodWaitsForItsBindingConditions,
		"priority":     aHigherPriorityTakesTheDeviceThatItNeeds,
		"guarantee":    aGuaranteeTakesADevice,
		"gang":         aGangGetsAllItsDevicesOrNone,
		"shared":       aSharedClaimIsChargedOnce,
		"flavors":      aPodGoesToTheModelThatHasQuota,
		"mig":          aPartitionIsChargedAsAFraction,
	}
	createPriorities(c.Case)
	c.Create(queuesFor(stories,
		lab.Queue("guarantee").Set("resources", map[string]any{"guaranteed": map[string]string{"guarantee.example.com/gpu": "1"}}).
			Set("properties", map[string]string{"preemption.delay": "1ms"}),
		atMost("shared", "shared.example.com/gpu", "1"), atMost("handover", "handover.example.com/gpu", "1"),
		atMost("flavors", "flavor.tidemark.dev/a100", "1"), atMost("mig", "nvidia.com/gpu", "1"),
	).Settings(`
devices:
- {class: mig.example.com, attributes: {profile: 3g.20gb}, resource: nvidia.com/gpu, charge: 3/7}
- {class: mig.example.com, resource: nvidia.com/gpu, charge: 1/7}
flavors:
- {name: a100, resource: flavors.example.com/gpu, nodeSelector: {model: a100}}
- {name: t4, resource: flavors.example.com/gpu, nodeSelector: {model: t4}}
`))
	c.StartUp()
	t.Run("handover", func(t *testing.T) {
		aDeviceThatIsBeingReleasedBuysNothing(newTenant(t, c.Case, "handover"), c.Controller)
	})
	playAll(t, c.Case, stories)
}

// A device is free only once the controller has released its claim, a moment after the pod's quota is.
func aDeviceThatIsBeingReleasedBuysNothing(n tenant, controller *lab.Process) {
	n.equip("node", 1)
	first, next := n.claimant("first"), n.claimant("next")
	n.run(first)
	n.awaitFirst(next, lab.QuotaExceeded)

	controller.Pause()
	defer controller.Resume()
	n.Finish(first)
	settle(n.Case)
	require.NotEqual(n.t, lab.Bound, n.State(next.Name))
	controller.Resume()
	n.AwaitSeated(next.Name)
}

func aHugeCountIsBlocked(n tenant) {
	n.equip("node", 1)
	n.template("huge", lab.DeviceRequest("a", n.driver, 1<<62), lab.DeviceRequest("b", n.driver, 1<<62))
	huge := n.pod("huge").ClaimFrom(n.own("huge"))
	n.awaitFirst(huge, lab.Blocked)
	n.run(n.claimant("modest"))
	n.AwaitHistory(huge.Name, lab.Blocked)
}

func aMissingClaimOrClassBuysNothing(n tenant) {
	n.equip("node", 2)
	claim, class := lab.ResourceClaim(n.own("late"), n.request(1)), lab.DeviceClass(n.driver)
	class.Name = n.own("class")
	n.template("classless", lab.DeviceRequest("gpu", class.Name, 1))
	for missing, pod := range map[lab.Object]*lab.PodBuilder{
		claim: n.pod("no-claim").Claim(claim.Name), class: n.pod("no-class").ClaimFrom(n.own("classless")),
	} {
		n.Create(pod)
		n.Await(pod.Name+" is told what is missing", func() bool {
			return n.State(pod.Name) == lab.Blocked &&
				strings.Contains(conditionOf(n.t, getPod(n.t, n.Case, pod.Name), corev1.PodScheduled).Message, missing.GetName())
		})
		n.Create(lab.Raw(missing))
		n.AwaitHistory(pod.Name, lab.Blocked, lab.Bound)
	}
}

// The pod needs four devices at a time: the init container ends before the two that follow it start.
func containersShareOutAnExtendedResource(n tenant) {
	n.equip("node", 4)
	container := func(name string, count int) corev1.Container {
		return corev1.Container{Name: name, Image: "never-pulled", Resources: corev1.ResourceRequirements{
			Limits: corev1.ResourceList{n.gpu(): *resource.NewQuantity(int64(count), resource.DecimalSI)},
		}}
	}
	// 1.34 lets a container have only one request for a resource, so there it can borrow from only one.
	borrowed := 3
	if lab.KubernetesMinor() == 34 {
		borrowed = 1
	}
	pod := n.pod("many")
	pod.Spec.InitContainers = []corev1.Container{container("sidecar", 1), container("init", borrowed)}
	pod.Spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	pod.Spec.Containers = append(pod.Spec.Containers, container("small", 1), container("large", 2))
	n.run(pod)

	claim, devices := n.claimOf(pod), map[string][]string{}
	assert.Equal(n.t, "true", claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation])
	assert.True(n.t, metav1.IsControlledBy(claim, getPod(n.t, n.Case, pod.Name)))
	for _, mapping := range getPod(n.t, n.Case, pod.Name).Status.ExtendedResourceClaimStatus.RequestMappings {
		for _, result := range claim.Status.Allocation.Devices.Results {
			if result.Request == mapping.RequestName {
				devices[mapping.ContainerName] = append(devices[mapping.ContainerName], result.Device)
			}
		}
	}
	all := []string{"gpu-0", "gpu-1", "gpu-2", "gpu-3"}
	assert.Subset(n.t, slices.Concat(devices["small"], devices["large"]), devices["init"])
	assert.ElementsMatch(n.t, all, slices.Concat(devices["sidecar"], devices["small"], devices["large"]))
	assert.Equal(n.t, []int{1, borrowed, 1, 0}, []int{len(devices["sidecar"]), len(devices["init"]), len(devices["small"]), len(devices["main"])})

	// A node with the plugin needs no claim, and the pod's end frees the devices.
	plugged, heir := n.pod("plugged").Request(n.gpu(), "1"), n.pod("heir").Request(n.gpu(), "4")
	n.awaitFirst(plugged, lab.Marked)
	n.Create(n.node("plugin").Offer(n.gpu(), "1"))
	n.AwaitState(plugged.Name, lab.Bound)
	assert.Nil(n.t, n.claimOf(plugged))
	n.Delete(pod)
	n.Create(heir)
	n.AwaitState(heir.Name, lab.Bound)
}

// Packing alone would choose the node with the old device, which is in use and comes first.
func theEarlierAlternativeChoosesTheNode(n tenant) {
	n.equip("a-old", 1)
	n.equip("b-new", 1)
	n.run(n.pod("resident").CPU(32).Select(corev1.LabelHostname, n.own("a-old")))
	n.template("either", resourcev1.DeviceRequest{Name: "gpu", FirstAvailable: []resourcev1.DeviceSubRequest{
		{Name: "new", DeviceClassName: n.driver, Selectors: lab.Selectors(fmt.Sprintf("device.attributes[%q].uuid.contains('new')", n.driver))},
		{Name: "any", DeviceClassName: n.driver},
	}})
	for _, want := range []string{"new", "any"} {
		pod := n.pod(want).ClaimFrom(n.own("either"))
		n.run(pod)
		assert.Equal(n.t, "gpu/"+want, n.claimOf(pod).Status.Allocation.Devices.Results[0].Request)
	}
}

func aPodWaitsForItsBindingConditions(n tenant) {
	slice := n.slice("node", 1)
	slice.Spec.Devices[0].BindingConditions, slice.Spec.Devices[0].BindingFailureConditions = []string{"Attached"}, []string{"Failed"}
	n.Create(lab.Raw(slice), n.node("node"))
	pod := n.claimant("pod")
	report := func(condition string) {
		claim := n.awaitAllocation(pod)
		assert.NotNil(n.t, claim.Status.Allocation.AllocationTimestamp)
		n.run(n.pod("before-" + strings.ToLower(condition)))
		require.NotContains(n.t, n.History(pod.Name), lab.Bound)
		patch := fmt.Appendf(nil, `{"status":{"devices":[{"driver":%q,"pool":%q,"device":"gpu-0","conditions":[
			{"type":%q,"status":"True","reason":"Driver","message":"","lastTransitionTime":"2026-01-01T00:00:00Z"}]}]}}`, n.driver, slice.Spec.Pool.Name, condition)
		_, err := n.Client.ResourceV1().ResourceClaims(claim.Namespace).Patch(n.t.Context(), claim.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		require.NoError(n.t, err)
	}
	n.Create(pod)
	report("Failed")
	n.Await("the allocation that failed is cleared", func() bool { return len(n.claimOf(pod).Status.Devices) == 0 })
	report("Attached")
	n.AwaitSeated(pod.Name)
}

// The urgent pod needs one particular device, and its holder is neither the newest pod nor the smallest.
func aHigherPriorityTakesTheDeviceThatItNeeds(n tenant) {
	n.equip("node", 3)
	n.template("first", n.request(1, fmt.Sprintf("device.attributes[%q].uuid.endsWith('-0')", n.driver)))
	holder := n.pod("holder").CPU(2).ClaimFrom(n.own("first"))
	others := []*lab.PodBuilder{n.claimant("other-1"), n.claimant("other-2"), ranked("low", n.pod("deviceless"))}
	n.run(holder)
	n.run(others...)

	n.run(ranked("high", n.pod("urgent").ClaimFrom(n.own("first"))))
	assert.Equal(n.t, []string{holder.Name}, n.victims(append(others, holder)...))
}

func aGuaranteeTakesADevice(n tenant) {
	n.equip("node", 2)
	borrowers := []*lab.PodBuilder{n.claimant("borrower-1").Queue("root.free"), n.claimant("borrower-2").Queue("root.free"), n.pod("deviceless").Queue("root.free")}
	n.run(borrowers...)
	owner := n.claimant("owner")
	n.Create(owner)
	n.AwaitState(owner.Name, lab.Bound)
	n.awaitFirst(n.claimant("beyond"), lab.Marked)
	assert.Len(n.t, n.victims(borrowers...), 1)
	assert.Empty(n.t, n.victims(borrowers[2]))
}

func aGangGetsAllItsDevicesOrNone(n tenant) {
	n.equip("first", 2)
	var members []*lab.PodBuilder
	for i := range 3 {
		members = append(members, n.claimant(fmt.Sprint(i)).Label(cluster.GangLabel, n.name).Annotate(cluster.GangSizeAnnotation, "3"))
		n.Create(members[i])
	}
	for _, member := range members {
		n.AwaitState(member.Name, lab.Marked)
	}
	for _, member := range members {
		assert.Nil(n.t, n.claimOf(member).Status.Allocation, member.Name)
	}
	n.equip("second", 1)
	for _, member := range members {
		n.AwaitState(member.Name, lab.Bound)
	}
}
