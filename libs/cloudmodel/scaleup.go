package cloudmodel

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// scaleUp tops pools up to their minimum. Failing that it grows one pool, the one that wastes least.
func (a *Autoscaler) scaleUp(scan plan, now time.Time) (ordered []Node) {
	for _, p := range a.pools {
		ordered = append(ordered, a.order(p, min(p.Min, p.Max)-p.size, now)...)
	}
	if len(ordered) > 0 || len(scan.unplaced) == 0 {
		return ordered
	}
	var best *pool
	var bestBins []bin
	for _, p := range a.pools {
		if bins := p.estimate(scan.unplaced); len(bins) > 0 && (best == nil || waste(bins) < waste(bestBins)) {
			best, bestBins = p, bins
		}
	}
	return a.order(best, len(bestBins), now)
}

// estimate packs pods onto new nodes, largest first, as far as the pool may grow.
func (p *pool) estimate(pods []*pod) []bin {
	if p.size >= p.Max {
		return nil
	}
	empty := bin{node: newNode(p.node(p.Name + "-template"))}
	pods = slices.DeleteFunc(slices.Clone(pods), func(candidate *pod) bool { return !empty.fits(candidate) })
	slices.SortStableFunc(pods, func(a, b *pod) int {
		return cmp.Compare(bulk(b.Requests, p.Allocatable), bulk(a.Requests, p.Allocatable))
	})
	fresh := newPacking(nil)
	for _, candidate := range pods {
		if !fresh.place(candidate) && p.size+len(fresh.bins) < p.Max {
			fresh.bins = append(fresh.bins, empty)
			fresh.place(candidate)
		}
	}
	return fresh.bins
}

func (a *Autoscaler) order(p *pool, count int, now time.Time) (ordered []Node) {
	for len(ordered) < count {
		p.ordered++
		name := fmt.Sprintf("%s-%d", p.Name, p.ordered)
		if _, taken := a.findNode(name); taken {
			continue
		}
		n := newNode(p.node(name))
		n.due, n.Restarted = now.Add(p.BootTime), p.stopped > 0
		if n.Restarted {
			n.due = now.Add(p.RestartTime)
			p.stopped--
		}
		p.size++
		a.booting, ordered = append(a.booting, n), append(ordered, n.Node)
		a.quietUntil, a.changed = now.Add(a.options.DelayAfterScaleUp), true
	}
	return ordered
}

func (p *pool) node(name string) Node {
	labels := map[string]string{corev1.LabelHostname: name}
	maps.Copy(labels, p.Labels)
	return Node{Name: name, Pool: p.Name, Labels: labels, Taints: p.Taints, Allocatable: p.Allocatable}
}

// waste is the idle share of the bins' CPU plus that of their memory.
func waste(bins []bin) float64 {
	var filled float64
	for _, b := range bins {
		filled += bulk(b.used, b.Allocatable)
	}
	return 2 - filled/float64(len(bins))
}

func bulk(used, allocatable resources.List) float64 {
	return share(used.Get(resources.CPU), allocatable.Get(resources.CPU)) +
		share(used.Get(resources.Memory), allocatable.Get(resources.Memory))
}

func share(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / float64(whole)
}
