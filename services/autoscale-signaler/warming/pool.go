package warming

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Pool is what a buffer takes from a pool. It leaves out whatever changes with each node.
type Pool struct {
	Name string
	// Selector picks out the pool's nodes, and Labels is all that a new one is known to carry.
	Selector, Labels map[string]string
	// Unlabelled is true for a discovered pool whose nodes no known label picks out.
	Unlabelled bool
	Taints     []corev1.Taint
	// Room is what a new node has left beside its DaemonSets, or empty if unknown.
	Room resources.List
	// UsualBoot is the median and SlowBoot the 90th percentile. Both are zero if unknown.
	UsualBoot, SlowBoot time.Duration
}

// PoolsOf describes the pools of a catalog for SetPools.
func PoolsOf(catalog *pools.Catalog, bootTime func(pool string) (median, p90 time.Duration, known bool)) (described []Pool) {
	for _, pool := range catalog.Pools() {
		median, p90, _ := bootTime(pool.Name)
		described = append(described, Pool{
			Name: pool.Name, Selector: pool.Selector, Labels: pool.Template.Labels, Unlabelled: len(pool.Selector) == 0 && pool.Declared == nil,
			Taints: pool.Template.Taints, Room: pool.Template.Allocatable, UsualBoot: median, SlowBoot: p90,
		})
	}
	return described
}
