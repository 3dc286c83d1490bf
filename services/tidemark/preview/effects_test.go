package preview

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func withSettings(text config.Text, settings string) config.Text {
	text.Settings = []byte(settings)
	return text
}

func reasons(p *Preview) map[string]string {
	found := map[string]string{}
	for _, w := range p.Waiting {
		found[w.Pod.Name] = w.Before + " -> " + w.After
	}
	return found
}

func overQuota(p *Preview) map[string][]string {
	found := map[string][]string{}
	for _, over := range p.OverQuota {
		found[over.String()] = []string{}
		for _, pod := range over.Pods {
			found[over.String()] = append(found[over.String()], pod.Name)
		}
	}
	return found
}

func gangOf(pods ...*cluster.Pod) []*cluster.Pod {
	for _, pod := range pods {
		pod.InGang, pod.Member = true, &cluster.Member{Form: cluster.FormTidemark, Gang: "g", Spec: &cluster.GangSpec{Size: len(pods)}}
		if pod.Node != "" {
			pod.Member.BoundWith = len(pods)
		}
	}
	return pods
}

func TestAHoldAndItsRelease(t *testing.T) {
	free, held := queuesOf(`[{name: a}]`), queuesOf(`[{name: a, properties: {tidemark.dev/hold: audit}}]`)
	pods := append(gangOf(waiting("g0", "root.a", 1), waiting("g1", "root.a", 1)), running("on", "root.a", 1), waiting("next", "root.a", 1))
	for change, p := range map[string]*Preview{
		"QueueHeld -> Starts": previewOf(t, clusterOf(t, held, pods...), free),
		"Starts -> QueueHeld": previewOf(t, clusterOf(t, free, pods...), held),
	} {
		assert.Equal(t, map[string]string{"g0": change, "g1": change, "next": change}, reasons(p))
		assert.False(t, p.Harms())
	}
}

func TestAShorterDelayPreemptsSooner(t *testing.T) {
	after := func(delay string) config.Text {
		return queuesOf(`[{name: a}, {name: b, resources: {guaranteed: {vcore: 4}}, properties: {preemption.delay: ` + delay + `}}]`)
	}
	live := clusterOf(t, after("12h"), running("borrower", "root.a", 8), waiting("owner", "root.b", 4))
	p := previewOf(t, live, after("5m"))
	require.Len(t, p.Preempted, 1)
	assert.InDelta(t, 300, p.Preempted[0].AfterSeconds, 20)
	assert.Empty(t, previewOf(t, live, after("13h")).Preempted)
}

func TestAGangIsStrandedAndPreemptedWhole(t *testing.T) {
	live := clusterOf(t, queuesOf(`[{name: a}]`), gangOf(waiting("g0", "root.a", 3), waiting("g1", "root.a", 3), waiting("g2", "root.a", 3))...)
	p := previewOf(t, live, queuesOf(`[{name: a, resources: {max: {vcore: 8}}}]`))
	assert.ElementsMatch(t, []string{"g0", "g1", "g2"}, slices.Collect(maps.Keys(whys(p.Stranded))))

	live = clusterOf(t, queuesOf(`[{name: a}, {name: b}]`), append(gangOf(running("g0", "root.a", 4), running("g1", "root.a", 4)), waiting("owner", "root.b", 2))...)
	assert.Len(t, previewOf(t, live, queuesOf(`[{name: a}, {name: b, resources: {guaranteed: {vcore: 2}}}]`)).Preempted, 2)
}

func TestAPodThatNeedsANewNodeIsStrandedWhereNoneMayBeAskedFor(t *testing.T) {
	text := queuesOf(`[{name: a}]`)
	live := clusterOf(t, text, running("on", "root.a", 8), waiting("large", "root.a", 9), waiting("small", "root.a", 1))
	p := previewOf(t, live, withSettings(text, "signal: {enabled: false}"))
	assert.Equal(t, []string{"large"}, slices.Collect(maps.Keys(whys(p.Stranded))))
	assert.Equal(t, map[string]string{"small": "Unschedulable -> AutoscalingDisabled"}, reasons(p))
}

func TestEachKindOfLimitNamesItsOwnPods(t *testing.T) {
	const flavors = `flavors: [{name: a100, resource: nvidia.com/gpu, nodeSelector: {model: a100}}]`
	ada, bob, cat := running("ada", "root.a", 3), running("bob", "root.a", 2), running("cat", "root.a", 1)
	bob.Wanted.User, bob.Wanted.Groups, cat.Wanted.User = "bob", []string{"lab"}, "cat"
	gpus := resources.FromMap(map[string]int64{cluster.DefaultGPU: 2})
	cat.Requests = cat.Requests.Plus(gpus)
	live := clusterOf(t, withSettings(queuesOf(`[{name: a}]`), flavors), ada, bob, cat)
	node := state.ValueOf[cluster.Node](live.Records[2])
	node.Labels, node.Allocatable = map[string]string{"model": "a100"}, node.Allocatable.Plus(gpus)

	p := previewOf(t, live, withSettings(queuesOf(`[{name: a, resources: {max: {flavor.tidemark.dev/a100: 1}},
		limits: [{groups: [lab], maxresources: {vcore: 1}}, {users: ["*"], maxresources: {vcore: 2}}]}]`), flavors))
	var named [][]string
	for _, pods := range overQuota(p) {
		named = append(named, pods)
	}
	assert.ElementsMatch(t, [][]string{{"ada"}, {"bob"}, {"cat"}}, named, "%v", overQuota(p))
}

func TestANamespacesQuotaComesIntoForceWithItsRule(t *testing.T) {
	byNamespace := func(children string) config.Text {
		return config.Text{Queues: []byte(`partitions: [{placementrules: [{name: tag, value: namespace, create: true}], queues: [{name: root, submitacl: "*", queues: ` + children + `}]}]`)}
	}
	live := clusterOf(t, byNamespace(`[{name: ns}, {name: other}]`), running("on", "root.ns", 6), waiting("large", "", 5))
	live.Records[1].Value = &cluster.Namespace{Name: "ns", Annotations: map[string]string{"yunikorn.apache.org/namespace.quota": `{"cpu": "4"}`}}
	p := previewOf(t, live, byNamespace(`[{name: other}]`))
	assert.Equal(t, map[string][]string{"queue root.ns uses 6 cpu, and may use 4": {"on"}}, overQuota(p))
	assert.Contains(t, whys(p.Stranded)["large"], "can never run")
}

func TestPlaceholdersPutNobodyOverQuota(t *testing.T) {
	seat := running("seat", "root.a", 4)
	seat.Placeholder, seat.Buffer = true, "warm"
	live := clusterOf(t, queuesOf(`[{name: a}]`), seat, running("on", "root.a", 2))
	assert.Empty(t, overQuota(previewOf(t, live, queuesOf(`[{name: a, resources: {max: {vcore: 4}}}]`))))
}

// There are more claims than the scheduler writes at once.
func TestPodsWithClaimsStartAndCountByTheNewRules(t *testing.T) {
	const count = 220
	slice := &cluster.ResourceSlice{Name: "s", Spec: resourcev1.ResourceSliceSpec{
		Driver: "example.com", NodeName: new("node"), Pool: resourcev1.ResourcePool{Name: "node", ResourceSliceCount: 1},
	}}
	records := []state.Record{
		{Kind: state.KindDeviceClass, Key: "card", Value: &cluster.DeviceClass{Name: "card"}}, {Kind: state.KindResourceSlice, Key: "s", Value: slice},
	}
	var pods []*cluster.Pod
	for i := range count + 2 {
		name := fmt.Sprint("p", i)
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{Name: name})
		claim := &cluster.ResourceClaim{UID: name, Namespace: "ns", Name: name, Spec: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{
			{Name: "r", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "card", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1}},
		}}}
		pod := waiting(name, "root.a", 0)
		if i >= count {
			pod, claim.ReservedFor = running(name, "root.b", 0), []string{name}
			claim.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
				Results: []resourcev1.DeviceRequestAllocationResult{{Request: "r", Driver: "example.com", Pool: "node", Device: name}},
			}}
		}
		pod.Devices = &cluster.PodDevices{Claims: []cluster.ResourceClaimUse{{Name: name}}}
		pods, records = append(pods, pod), append(records, state.Record{Kind: state.KindResourceClaim, Key: "ns/" + name, Value: claim})
	}
	const b = `{name: b, resources: {max: {nvidia.com/gpu: 1}}}`
	live := clusterOf(t, queuesOf(`[{name: a, properties: {tidemark.dev/hold: audit}}, `+b+`]`), pods...)
	state.ValueOf[cluster.Node](live.Records[2]).Allocatable = resources.FromValues(map[string]int64{"cpu": 8000, resources.Pods: 300})
	live.Records = append(live.Records, records...)

	p := previewOf(t, live, withSettings(queuesOf(`[{name: a}, `+b+`]`), `devices: [{class: card, resource: nvidia.com/gpu}]`))
	require.Len(t, p.Waiting, count)
	assert.Equal(t, []string{"QueueHeld -> Starts"}, slices.Compact(slices.Collect(maps.Values(reasons(p)))))
	assert.Equal(t, map[string][]string{"queue root.b uses 2 nvidia.com/gpu, and may use 1": {"p220", "p221"}}, overQuota(p))
}
