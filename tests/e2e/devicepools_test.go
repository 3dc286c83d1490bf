package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

const waitingForNode lab.State = "WaitingForNode"

func TestPoolsOfDevices(t *testing.T) {
	c := labtest.NewWithDevices(t)
	stories := map[string]func(tenant){
		"starting": aNodeWhoseDriverIsStartingIsWaitedFor,
		"seat":     aPlaceholderWithAClaimGivesWay,
		"buffer":   aBuffersSeatHoldsADeviceAndGivesWay,
		"sliced":   fourTimeSlicesAskForOneCard,
		"costly":   aCostlySelectorHoldsUpNobodyElse,
	}
	createPriorities(c.Case)
	c.Create(queuesFor(stories).Settings(`
signal: {poolsComplete: true}
pools:
- {name: starting, nodeSelector: {tenant: starting}, allocatable: {cpu: 64, deviceclass.resource.kubernetes.io/starting.example.com: 2}}
- {name: seat, nodeSelector: {tenant: seat}}
- {name: buffer, nodeSelector: {tenant: buffer}, allocatable: {cpu: 64, deviceclass.resource.kubernetes.io/buffer.example.com: 1}}
- {name: sliced, nodeSelector: {tenant: sliced}, labels: {nvidia.com/gpu.replicas: "4"}, allocatable: {cpu: 64, nvidia.com/gpu: 4}}
buffers:
- {name: gpus, pool: buffer, requests: {cpu: 1, buffer.example.com/gpu: 1}, replicas: 1}
`))
	c.StartUp()
	playAll(t, c.Case, stories)
}

// The autoscaler takes a ready node for usable, and would buy another for a pod that stayed marked.
func aNodeWhoseDriverIsStartingIsWaitedFor(n tenant) {
	pod := n.claimant("pod")
	n.awaitFirst(pod, lab.Marked)
	n.Create(n.node("node"))
	n.AwaitHistory(pod.Name, lab.Marked, waitingForNode)

	first, second := n.slice("node", 2), n.slice("node", 2)
	first.Spec.Pool.ResourceSliceCount, first.Spec.Devices = 2, first.Spec.Devices[:1]
	second.Name, second.Spec.Pool, second.Spec.Devices = second.Name+"-2", first.Spec.Pool, second.Spec.Devices[1:]
	n.Create(lab.Raw(first))
	n.Stays("the pod waits for the whole pool", moment/2, func() bool { return n.State(pod.Name) == waitingForNode })
	n.Create(lab.Raw(second))
	n.AwaitHistory(pod.Name, lab.Marked, waitingForNode, lab.Bound)
}

// That no slice exists proves nothing about a pool with no nodes.
func TestAPoolAtZeroIsAskedForDevicesUntilTheGrantTimesOut(t *testing.T) {
	c := labtest.NewWithDevices(t)
	n := newTenant(t, c.Case, "empty")
	c.Create(lab.Config(atMost(n.name, string(n.gpu()), "1")).
		Settings("signal: {poolsComplete: true, grantTimeout: 1s}\npools: [{name: empty, nodeSelector: {tenant: empty}}]"))
	up := c.StartUp()
	first, second := n.claimant("first"), n.claimant("second")
	n.awaitFirst(first, lab.Marked)
	n.Create(second)
	n.Await("the second pod has the grant", func() bool {
		return slices.Contains(n.History(second.Name), lab.Marked) && slices.Contains(n.History(first.Name), lab.QuotaExceeded)
	})
	n.Delete(second)
	showing(t, c.Case, up)("doctor", "devices-no-node-comes")
}

// An autoscaler counts cards, and would buy a node for each pod that is marked.
func fourTimeSlicesAskForOneCard(n tenant) {
	pods := n.pod("pod").Request("nvidia.com/gpu", "1").Copies(4)
	n.Create(pods...)
	tally := func() lab.Tally {
		counts := lab.Tally{}
		for _, pod := range pods {
			counts[n.State(pod.(*lab.PodBuilder).Name)]++
		}
		return counts
	}
	n.Await("one pod is marked", func() bool { return maps.Equal(tally(), lab.Tally{lab.Marked: 1, waitingForNode: 3}) })
	n.Create(n.node("node").Label("nvidia.com/gpu.replicas", "4").Offer("nvidia.com/gpu", "4"))
	n.Await("all are bound", func() bool { return tally()[lab.Bound] == len(pods) })
}

func aPlaceholderWithAClaimGivesWay(n tenant) {
	n.equip("node", 1)
	seat := ranked("low", n.claimant("placeholder")).Label("app", "jupyterhub").Label("component", "user-placeholder")
	n.run(seat)
	n.run(ranked("low", n.claimant("notebook")))
	assert.Equal(n.t, lab.Deleted, n.State(seat.Name))
}

func aBuffersSeatHoldsADeviceAndGivesWay(n tenant) {
	n.equip("node", 1)
	awaitSeats(n.Case, lab.Bound)
	assert.NotEmpty(n.t, lab.ClaimNames(placeholders(n.Case)[0]))
	n.run(n.claimant("notebook"))
	awaitSeats(n.Case, lab.Marked)
}

// To try the selector on every device would take longer than any wait of a test.
func aCostlySelectorHoldsUpNobodyElse(n tenant) {
	for i := range 32 {
		n.equip(fmt.Sprint("node", i), 128)
	}
	n.template("costly", n.request(1, lab.CostlySelector(n.driver)))
	costly := n.pod("costly").ClaimFrom(n.own("costly"))
	n.Create(costly)
	n.Await("the costly pod has its claim", func() bool { return n.claimOf(costly) != nil })
	for i := range 3 {
		n.run(n.claimant(fmt.Sprint("other-", i)).Queue("root.free"))
	}
	assert.NotContains(n.t, n.History(costly.Name), lab.Bound)
}
