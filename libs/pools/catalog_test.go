package pools

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func (r *rig) daemon(name string, millicores int64, selector labelSet) {
	r.put(state.KindDaemonSet, name, &cluster.DaemonSet{
		Namespace: "system", Name: name, Pods: &metav1.LabelSelector{MatchLabels: labelSet{"app": name}},
		Requests: resources.FromMap(amounts{"cpu": millicores, "pods": 1}), NodeSelector: selector,
	})
}

func TestRoomIsKeptForDaemonSets(t *testing.T) {
	r := newRig(t, complete+"pools: [{name: lab, nodeSelector: {pool: lab}, allocatable: {cpu: 4}}]")
	r.daemon("logs", 500, nil)
	r.daemon("elsewhere", 1000, labelSet{"pool": "other"})
	assert.Equal(t, state.CanGrow, r.prospect(amounts{"cpu": 3500}))
	assert.Equal(t, state.NoPoolMatches, r.prospect(amounts{"cpu": 3501}))

	r.node("a", inLab)
	r.node("b", nil)
	changed, next := r.Advance(noon)
	assert.Equal(t, []string{"a", "b"}, changed)
	assert.Equal(t, amounts{"cpu": 500, "pods": 1}, r.ArrivalOf("a").Reserved.Map())

	r.put(state.KindPod, "uid", &cluster.Pod{UID: "uid", Namespace: "system", Labels: cluster.LabelsOf(labelSet{"app": "logs"}), Node: "a", PerNode: true})
	changed, _ = r.Advance(noon)
	assert.Equal(t, []string{"a"}, changed)
	assert.Nil(t, r.ArrivalOf("a").Reserved)

	require.Equal(t, noon.Add(10*time.Minute), next)
	changed, next = r.Advance(next)
	assert.Contains(t, changed, "b")
	assert.Nil(t, r.ArrivalOf("b").Reserved)
	assert.Zero(t, next)
}

func TestANodeIsExpectedUntilItsGPUsAppearOrTimeRunsOut(t *testing.T) {
	r := newRig(t, "signal: {nodeTimeout: 5m}\npools: [{name: lab, nodeSelector: {pool: lab}, allocatable: {nvidia.com/gpu: 1}}]")
	r.daemon("plugin", 500, nil)
	r.node("quick", inLab, notReady, tainted(corev1.TaintNodeNotReady), tainted("karpenter.sh/unregistered"))
	r.node("slow", inLab)
	r.node("labelled", labelSet{"cloud.google.com/gke-accelerator": "t4"})
	shape := r.nodes.Acquire(&cluster.Pod{Requests: resources.FromMap(amounts{"cpu": 3500, gpu: 1})})
	for _, name := range []string{"quick", "slow", "labelled"} {
		assert.True(t, r.nodes.FitsEmpty(shape, r.ArrivalOf(name).Expected), name)
		assert.EqualValues(t, 500, r.ArrivalOf(name).Reserved.Get("cpu"), name)
	}
	r.node("quick", inLab, withGPU)
	assert.Nil(t, r.ArrivalOf("quick").Expected)
	r.Advance(noon.Add(5 * time.Minute))
	assert.Nil(t, r.ArrivalOf("slow").Expected)
	assert.Equal(t, 1, r.Pool("lab").Size)
}

func TestARestartedNodeIsExpectedWithTheGPUsThatItsPoolHad(t *testing.T) {
	r := newRig(t, labPool)
	r.node("n", inLab, withGPU)
	r.Advance(noon)
	r.node("n", inLab, notReady, tainted(shutdownTaint))
	r.Advance(noon.Add(time.Hour))
	assert.Nil(t, r.ArrivalOf("n").Expected)

	r.node("n", inLab)
	changed, next := r.Advance(noon.Add(2 * time.Hour))
	assert.Equal(t, []string{"n"}, changed)
	assert.Equal(t, noon.Add(2*time.Hour+10*time.Minute), next)
	assert.EqualValues(t, 1, r.ArrivalOf("n").Expected.Allocatable.Map()[gpu])
}

func TestGroupsAndNodesFindTheirPools(t *testing.T) {
	r := newRig(t, `pools:
- {name: zonal, nodeSelector: {cloud.google.com/gke-nodepool: user-pool}}
- {name: renamed, nodeSelector: {purpose: teaching}}
- {name: spot, nodeSelector: {karpenter.sh/nodepool: k}}`)
	r.put(state.KindNodePool, "k", karpenter())
	r.put(state.KindMachineDeployment, "fleet/gpu", &cluster.NodeGroup{Source: cluster.SourceClusterAPI, Kind: "MachineDeployment", Namespace: "fleet", Name: "gpu"})
	r.report(
		cluster.GroupStatus{Name: "https://cloud.example/a/instanceGroups/gke-prod-user-pool-0a1b2c3d-grp", Max: new(2)},
		cluster.GroupStatus{Name: "https://cloud.example/b/instanceGroups/gke-prod-user-pool-4e5f6a7b-grp", Max: new(3)},
		cluster.GroupStatus{Name: "MachineDeployment/fleet/gpu", Max: new(7)},
		cluster.GroupStatus{Name: "aks-np1-42-vmss", Max: new(8)},
		cluster.GroupStatus{Name: "eks-web-01234567-0123-0123-0123-0123456789ab", Max: new(9)},
	)
	require.NotNil(t, r.Pool("np1"), "until a node shows which pool it is")
	r.node("machine", nil, func(n *cluster.Node) { n.Machine = "fleet/gpu-x7k2p-9qzzt" })
	r.node("aks", labelSet{"purpose": "teaching", "agentpool": "np1"})
	r.node("eks", labelSet{eksPoolLabel: "web"})

	maxima := map[string]*int{}
	for _, pool := range r.Pools() {
		maxima[pool.Name] = pool.Max
	}
	assert.Equal(t, map[string]*int{"zonal": new(5), "gpu": new(7), "renamed": new(8), "web": new(9), "spot": nil}, maxima)
	for node, pool := range (labelSet{"machine": "gpu", "aks": "renamed", "eks": "web"}) {
		assert.Equal(t, pool, r.PoolOf(node).Name)
	}
}

// Whatever the history, Advance names each node whose answers changed, Revision covers each
// Outlook that did, and the counts are those of a catalog that saw only the end.
func TestChangesAreNeverLost(t *testing.T) {
	const settings = complete + "pools: [{name: lab, nodeSelector: {pool: lab}, max: 2, allocatable: {nvidia.com/gpu: 1}}]"
	changes := []func(*cluster.Node){notReady, tainted(shutdownTaint), tainted("karpenter.sh/disrupted"), tainted("own")}
	for seed := range uint64(40) {
		random, r, now := rand.New(rand.NewPCG(seed, 3)), newRig(t, settings), noon
		answers, last := map[string]string{}, map[string][]func(*cluster.Node){}
		outlook, revision := r.outlook(amounts{"cpu": 3500}, cluster.Constraints{}), r.Revision()
		for range 60 {
			switch name := fmt.Sprint("n", random.IntN(4)); random.IntN(6) {
			case 0:
				r.put(state.KindNode, name, nil)
				delete(last, name)
			case 1:
				r.daemon("logs", int64(random.IntN(1000)), nil)
			case 2:
				now = now.Add(time.Duration(random.IntN(200)) * time.Second)
			default:
				last[name] = slices.DeleteFunc(slices.Clone(changes), func(func(*cluster.Node)) bool { return random.IntN(4) > 0 })
				if random.IntN(4) > 0 {
					last[name] = append(last[name], withGPU)
				}
				r.node(name, inLab, last[name]...)
			}
			changed, _ := r.Advance(now)
			for i := range 4 {
				name := fmt.Sprint("n", i)
				answer := fmt.Sprint(r.ArrivalOf(name).Reserved, r.ArrivalOf(name).Expected, r.ArrivalOf(name).Coming)
				if before, seen := answers[name]; seen && before != answer {
					require.Contains(t, changed, name, "seed %d", seed)
				}
				answers[name] = answer
			}
			current := r.outlook(amounts{"cpu": 3500}, cluster.Constraints{})
			if r.Revision() == revision {
				require.Equal(t, outlook, current, "seed %d", seed)
			}
			outlook, revision = current, r.Revision()
		}
		fresh := newRig(t, settings)
		for _, name := range slices.Sorted(maps.Keys(last)) {
			fresh.node(name, inLab, last[name]...)
		}
		fresh.Advance(now)
		require.Equal(t, []int{fresh.Pool("lab").Size, fresh.Pool("lab").Standby}, []int{r.Pool("lab").Size, r.Pool("lab").Standby}, "seed %d", seed)
	}
}

func TestHistoryKeepsRecentBoots(t *testing.T) {
	var history History
	for i := range 30 {
		boot := History{"lab": {{At: noon.Add(time.Duration(i) * time.Hour), Seconds: float64(i + 1)}}}
		history = history.Merge(boot).Merge(boot)
	}
	var configMap corev1.ConfigMap
	require.NoError(t, history.WriteTo(&configMap))
	read, err := ReadHistory(&configMap)
	require.NoError(t, err)
	median, p90, known := read.BootTime("lab")
	assert.Equal(t, []any{20 * time.Second, 28 * time.Second, true}, []any{median, p90, known})

	configMap.Annotations[config.FormatAnnotation] = "2"
	_, err = ReadHistory(&configMap)
	assert.ErrorIs(t, err, config.ErrFormat)
}

func BenchmarkNodeChangeInAPoolOf5000(b *testing.B) {
	c := New()
	c.Apply(state.Record{Kind: state.KindNodePool, Key: "k", Value: karpenter()})
	put := func(i int, cordoned bool) {
		node := &cluster.Node{Name: fmt.Sprint("n", i), Labels: maps.Clone(byKarpenter), Cordoned: cordoned, Allocatable: resources.FromMap(amounts{"cpu": 4000})}
		for label := range 20 {
			node.Labels[fmt.Sprint("label", label)] = "value"
		}
		c.Apply(state.Record{Kind: state.KindNode, Key: node.Name, Value: node})
	}
	for i := range 5000 {
		put(i, false)
	}
	c.Advance(noon)
	for i := 0; b.Loop(); i++ {
		put(0, i%2 == 0)
		c.Advance(noon)
	}
}
