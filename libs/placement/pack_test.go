package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

func withGPUs(cpus, gpus int64) resources.List {
	return resources.FromValues(map[string]int64{resources.CPU: 1000 * cpus, "nvidia.com/gpu": 1000 * gpus}).Positive()
}

func addGPUNode(c *Cluster, name string, cpus, gpus int64) {
	c.SetNode(name, &cluster.Node{Name: name, Labels: map[string]string{host: name}, Allocatable: withGPUs(cpus, gpus), Created: time.Unix(int64(len(c.nodes)), 0)})
}

func run(c *Cluster, node string, cpus, gpus int64) *cluster.Pod {
	pod := &cluster.Pod{Requests: withGPUs(cpus, gpus)}
	c.Add(pod, node)
	return pod
}

func homeOf(c *Cluster, cpus, gpus int64) string {
	shape := c.Acquire(&cluster.Pod{Requests: withGPUs(cpus, gpus)})
	defer c.Release(shape)
	return nameOf(c.Find(shape))
}

// tightAndRoomy has a fuller node with just the CPU that its three free GPUs need, and one with CPU to spare.
func tightAndRoomy() *Cluster {
	c := New()
	addGPUNode(c, "tight", 32, 4)
	addGPUNode(c, "roomy", 96, 4)
	run(c, "tight", 8, 1)
	run(c, "roomy", 8, 1)
	return c
}

func TestAPodGoesWhereItStrandsNoGPU(t *testing.T) {
	c := tightAndRoomy()
	assert.Equal(t, "roomy", homeOf(c, 20, 1))
	assert.Equal(t, "roomy", homeOf(c, 20, 0))
	assert.Equal(t, "tight", homeOf(c, 8, 1), "of equals, the fullest")

	addGPUNode(c, "plain", 32, 0)
	assert.Equal(t, "plain", homeOf(c, 20, 0))
}

func TestAWrittenPolicyIsNotPacked(t *testing.T) {
	c := tightAndRoomy()
	c.SetPolicy(false, map[string]float64{resources.CPU: 1, resources.Memory: 1})
	assert.Equal(t, "tight", homeOf(c, 20, 1))
	c.SetPolicy(false, nil)
	assert.Equal(t, "roomy", homeOf(c, 20, 1))
}

func TestEveryOtherPreferenceComesBeforePacking(t *testing.T) {
	c := tightAndRoomy()
	object := *c.Node("tight").Object
	object.Images = []cluster.Image{1}
	c.SetNode("tight", &object)
	assert.Equal(t, "tight", nameOf(c.Find(c.Acquire(&cluster.Pod{Requests: withGPUs(20, 1), Constraints: &cluster.Constraints{Images: object.Images}}))))
}

func TestASmallClusterOpensNoNodeToStrandLess(t *testing.T) {
	c := New()
	addGPUNode(c, "used", 32, 4)
	addGPUNode(c, "idle", 96, 4)
	run(c, "used", 8, 1)
	c.Add(&cluster.Pod{PerNode: true, Requests: withGPUs(1, 0)}, "idle")
	assert.Equal(t, "used", homeOf(c, 20, 1))
}

func TestANodeEmptiesWhilePodsComeAndGo(t *testing.T) {
	c := New()
	addGPUNode(c, "busy", 64, 8)
	addGPUNode(c, "emptying", 128, 8)
	for range 6 {
		run(c, "busy", 8, 1)
	}
	run(c, "emptying", 8, 1)
	require.Equal(t, "emptying", homeOf(c, 10, 1))
	for range 20 {
		c.Remove(run(c, "busy", 8, 1), "busy")
	}
	assert.Equal(t, "busy", homeOf(c, 10, 1))
}

func TestAPodsDevicesAreLearnedWhenTheyBecomeKnown(t *testing.T) {
	c := New()
	addGPUNode(c, "n", 32, 4)
	old := run(c, "n", 8, 0)
	pod := &cluster.Pod{Requests: withGPUs(8, 1)}
	c.Replace(old, pod, "n")
	c.Replace(pod, &cluster.Pod{Requests: withGPUs(9, 1)}, "n")
	assert.EqualValues(t, 1, c.packer.mix.Starts())
}

func TestCardsUnderSeveralNamesCountOnce(t *testing.T) {
	list := resources.FromValues(map[string]int64{"nvidia.com/gpu": 2000, resources.ClassPrefix + "gpu.nvidia.com": 2000, resources.ClassPrefix + "any-gpu": 2000})
	assert.EqualValues(t, 2000, new(packer).cardsIn(list))
	assert.EqualValues(t, 3000, new(packer).cardsIn(resources.FromValues(map[string]int64{"nvidia.com/mig-1g.5gb": 2, "nvidia.com/mig-2g.10gb": 1, "example.com/nic": 4})))
}

// The twin sees only the real changes, and is asked only about the pods that are placed.
func TestPackingFindsAFitIfThereIsOneAndTrialsLeaveNoTrace(t *testing.T) {
	moved := 0
	for seed, nodes := range []int{5, 14, 40, 150} {
		g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 3))}
		c, twin := New(), New()
		var pods []*cluster.Pod
		draw := func() *cluster.Pod {
			return &cluster.Pod{Requests: withGPUs(1+g.Int64N(24), oneOf[int64](g, 0, 1, 1, 1, 2, 8))}
		}
		for step := range 8 * nodes {
			where := fmt.Sprintf("seed %d, step %d", seed, step)
			if name := g.name("n", nodes); step < nodes || g.oneIn(10) {
				object := &cluster.Node{Name: name, Allocatable: withGPUs(oneOf[int64](g, 32, 96), oneOf[int64](g, 0, 2, 8, 8))}
				object = oneOf(g, object, object, object, nil)
				c.SetNode(name, object)
				twin.SetNode(name, object)
			}
			if at := g.IntN(8 * nodes); at < len(pods) {
				c.Remove(pods[at], pods[at].Node)
				twin.Remove(pods[at], pods[at].Node)
				pods = slices.Delete(pods, at, at+1)
			}
			trial := c.Try()
			if len(pods) > 0 {
				lifted := oneOf(g, pods...)
				trial.Lift(lifted, lifted.Node)
			}
			for range 2 {
				member := draw()
				if shape := c.Acquire(member); c.Find(shape) != nil {
					trial.Place(member, shape, c.Find(shape))
				}
			}
			trial.End()

			pod, refused := draw(), g.name("n", nodes)
			shape, accept := c.Acquire(pod), func(node *Node) bool { return node.Name != refused }
			found := c.FindWhere(shape, accept)
			require.Equal(t, nameOf(twin.FindWhere(twin.Acquire(pod), accept)), nameOf(found), where)
			s := search{c: c, shape: shape, accept: accept}
			fullest := c.rankings[s.order()].first(&shape.Size, c.known, s.fits)
			require.Equal(t, fullest == nil, found == nil, where)
			if found == nil {
				continue
			}
			require.True(t, s.fits(found), where)
			if found != fullest && found.accelerators > 0 {
				cost := func(node *Node) int64 {
					return c.packer.mix.Cost(s.ask(), c.candidate(node, s.order()), c.packer.inUse)
				}
				require.Less(t, cost(found), cost(fullest), where)
				moved++
			}
			pod.Node, pods = found.Name, append(pods, pod)
			c.Add(pod, pod.Node)
			twin.Add(pod, pod.Node)
		}
		inUse := map[string]bool{}
		for _, pod := range pods {
			if node := c.Node(pod.Node); node != nil && node.accelerators > 0 {
				inUse[pod.Node] = true
			}
		}
		require.Equal(t, len(inUse), c.packer.inUse)
	}
	require.Greater(t, moved, 25)
}
