package scheduling

import (
	"slices"
	"sync"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// An autoscaler does not foresee all that a pod needs of a node, such as how many volumes it can attach.
// It would answer such a pod's mark with one node after another, so the nodes that came in vain are remembered.

const (
	// maxMisses ends the marks whatever pools are left, since it is the autoscaler that chooses among them.
	maxMisses = 3
	// missLifetime lets a pod try again after a change that cannot be seen, such as a new machine image.
	missLifetime = 6 * time.Hour
)

// missWatch is the groups that a new node may turn away.
type missWatch struct {
	groups   map[*askGroup]struct{}
	expiries alarms.Set[*askGroup]
}

func (m *missWatch) remove(g *askGroup) {
	delete(m.groups, g)
	m.expiries.Clear(g)
}

// reviewMisses brings a group's misses up to date, and watches for more.
func (s *Scheduler) reviewMisses(g *askGroup) {
	watch, t := &s.waiting.misses, g.asks.First()
	if _, watched := watch.groups[g]; !watched {
		watch.groups[g] = struct{}{}
		if t.attempt != nil {
			g.misses = t.attempt.Misses
		} else {
			s.recoverMisses(g)
		}
	}
	g.misses = slices.DeleteFunc(slices.Clone(g.misses), func(miss state.Miss) bool {
		pool := s.pools.catalog.Pool(miss.Pool)
		return !s.now.Before(miss.Node.Created.Add(missLifetime)) || pool != nil && pool.Revision != miss.Revision ||
			s.pools.objection(g, miss) == "" || miss.Flaw != "" && s.pools.catalog.Occupied(miss.Node.Name)
	})
	if watch.expiries.Clear(g); len(g.misses) > 0 {
		watch.expiries.Set(g, g.misses[0].Node.Created.Add(missLifetime))
	}
}

// recoverMisses is for a group whose attempt may have been lost with the stream.
func (s *Scheduler) recoverMisses(g *askGroup) {
	pod := g.asks.First().Pod
	g.misses = append(g.misses, s.recallMisses(pod)...)
	if pod.Marks > 0 && g.shape.MayBeTurnedAway() {
		for node := range s.cluster.Nodes() {
			s.noteNewNode(g, node.Object)
		}
	}
}

// handOnMisses follows an ask to its next group. It moves when its grant goes, and just when its node becomes usable.
func (s *Scheduler) handOnMisses(from, to *askGroup) {
	s.waiting.misses.groups[to] = struct{}{}
	if len(from.misses) > len(to.misses) {
		to.misses = from.misses
		s.waiting.Wake(to.Group)
	}
}

// findMisses tries the nodes that changed on the watched groups, and returns the groups whose misses changed or ran out.
func (s *Scheduler) findMisses(changed []string) []*askGroup {
	watch := &s.waiting.misses
	stale := slices.Collect(watch.expiries.Due(s.now))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(changed))) {
		node := s.cluster.Node(name)
		if node == nil || !s.now.Before(node.Object.Created.Add(missLifetime)) {
			continue
		}
		expected := s.pools.catalog.Unused(name)
		servesOthers := sync.OnceValue(func() bool { return s.pools.catalog.MayServeOthers(name) })
		for g := range watch.groups {
			mended := len(g.misses) > 0 && s.forgetFlaws(g, node)
			flawed := expected != nil && s.noteFlaw(g, node.Object, expected, servesOthers)
			if g.shape.MayBeTurnedAway() && s.noteNewNode(g, node.Object) || mended || flawed {
				stale = append(stale, g)
			}
		}
	}
	return stale
}

// noteNewNode reports whether a node changes the group's misses, by being one or by showing that its pool can do better.
func (s *Scheduler) noteNewNode(g *askGroup, node *cluster.Node) bool {
	catalog, pod := s.pools.catalog, g.asks.First().Pod
	asked := pod.Created
	if pod.Marked() {
		asked = pod.Condition.Since
	}
	if !pod.Marked() && pod.Marks == 0 || node.Created.Before(asked.Truncate(time.Second)) {
		return false
	}
	if phase, _ := catalog.PhaseOf(node.Name); phase != pools.Usable {
		return false
	}
	miss := state.Miss{Node: node, CSINode: s.pools.drivers[node.Name], Shared: catalog.Occupied(node.Name)}
	if pool := catalog.PoolOf(node.Name); pool != nil {
		miss.Pool, miss.Revision = pool.Name, pool.Revision
	}
	before := len(g.misses)
	// Other pods may have used up the volumes that the node brought.
	settled := !catalog.ArrivalOf(node.Name).Young && !miss.Shared
	switch {
	case slices.ContainsFunc(g.misses, func(known state.Miss) bool {
		return known.Node.Name == node.Name && known.Node.Created.Equal(node.Created)
	}):
	case s.cluster.TurnsAway(g.shape, node, miss.CSINode, settled) == "":
		if before > 0 && miss.CSINode != nil && s.pools.couldHost(s.cluster.Node(node.Name), g.shape) {
			g.misses = slices.DeleteFunc(slices.Clone(g.misses), func(known state.Miss) bool { return known.Pool == miss.Pool })
		}
	case before < maxMisses:
		g.addMiss(miss)
	}
	return len(g.misses) != before
}

func (g *askGroup) addMiss(miss state.Miss) {
	kept := *miss.Node
	kept.Images, miss.Node = nil, &kept
	g.misses = append(slices.Clone(g.misses), miss)
	slices.SortStableFunc(g.misses, func(a, b state.Miss) int { return a.Node.Created.Compare(b.Node.Created) })
}

// noteFlaw reports whether an unused node is a new miss, for being too small, keeping a taint or lacking a device.
// Such a node may be just right for another pod, so it counts only if no other can have wanted it.
func (s *Scheduler) noteFlaw(g *askGroup, node, expected *cluster.Node, servesOthers func() bool) bool {
	t := g.asks.First()
	asked := t.Pod.Created
	if t.Pod.Marked() {
		asked = t.Pod.Condition.Since
	}
	if len(g.misses) >= maxMisses || !t.Pod.ShowsGrant() || t.paused() || node.Created.Before(asked.Truncate(time.Second)) {
		return false
	}
	// Nodes that come together answer one order, and may share one mishap.
	if slices.ContainsFunc(g.misses, func(known state.Miss) bool {
		return !node.Created.After(known.Node.Created) || !node.Created.After(known.Node.ReadySince)
	}) {
		return false
	}
	if servesOthers() {
		return false
	}
	flaw := s.cluster.FallsShort(g.shape, node, expected)
	if flaw == "" {
		return false
	}
	pool := s.pools.catalog.PoolOf(node.Name)
	g.addMiss(state.Miss{Pool: pool.Name, Revision: pool.Revision, Flaw: flaw, Node: node})
	return true
}

// forgetFlaws reports whether a node undoes misses: by showing that its pool is rid of their flaws, or its own by being used after all.
func (s *Scheduler) forgetFlaws(g *askGroup, node *placement.Node) bool {
	pool, before := s.pools.catalog.PoolOf(node.Name), len(g.misses)
	g.misses = slices.DeleteFunc(slices.Clone(g.misses), func(miss state.Miss) bool {
		return miss.Flaw != "" && (s.pools.catalog.Occupied(miss.Node.Name) || pool != nil && miss.Pool == pool.Name && s.pools.couldHost(node, g.shape))
	})
	return len(g.misses) != before
}

func (p *poolView) objection(g *askGroup, miss state.Miss) string {
	if miss.Flaw != "" {
		return miss.Flaw
	}
	return p.cluster.TurnsAway(g.shape, miss.Node, miss.CSINode, true)
}

// givesUp says why no more nodes are asked for, once each of the pools that could grow has missed. Otherwise it returns "".
func (p *poolView) givesUp(g *askGroup, growing []string) string {
	// A flaw may be one node's alone, so it takes as many as of nodes that others used.
	own := slices.DeleteFunc(slices.Clone(g.misses), func(miss state.Miss) bool {
		return (miss.Shared || miss.Flaw != "") && len(g.misses) < maxMisses
	})
	untried := slices.ContainsFunc(growing, func(pool string) bool {
		return !slices.ContainsFunc(own, func(miss state.Miss) bool { return miss.Pool == pool })
	})
	if len(own) == 0 || untried && len(own) < maxMisses {
		return ""
	}
	subject := "The node that came for this pod "
	if own[0].Pool != "" {
		subject = "The node of pool " + own[0].Pool + " that came for this pod "
	}
	return subject + p.objection(g, own[0]) + ". The next would be no different, so none is requested. It is tried again when the pool changes, and after some hours."
}
