package cloudmodel

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// bin is a node as one scan imagines it.
type bin struct {
	*node
	used resources.List
	// awaited is true once the scan has put a pod here, which keeps the node.
	awaited bool
	leaving bool
}

func (b *bin) fits(p *pod) bool {
	for _, request := range p.Requests {
		if request.Value > 0 && request.Value > b.Allocatable.Get(request.Name)-b.used.Get(request.Name) {
			return false
		}
	}
	return !b.leaving && p.accepts(b.node)
}

func (b *bin) take(p *pod) { b.used, b.awaited = b.used.Plus(p.Requests), true }

// packing places pods first-fit. Room only shrinks, so a shape never looks again at a bin that refused it.
type packing struct {
	bins   []bin
	resume map[string]int
}

func newPacking(bins []bin) *packing { return &packing{bins: bins, resume: map[string]int{}} }

func (k *packing) place(p *pod) bool {
	at := k.resume[p.shape]
	for at < len(k.bins) && !k.bins[at].fits(p) {
		at++
	}
	k.resume[p.shape] = at
	if at == len(k.bins) {
		return false
	}
	k.bins[at].take(p)
	return true
}

// plan is one scan's picture of the cluster.
type plan struct {
	// joined has a bin for each node in the cluster.
	joined []bin
	// unplaced holds the wanting pods that fit no node, present or coming.
	unplaced []*pod
}

func (a *Autoscaler) newPlan() plan {
	bins := make([]bin, 0, len(a.nodes)+len(a.booting))
	for _, n := range slices.Concat(a.nodes, a.booting) {
		b := bin{node: n}
		if l := a.loads[n.Name]; l != nil {
			b.used = l.used
		}
		bins = append(bins, b)
	}
	result, existing := plan{joined: bins[:len(a.nodes)]}, newPacking(bins)
	for _, p := range a.wanting {
		if p.Nominated != "" {
			if _, charged := a.findNode(p.Nominated); charged {
				continue
			}
		}
		if !existing.place(p) {
			result.unplaced = append(result.unplaced, p)
		}
	}
	return result
}
