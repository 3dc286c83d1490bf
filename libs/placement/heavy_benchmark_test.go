package placement

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

func times[T any](count int, item func(i int) T) []T {
	items := make([]T, count)
	for i := range items {
		items[i] = item(i)
	}
	return items
}

func numbered(prefix string, count int) []string {
	return times(count, func(i int) string { return fmt.Sprint(prefix, i) })
}

// lacking selects the pods that have none of the keys, which no index can look up.
func lacking(keys ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: times(len(keys), func(i int) metav1.LabelSelectorRequirement {
		return metav1.LabelSelectorRequirement{Key: keys[i], Operator: metav1.LabelSelectorOpDoesNotExist}
	})}
}

func hostPorts(count int) []cluster.Port {
	return times(count, func(i int) cluster.Port { return cluster.Port{Number: int32(i + 1)} })
}

func requiring(terms ...corev1.NodeSelectorTerm) cluster.Constraints {
	return cluster.Constraints{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}}}
}

func nodeTerm(key string, operator corev1.NodeSelectorOperator, values ...string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
}

// BenchmarkAtTheLimits times the first attempt of a pod that is as heavy as package trim lets it be, and one
// look at a pool. All 150,000 pods are in its namespace. Each round has new keys, so that nothing is shared.
func BenchmarkAtTheLimits(b *testing.B) {
	g := generator{Rand: rand.New(rand.NewPCG(1, 2))}
	c, round := g.busyCluster(5000), 0
	key := func(i int) string { return fmt.Sprint("k", round, "-", i) }
	draft := Draft{
		Allocatable: resources.FromMap(map[string]int64{"cpu": 64000, "memory": 256 << 30, "pods": 110}),
		Open:        func(string) ([]corev1.NodeSelectorRequirement, bool) { return nil, true },
	}
	for _, kind := range []struct {
		name string
		make func() cluster.Constraints
	}{
		{"affinity-by-new-topologies", func() cluster.Constraints {
			return cluster.Constraints{Affinity: times(32, func(i int) cluster.PodTerm {
				return cluster.PodTerm{Selector: withLabel(key(i), "v"), TopologyKey: key(i)}
			})}
		}},
		{"affinity-to-all", func() cluster.Constraints {
			return cluster.Constraints{Affinity: times(32, func(i int) cluster.PodTerm {
				return cluster.PodTerm{Selector: lacking(key(i)), TopologyKey: []string{zone, host}[i%2]}
			})}
		}},
		{"anti-affinity-by-new-labels", func() cluster.Constraints {
			return cluster.Constraints{AntiAffinity: times(32, func(i int) cluster.PodTerm {
				labels := map[string]string{}
				for _, key := range numbered(key(i), 4) {
					labels[key] = "v"
				}
				return cluster.PodTerm{Selector: &metav1.LabelSelector{MatchLabels: labels}, TopologyKey: host}
			})}
		}},
		{"anti-affinity-to-all", func() cluster.Constraints {
			return cluster.Constraints{AntiAffinity: times(32, func(i int) cluster.PodTerm {
				return cluster.PodTerm{Selector: lacking(numbered(key(i), 4)...), TopologyKey: host, Weight: 1}
			})}
		}},
		{"spread", func() cluster.Constraints {
			return cluster.Constraints{Spread: times(16, func(i int) cluster.Spread {
				return cluster.Spread{Selector: lacking(key(i)), TopologyKey: key(i), MaxSkew: 1}
			})}
		}},
		{"node-terms", func() cluster.Constraints {
			return requiring(times(256, func(i int) corev1.NodeSelectorTerm { return nodeTerm(key(i), corev1.NodeSelectorOpExists) })...)
		}},
		{"node-values", func() cluster.Constraints {
			return requiring(nodeTerm("pool", corev1.NodeSelectorOpNotIn, numbered(key(0), 5000)...))
		}},
		{"node-terms-and-values", func() cluster.Constraints {
			return requiring(times(256, func(i int) corev1.NodeSelectorTerm {
				return nodeTerm("pool", corev1.NodeSelectorOpIn, numbered(key(i)+"-", 19)...)
			})...)
		}},
		{"preferred-nodes", func() cluster.Constraints {
			return cluster.Constraints{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: times(64, func(i int) corev1.PreferredSchedulingTerm {
				return corev1.PreferredSchedulingTerm{Weight: int32(1 + i%100), Preference: nodeTerm(host, corev1.NodeSelectorOpNotIn, times(78, func(int) string { return g.name("n", 5000) })...)}
			})}}
		}},
		{"tolerations", func() cluster.Constraints {
			return cluster.Constraints{Tolerations: times(512, func(i int) corev1.Toleration { return corev1.Toleration{Key: key(i)} })}
		}},
		{"ports", func() cluster.Constraints { return cluster.Constraints{Ports: hostPorts(1024)} }},
		{"disks", func() cluster.Constraints {
			return cluster.Constraints{Disks: times(256, func(i int) cluster.Disk { return cluster.Disk{Driver: "d", Handle: key(i)} })}
		}},
	} {
		b.Run(kind.name, func(b *testing.B) {
			for b.Loop() {
				round++
				pod := g.differentPod("heavy")
				pod.Constraints = new(kind.make())
				shape := c.AcquireShared(pod)
				c.Find(shape)
				c.CheckDraft(shape, draft)
				c.Release(shape)
			}
		})
	}
}

// BenchmarkBesideAHeavyPod times the placing of ordinary pods while one that cannot be blocked is on the best node.
func BenchmarkBesideAHeavyPod(b *testing.B) {
	const count = 10000
	avoiding := func(term func(key string) cluster.PodTerm) func(*cluster.Pod) {
		return func(pod *cluster.Pod) {
			pod.Constraints.AntiAffinity = times(count, func(i int) cluster.PodTerm { return term(fmt.Sprint("k", i)) })
		}
	}
	nearMisses := avoiding(func(key string) cluster.PodTerm {
		return cluster.PodTerm{Selector: lacking(key, "tier"), TopologyKey: host}
	})
	for _, kind := range []struct {
		name  string
		alter func(*cluster.Pod)
	}{
		{"none", func(*cluster.Pod) {}},
		{"terms-by-value", avoiding(func(key string) cluster.PodTerm {
			return cluster.PodTerm{Selector: withLabel(key, "v"), TopologyKey: host}
		})},
		{"terms-by-new-topologies", avoiding(func(key string) cluster.PodTerm { return cluster.PodTerm{Selector: lacking(), TopologyKey: key} })},
		{"terms-that-select-all", avoiding(func(key string) cluster.PodTerm { return cluster.PodTerm{Selector: lacking(key), TopologyKey: host} })},
		{"terms-that-select-none", nearMisses},
		{"terms-that-read-a-unique-label", avoiding(func(key string) cluster.PodTerm {
			return cluster.PodTerm{Selector: lacking(key, "index"), TopologyKey: host}
		})},
		{"nominee", func(pod *cluster.Pod) {
			nearMisses(pod)
			pod.Node, pod.Nominated = "", pod.Node
		}},
		{"ports", func(pod *cluster.Pod) { pod.Constraints.Ports = hostPorts(count) }},
		{"disks", func(pod *cluster.Pod) {
			pod.Constraints.Disks = times(count, func(i int) cluster.Disk { return cluster.Disk{Driver: "d", Handle: fmt.Sprint(i)} })
		}},
		{"labels", func(pod *cluster.Pod) {
			pod.Labels = cluster.Labels(strings.Join(times(count, func(i int) string { return fmt.Sprintf("k%05d=v,", i) }), ""))
		}},
	} {
		b.Run(kind.name, func(b *testing.B) {
			g := generator{Rand: rand.New(rand.NewPCG(1, 2))}
			c, heavy := g.busyCluster(500), g.differentPod("heavy")
			heavy.Requests, heavy.Constraints, heavy.Node = nil, &cluster.Constraints{}, c.Find(c.Acquire(&cluster.Pod{})).Name
			kind.alter(heavy)
			b.ResetTimer()
			enter(c, heavy)
			arrival := b.Elapsed()
			for b.Loop() {
				pod := g.differentPod("light")
				shape := c.AcquireShared(pod)
				if node := c.Find(shape); node != nil {
					c.Add(pod, node.Name)
					c.Remove(pod, node.Name)
				}
				c.Release(shape)
			}
			b.ReportMetric(arrival.Seconds()*1000, "ms/arrival")
		})
	}
}
