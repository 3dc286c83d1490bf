package signaling

import (
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// SlicedPool is a pool whose nodes advertise several GPUs for each card, while its autoscaler counts cards.
type SlicedPool struct {
	Replicas int64
	// Room is what a new node has for pods, as far as that is known.
	Room resources.List
}

// SlicedPoolsOf finds them in a catalog, for SetSlicedPools. Karpenter always goes by the instance type.
// Cluster Autoscaler does until the pool has a node to copy.
func SlicedPoolsOf(catalog *pools.Catalog) (sliced map[string]SlicedPool) {
	for _, pool := range catalog.Pools() {
		replicas := cluster.GPUReplicas(pool.Template.Labels)
		if replicas > 1 && (pool.Source == cluster.SourceKarpenter || pool.Size == 0) {
			if sliced == nil {
				sliced = map[string]SlicedPool{}
			}
			sliced[pool.Name] = SlicedPool{replicas, pool.Template.Allocatable}
		}
	}
	return sliced
}

// podsPerCard is how many pods of one GPU get a place for each card that is bought. CPU or memory may run out first.
func (p SlicedPool) podsPerCard(requests resources.List) int64 {
	if p.Replicas == 0 {
		return 1
	}
	most, cards := p.Replicas, max(1, p.Room.Get(cluster.DefaultGPU)/resources.Thousandths/p.Replicas)
	for _, amount := range requests {
		// A group's own description counts cards too.
		if room, known := p.Room.Lookup(amount.Name); known && amount.Name != cluster.DefaultGPU && amount.Value > 0 {
			most = min(most, room/amount.Value/cards)
		}
	}
	return most
}
