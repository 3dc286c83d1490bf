package snapshot

import (
	"context"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/kube"
)

// ReadGroups reads only what autoscalers say of their node groups. Whatever goes wrong leaves a part unread.
func ReadGroups(ctx context.Context, client *kube.Client, home string) *Snapshot {
	r := &reader{Snapshot: New(home, time.Now()), client: client}
	r.Unread[Namespaces] = "they were not asked for"
	for part, read := range map[Part]func(context.Context) error{AutoscalerStatus: r.readAutoscalerStatus, PoolObjects: r.readGroups} {
		if err := read(ctx); err != nil {
			r.Unread[part] = kube.Explain(err)
		}
	}
	return r.Snapshot
}

// PoolFor returns the pool that a node would be in, which need not be one of the snapshot's.
// The name is empty if only its taints would give it one.
func (s *Snapshot) PoolFor(node *cluster.Node) (name string, minimum int, maximum *int) {
	alone := *s
	alone.Nodes, alone.Pods = []*cluster.Node{node}, nil
	if pool := alone.Catalog().PoolOf(node.Name); pool != nil {
		return pool.Name, pool.Min, pool.Max
	}
	if name, selector := guessPool(node); selector != nil {
		return name, 0, nil
	}
	return "", 0, nil
}
