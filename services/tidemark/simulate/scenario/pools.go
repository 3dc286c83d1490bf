package scenario

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

const (
	// PoolLabel names a simulated node's pool.
	PoolLabel = "simulate.tidemark.dev/pool"
	// plainLabel marks the nodes without accelerators. Selecting it stands for the taint that real GPU nodes have.
	plainLabel = "simulate.tidemark.dev/plain"
)

// PoolNames lists the pools in order.
func (s *Scenario) PoolNames() (names []string) {
	for _, pool := range s.Pools {
		names = append(names, pool.Name)
	}
	return names
}

func (p *Pool) isPlain() bool { return p.Allocatable.Accelerators() == 0 }

// Labels are those of the pool's nodes.
func (p *Pool) Labels() map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, p.NodeLabels)
	labels[PoolLabel] = p.Name
	if p.isPlain() {
		labels[plainLabel] = "true"
	}
	return labels
}

// CouldHold reports whether an empty node of the pool, or of any if none is named, has room for a pod.
func (s *Scenario) CouldHold(pool string, requests resources.List) bool {
	return slices.ContainsFunc(s.Pools, func(p Pool) bool { return cmp.Or(pool, p.Name) == p.Name && requests.FitsIn(p.Allocatable) })
}

// NodeSelector keeps a pod in the pool that it names, or else off nodes with accelerators if others would do.
func (s *Scenario) NodeSelector(pool string, requests resources.List) map[string]string {
	switch {
	case pool != "":
		return map[string]string{PoolLabel: pool}
	case slices.ContainsFunc(s.Pools, func(p Pool) bool { return !p.isPlain() }) &&
		slices.ContainsFunc(s.Pools, func(p Pool) bool { return p.isPlain() && requests.FitsIn(p.Allocatable) }):
		return map[string]string{plainLabel: "true"}
	default:
		return nil
	}
}

// Constraints is where a pod may run that brings no selector or toleration of its own, or nil for anywhere.
// It tolerates taints only if it could not run otherwise, as a real pod that needs a GPU does.
func (s *Scenario) Constraints(pool string, requests resources.List) *cluster.Constraints {
	c := &cluster.Constraints{NodeSelector: s.NodeSelector(pool, requests)}
	var tainted, open bool
	for _, p := range s.Pools {
		if requests.FitsIn(p.Allocatable) && (&cluster.Node{Labels: p.Labels()}).HasLabels(c.NodeSelector) {
			tainted, open = tainted || len(p.Taints) > 0, open || len(p.Taints) == 0
		}
	}
	if tainted && !open {
		c.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	} else if c.NodeSelector == nil {
		return nil
	}
	return c
}
