package preview

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func queuesOf(children string) config.Text {
	return config.Text{Queues: fmt.Appendf(nil, `partitions: [{name: default, placementrules: [{name: provided}], queues: [{name: root, submitacl: "*", queues: %s}]}]`, children)}
}

func cores(n int) resources.List {
	return resources.FromValues(map[string]int64{"cpu": int64(n) * 1000, resources.Pods: 1})
}

func waiting(name, queue string, cpu int) *cluster.Pod {
	return &cluster.Pod{
		UID: name, Namespace: "ns", Name: name, Created: noon, Managed: true, Requests: cores(cpu), Version: "1",
		Wanted: cluster.Account{Queue: queue, User: "ada"},
	}
}

func running(name, queue string, cpu int) *cluster.Pod {
	pod := waiting(name, queue, cpu)
	pod.Node, pod.ChargedTo, pod.Version, pod.Scheduled = "node", &pod.Wanted, "", noon
	return pod
}

// clusterOf has one node of eight cores.
func clusterOf(t *testing.T, text config.Text, pods ...*cluster.Pod) Cluster {
	text, err := text.Redacted()
	require.NoError(t, err)
	records := []state.Record{
		{Kind: state.KindConfig, Key: state.Only, Value: &state.Config{Version: "live", Queues: text.Queues, Settings: text.Settings}},
		{Kind: state.KindNamespace, Key: "ns", Value: &cluster.Namespace{}},
		{Kind: state.KindNode, Key: "node", Value: &cluster.Node{
			Name: "node", Created: noon.Add(-time.Hour), Allocatable: resources.FromValues(map[string]int64{"cpu": 8000, resources.Pods: 100}),
		}},
	}
	for _, pod := range pods {
		records = append(records, state.Record{Kind: state.KindPod, Key: pod.UID, Value: pod})
	}
	return Cluster{records, noon}
}

func previewOf(t *testing.T, live Cluster, proposed config.Text) *Preview {
	t.Helper()
	p, err := Of(live, Proposal{Text: proposed})
	require.NoError(t, err)
	return p
}

func whys(affected []Affected) map[string]string {
	found := map[string]string{}
	for _, a := range affected {
		found[a.Pod.Name] = a.Why
	}
	return found
}

func TestARenamedQueueStrandsItsPods(t *testing.T) {
	live := clusterOf(t, queuesOf(`[{name: vision}, {name: other}]`),
		running("train", "root.vision", 8), waiting("next", "root.vision", 1), waiting("bystander", "root.other", 1), waiting("lost", "root.nowhere", 1))
	p := previewOf(t, live, queuesOf(`[{name: vison}, {name: other}]`))
	assert.Equal(t, []Edit{{Of: "root.vision", Before: "{}"}, {Of: "root.vison", After: "{}"}}, p.Edits)
	require.Len(t, p.Stranded, 2)
	assert.Contains(t, whys(p.Stranded)["train"], `"root.vision" does not exist`)
	assert.Contains(t, whys(p.Stranded)["next"], `"root.vision" does not exist`)
	assert.Empty(t, p.Waiting)
	assert.True(t, p.Harms())
}

func TestOtherRulesMovePods(t *testing.T) {
	byNamespace := func(children string) config.Text {
		return config.Text{Queues: []byte(`partitions: [{placementrules: [{name: tag, value: namespace, create: true}], queues: [{name: root, submitacl: "*", queues: ` + children + `}]}]`)}
	}
	live := clusterOf(t, queuesOf(`[{name: a}, {name: b}, {name: ns}]`), running("kept", "root.a", 1), running("removed", "root.b", 1), running("anew", "root.ns", 1))
	p := previewOf(t, live, byNamespace(`[{name: a}]`))
	assert.Equal(t, map[string]string{"kept": "the placement rules give the queue root.ns"}, whys(p.Moved))
	assert.Equal(t, map[string]string{"removed": removal("root.b", "root.ns"), "anew": removal("root.ns", "root.ns")}, whys(p.Stranded))
}

func TestALowerLimitNamesWhoIsOverAndWhoCouldNeverRun(t *testing.T) {
	live := clusterOf(t, queuesOf(`[{name: a, resources: {max: {vcore: 20}}}, {name: over, resources: {max: {vcore: 1}}}]`),
		running("one", "root.a", 3), running("two", "root.a", 3), running("already", "root.over", 2), waiting("large", "root.a", 6), waiting("small", "root.a", 3))
	p := previewOf(t, live, queuesOf(`[{name: a, resources: {max: {vcore: 4}}, limits: [{users: [ada], maxapplications: 1}]}, {name: over, resources: {max: {vcore: 1}}}]`))
	require.Len(t, p.OverQuota, 2)
	assert.Equal(t, "queue root.a uses 6 cpu, and may use 4", p.OverQuota[0].String())
	assert.Equal(t, "user ada in queue root.a uses 2 applications, and may use 1", p.OverQuota[1].String())
	assert.Equal(t, []string{"one", "two"}, []string{p.OverQuota[0].Pods[0].Name, p.OverQuota[0].Pods[1].Name})
	require.Len(t, p.Stranded, 1)
	assert.Contains(t, whys(p.Stranded)["large"], "can never run")
	require.Len(t, p.Waiting, 1)
	assert.Equal(t, []string{"small", "Unschedulable", "QuotaExceeded"}, []string{p.Waiting[0].Pod.Name, p.Waiting[0].Before, p.Waiting[0].After})
	assert.Empty(t, p.Preempted, "a lower maximum stops nothing")
}

func TestAGuaranteePreemptsAfterItsDelay(t *testing.T) {
	live := clusterOf(t, queuesOf(`[{name: a}, {name: b}]`), running("borrower", "root.a", 8), waiting("owner", "root.b", 4))
	p := previewOf(t, live, queuesOf(`[{name: a}, {name: b, resources: {guaranteed: {vcore: 4}}, properties: {preemption.delay: 20m}}]`))
	require.Len(t, p.Preempted, 1)
	victim := p.Preempted[0]
	assert.Equal(t, []any{"borrower", "owner", schemas.PreemptedByGuarantee}, []any{victim.Pod.Name, victim.By.Name, victim.Cause})
	assert.InDelta(t, 1200, victim.AfterSeconds, 20)
}

func TestAHigherLimitStartsPodsAndHarmsNobody(t *testing.T) {
	live := clusterOf(t, queuesOf(`[{name: a, resources: {max: {vcore: 2}}}]`), running("first", "root.a", 2), waiting("second", "root.a", 2))
	p := previewOf(t, live, queuesOf(`[{name: a, resources: {max: {vcore: 4}}}]`))
	assert.Equal(t, []Edit{{"root.a", "resources.max.vcore", "2", "4"}}, p.Edits)
	require.Len(t, p.Waiting, 1)
	assert.Equal(t, []string{"QuotaExceeded", Starts}, []string{p.Waiting[0].Before, p.Waiting[0].After})
	assert.False(t, p.Harms())
}

func TestQueueObjectsAreJudgedAsTheWatcherWould(t *testing.T) {
	teams := queuesOf(`[{name: teams, parent: true, resources: {max: {vcore: 8}}}]`)
	vision := func(cpu int64) *cluster.Queue {
		return &cluster.Queue{Name: "vision", Spec: cluster.QueueSpec{Path: "root.teams.vision", Max: resources.List{{Name: "cpu", Value: cpu * 1000}}}}
	}
	live := clusterOf(t, teams, running("train", "root.teams.vision", 4))
	state.ValueOf[state.Config](live.Records[0]).Objects = []cluster.QueueSpec{vision(6).Spec}
	live.Records = append(live.Records, state.Record{Kind: state.KindQueueObject, Key: "vision", Value: &state.QueueObject{
		Name: "vision", Live: vision(6), LastGood: vision(6), InForce: true, Reason: state.QueueAccepted,
	}})
	assert.Empty(t, previewOf(t, live, teams).Edits)

	p, err := Of(live, Proposal{teams, []*cluster.Queue{vision(2)}})
	require.NoError(t, err)
	assert.Equal(t, []Edit{{"root.teams.vision", "max.cpu", "6", "2"}}, p.Edits)
	assert.Len(t, p.OverQuota, 1)

	p, err = Of(live, Proposal{teams, []*cluster.Queue{vision(9)}})
	require.NoError(t, err)
	assert.Empty(t, p.Edits)
	require.Len(t, p.Refused, 1)
	assert.Equal(t, state.QueueExceedsParent, p.Refused[0].Reason)

	p = previewOf(t, live, queuesOf(`[{name: groups, parent: true}]`))
	assert.Len(t, p.Refused, 1)
	assert.Contains(t, whys(p.Stranded), "train")
}

func TestEditsIgnoreLayoutAndHideFeeds(t *testing.T) {
	buffers := func(secret string) string {
		return `{name: b, requests: {cpu: 1}, schedule: [{calendar: "https://example.com/` + secret + `", seats: 1}]}`
	}
	before, after := queuesOf(`[&a {name: a, maxapplications: 1}, {<<: *a, name: b}]`), queuesOf(`[{maxapplications: 1, name: B}, {name: "a", maxapplications: 1}]`)
	before.Settings = []byte(`{buffers: [` + buffers("s3cret") + `], pools: [{name: p, max: 1}, {name: q}]}`)
	after.Settings = []byte("# reordered\npools: [{name: q}, {name: p, max: 2}]\nsignal: {enabled: false}\nbuffers: [" + buffers("s3cret") + "]")
	live := clusterOf(t, before)
	assert.Equal(t, []Edit{{"tidemark.yaml", "pools.p.max", "1", "2"}, {"tidemark.yaml", "signal.enabled", "", "false"}}, previewOf(t, live, after).Edits)

	after.Settings = []byte(`{buffers: [` + buffers("s3cret-too") + `], pools: [{name: p, max: 1}, {name: q}]}`)
	edits := previewOf(t, live, after).Edits
	require.Len(t, edits, 1)
	assert.NotContains(t, fmt.Sprint(edits), "s3cret")
}

func TestAPreviewShowsOnlyWhatTheEditCauses(t *testing.T) {
	harmed := 0
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		someQueues := func() config.Text {
			return queuesOf(fmt.Sprintf(`[{name: q0, resources: {guaranteed: {vcore: %d}}}, {name: q1, resources: {max: {vcore: %d}}}, {name: q%d}]`,
				random.IntN(6), 1+random.IntN(6), 2+random.IntN(2)))
		}
		var pods []*cluster.Pod
		for i := range 8 {
			pod := []func(string, string, int) *cluster.Pod{running, waiting}[i/4](fmt.Sprint("p", i), fmt.Sprint("root.q", random.IntN(4)), 1+random.IntN(2))
			pod.Priority = random.Int32N(3)
			pods = append(pods, pod)
		}
		inForce, proposed := someQueues(), someQueues()
		live := clusterOf(t, inForce, pods...)

		same := previewOf(t, live, inForce)
		assert.Zero(t, len(same.Edits)+len(same.Moved)+len(same.Waiting), "seed %d", seed)
		assert.False(t, same.Harms(), "seed %d", seed)

		p := previewOf(t, live, proposed)
		assert.Equal(t, p, previewOf(t, live, proposed), "seed %d", seed)
		for _, victim := range p.Preempted {
			assert.True(t, victim.Pod.Running, "seed %d", seed)
		}
		if p.Harms() {
			harmed++
		}
	}
	assert.Greater(t, harmed, 5)
}

func TestASnapshotHasWhatTheCoresReadOfTheCluster(t *testing.T) {
	r, err := rehearse(nil, new(state.Config), noon)
	require.NoError(t, err)
	for _, c := range r.cores {
		for _, kind := range c.reads {
			assert.True(t, kind.Publisher() != state.Watcher || slices.Contains(state.SnapshotKinds, kind), kind)
		}
	}
}
