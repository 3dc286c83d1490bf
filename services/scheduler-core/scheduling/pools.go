package scheduling

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// joiner is a node that has joined but cannot be used yet. The asks that it will fit are not
// marked, or the autoscaler would buy a second node for them.
type joiner struct {
	expected *cluster.Node
	free     resources.Tally
	asks     map[*tracked]struct{}
}

func (j *joiner) willFit(c *placement.Cluster, shape *placement.Shape) bool {
	return shape.Requests.FitsIn(j.free.View()) && c.FitsEmpty(shape, j.expected)
}

// followPools takes in what the catalog has learned since the last step.
func (s *Scheduler) followPools() {
	var changed []string
	changed, s.poolsDue = s.catalog.Advance(s.now)
	for _, name := range changed {
		s.keepRoomForDaemons(name)
		s.setJoiner(name, s.catalog.Expected(name))
	}
	var doubted []*cohort
	if s.catalog.Revision() != s.poolsRevision {
		s.poolsRevision = s.catalog.Revision()
		doubted = slices.Collect(maps.Values(s.waiting.cohorts))
	} else if len(s.changedNodes) > 0 {
		for c, host := range s.waiting.poolless {
			if slices.ContainsFunc(s.changedNodes, func(name string) bool {
				return name == host || host == "" && s.couldHost(s.cluster.Node(name), c.shape)
			}) {
				doubted = append(doubted, c)
			}
		}
	}
	s.changedNodes = nil
	slices.SortFunc(doubted, func(a, b *cohort) int { return oldestFirst(a.asks.First(), b.asks.First()) })
	for _, c := range doubted {
		if c.lot != nil {
			s.conclude(c, s.waitingVerdict(c))
		}
	}
}

func (s *Scheduler) keepRoomForDaemons(node string) {
	if standIn := s.daemons[node]; standIn != nil {
		s.cluster.Remove(standIn, node)
		delete(s.daemons, node)
	}
	if requests := s.catalog.Reserved(node); len(requests) > 0 {
		s.daemons[node] = &cluster.Pod{UID: "daemons on " + node, Requests: requests}
		s.cluster.Add(s.daemons[node], node)
	}
}

func (s *Scheduler) setJoiner(name string, expected *cluster.Node) {
	if at := slices.IndexFunc(s.joiners, func(j *joiner) bool { return j.expected.Name == name }); at >= 0 {
		asks := slices.SortedFunc(maps.Keys(s.joiners[at].asks), oldestFirst)
		s.joiners = slices.Delete(s.joiners, at, at+1)
		for _, t := range asks {
			s.move(t, nil)
			s.waiting.wake(t.cohort)
		}
	}
	if expected != nil {
		j := &joiner{expected: expected, asks: map[*tracked]struct{}{}}
		j.free.Add(expected.Allocatable)
		s.joiners = append(s.joiners, j)
		s.waiting.joinerFreed(j)
	}
}

// awaitJoiner gives an ask a place on a node that is about to be ready, if one has room.
func (s *Scheduler) awaitJoiner(t *tracked) bool {
	for _, j := range s.joiners {
		if !t.pod.Placeholder && !j.willFit(s.cluster, t.cohort.shape) {
			s.dislodgePlaceholders(j, t.cohort.shape)
		}
		// The node is vetted as if empty, so a pod that may clash with another there stays marked.
		if (len(j.asks) == 0 || !shunsOthers(t.pod)) && j.willFit(s.cluster, t.cohort.shape) {
			s.move(t, j)
			return true
		}
	}
	return false
}

func shunsOthers(pod *cluster.Pod) bool {
	c := pod.Constraints
	return c != nil && (len(c.Ports) > 0 || slices.ContainsFunc(c.AntiAffinity, func(term cluster.PodTerm) bool { return term.Weight == 0 }))
}

// dislodgePlaceholders sends a joiner's placeholders back in line, if a real pod would then fit it.
func (s *Scheduler) dislodgePlaceholders(j *joiner, shape *placement.Shape) {
	room := j.free.Clone()
	var placeholders []*tracked
	for t := range j.asks {
		if t.pod.Placeholder {
			placeholders = append(placeholders, t)
			room.Add(t.pod.Requests)
		}
	}
	if len(placeholders) == 0 || !shape.Requests.FitsIn(room.View()) || !s.cluster.FitsEmpty(shape, j.expected) {
		return
	}
	for _, t := range slices.SortedFunc(slices.Values(placeholders), oldestFirst) {
		s.move(t, nil)
		s.waiting.wake(t.cohort)
	}
}

// waitingVerdict applies the third part of the rule to a cohort that cannot run now.
func (s *Scheduler) waitingVerdict(c *cohort) verdict {
	delete(s.waiting.poolless, c)
	if c.joiner != nil {
		node := c.joiner.expected.Name
		return verdict{outcome: state.Waiting, prospect: state.NodeJoined, node: node, message: "A node has joined, and will fit this pod once it is ready and advertises its devices."}
	}
	if s.cluster.ClaimTaken(c.shape) {
		return verdict{outcome: state.Blocked, message: "Another pod uses a ReadWriteOncePod claim of this pod, and has to end first."}
	}
	outlook := s.catalog.Outlook(s.cluster, c.shape)
	v := verdict{outcome: state.Waiting, message: outlook.Message, pools: strings.Join(outlook.Pools, "\n")}
	switch outlook.Prospect {
	case state.CanGrow:
		v.message = c.shape.Need()
	case state.Doubtful:
		v.prospect, v.message = state.Doubtful, c.shape.Need()
	case state.AtMaximum:
		v.prospect = state.AtMaximum
	default:
		v.outcome, s.waiting.poolless[c] = state.NoMatchingPool, ""
		for node := range s.cluster.Nodes() {
			if s.couldHost(node, c.shape) {
				s.waiting.poolless[c] = node.Name
				return verdict{outcome: state.Waiting, prospect: state.AtMaximum, message: c.shape.Need() + " No pool can add such a node, so it waits for room on those that exist."}
			}
		}
	}
	return v
}

// couldHost reports whether the node would fit the shape if it were empty.
func (s *Scheduler) couldHost(node *placement.Node, shape *placement.Shape) bool {
	return node != nil && shape.Requests.FitsIn(node.Object.Allocatable) && shape.Class.Admits(node) && s.cluster.FitsEmpty(shape, node.Object)
}
