package scheduling

import (
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// joiningNode is a node that has joined but cannot be used yet. The asks that it will fit are not
// marked, or the autoscaler would buy a second node for them.
type joiningNode struct {
	expected *cluster.Node
	free     resources.Tally
	asks     map[*tracked]struct{}
}

func (j *joiningNode) empty() {
	j.free, j.asks = resources.Tally{}, map[*tracked]struct{}{}
	j.free.Add(j.expected.Allocatable)
}

func (j *joiningNode) willFit(c *placement.Cluster, shape *placement.Shape) bool {
	return shape.Requests.FitsIn(j.free.View()) && c.FitsEmpty(shape, j.expected)
}

func (s *Scheduler) setJoiningNode(name string, expected *cluster.Node) {
	if at := slices.IndexFunc(s.joining, func(j *joiningNode) bool { return j.expected.Name == name }); at >= 0 {
		asks := slices.Collect(maps.Keys(s.joining[at].asks))
		s.joining = slices.Delete(s.joining, at, at+1)
		s.leaveJoiningNode(asks)
	}
	if expected != nil {
		j := &joiningNode{expected: expected}
		j.empty()
		s.joining = append(s.joining, j)
		s.waiting.marksFirst = true
		s.waiting.joiningNodeFreed(j)
	}
}

// awaitJoiningNode gives an ask a place on a node that is about to be ready, and reports whether one had room.
func (s *Scheduler) awaitJoiningNode(t *tracked) bool {
	for _, j := range s.joining {
		if !t.pod.Placeholder && !j.willFit(s.cluster, t.group.shape) {
			s.dislodgePlaceholders(j, t.group.shape)
		}
		// The node is vetted as if empty, so a pod that may clash with another there stays marked.
		if (len(j.asks) == 0 || !repelsOthers(t.pod)) && j.willFit(s.cluster, t.group.shape) {
			s.move(t, j)
			return true
		}
	}
	return false
}

func repelsOthers(pod *cluster.Pod) bool {
	c := pod.Constraints
	return c != nil && (len(c.Ports) > 0 || slices.ContainsFunc(c.AntiAffinity, func(term cluster.PodTerm) bool { return term.Weight == 0 }))
}

// dislodgePlaceholders takes the placeholders off a joining node, if a real pod would then fit it.
func (s *Scheduler) dislodgePlaceholders(j *joiningNode, shape *placement.Shape) {
	room := j.free.Clone()
	var placeholders []*tracked
	for t := range j.asks {
		if t.pod.Placeholder {
			placeholders = append(placeholders, t)
			room.Add(t.pod.Requests)
		}
	}
	if len(placeholders) > 0 && shape.Requests.FitsIn(room.View()) && s.cluster.FitsEmpty(shape, j.expected) {
		s.leaveJoiningNode(placeholders)
	}
}

func (s *Scheduler) leaveJoiningNode(asks []*tracked) {
	slices.SortFunc(asks, oldestFirst)
	for _, t := range asks {
		s.move(t, nil)
		s.waiting.wake(t.group)
	}
}
