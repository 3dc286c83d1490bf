package placement

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

var defaultTolerations = []corev1.Toleration{
	{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
}

// differentPod has a size and a label of its own, an image, and one time in three a node selector.
func (g generator) differentPod(app string) *cluster.Pod {
	c := &cluster.Constraints{Tolerations: defaultTolerations, Images: []cluster.Image{cluster.Image(g.IntN(100))}}
	if g.oneIn(3) {
		c.NodeSelector = map[string]string{"pool": g.name("pool", 10)}
	}
	return &cluster.Pod{
		Namespace: "ns", Labels: cluster.LabelsOf(map[string]string{"app": app, "tier": "batch", "index": g.name("", 1e9)}), Constraints: c,
		Requests: resources.List{{Name: "cpu", Value: 100 + g.Int64N(2400)}, {Name: "memory", Value: 1 + g.Int64N(10<<30)}, {Name: "pods", Value: 1}},
	}
}

// busyCluster has 30 pods a node, at random, which leaves nearly every node with some room.
func (g generator) busyCluster(nodes int) *Cluster {
	c := New()
	for i := range nodes {
		name := fmt.Sprint("n", i)
		node := &cluster.Node{
			Name: name, Labels: map[string]string{host: name, zone: fmt.Sprint("z", i%3), "pool": fmt.Sprint("pool", i%10)},
			Allocatable: resources.FromMap(map[string]int64{"cpu": 64000, "memory": 256 << 30, "pods": 110}),
		}
		for range 20 {
			node.Images = append(node.Images, cluster.Image(g.IntN(100)))
		}
		c.SetNode(name, node)
		for j := range 30 {
			c.Add(g.differentPod(fmt.Sprint("running", j)), name)
		}
	}
	return c
}

// BenchmarkPlace times AcquireShared, Find, Add and Release. After each round the pods are removed, untimed.
func BenchmarkPlace(b *testing.B) {
	spread := func(pod *cluster.Pod, preferred bool) {
		pod.Constraints.Spread = []cluster.Spread{{Selector: withLabel("app", pod.Labels.Get("app")), TopologyKey: zone, MaxSkew: 1, Preferred: preferred}}
	}
	avoid := func(pod *cluster.Pod, app string) {
		pod.Constraints.AntiAffinity = []cluster.PodTerm{{Selector: withLabel("app", app), TopologyKey: host}}
	}
	for _, nodes := range []int{500, 5000} {
		g := generator{Rand: rand.New(rand.NewPCG(1, 2))}
		c := g.busyCluster(nodes)
		for _, kind := range []struct {
			name  string
			fails bool
			alter func(*cluster.Pod)
		}{
			{"plain", false, func(*cluster.Pod) {}},
			{"spread", false, func(pod *cluster.Pod) { spread(pod, false) }},
			{"soft-spread", false, func(pod *cluster.Pod) { spread(pod, true) }},
			{"anti-affinity", false, func(pod *cluster.Pod) { avoid(pod, pod.Labels.Get("app")) }},
			{"fails-for-room", true, func(pod *cluster.Pod) { pod.Requests[0].Value += 60000 }},
			{"fails-for-anti-affinity", true, func(pod *cluster.Pod) { avoid(pod, "running0") }},
		} {
			pods, homes := make([]*cluster.Pod, 2*nodes), make([]*Node, 2*nodes)
			for i := range pods {
				pods[i] = g.differentPod(g.name("app", 5))
				kind.alter(pods[i])
			}
			b.Run(fmt.Sprintf("%s/%d", kind.name, nodes), func(b *testing.B) {
				b.ReportAllocs()
				for done := 0; done < b.N; done += len(pods) {
					round := pods[:min(len(pods), b.N-done)]
					for i, pod := range round {
						shape := c.AcquireShared(pod)
						homes[i] = c.Find(shape)
						if (homes[i] == nil) != kind.fails {
							b.Fatalf("pod %d: found %q", i, nameOf(homes[i]))
						} else if !kind.fails {
							c.Add(pod, homes[i].Name)
						}
						c.Release(shape)
					}
					b.StopTimer()
					for i, pod := range round {
						if !kind.fails {
							c.Remove(pod, homes[i].Name)
						}
					}
					b.StartTimer()
				}
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "pods/s")
			})
		}
	}
}
