package scheduling

import (
	"math"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// seating finds the seated pods by node and by queue. It also sums them by priority, which rules
// out most searches for victims without a look at any pod.
type seating struct {
	everywhere   layers
	byNode       map[string]*row
	byQueue      map[*quota.Queue][]*tracked
	placeholders []*tracked
}

// row is the pods on one node.
type row struct {
	layers
	pods    []*tracked
	leaving int
	// spare is what the placeholders among them use.
	spare        resources.Tally
	placeholders int
}

// layers holds the total size of the pods of each priority, lowest first.
type layers []layer

type layer struct {
	priority int32
	size     fitindex.Size
}

var emptyRow row

func (s *seating) on(node string) *row {
	if r := s.byNode[node]; r != nil {
		return r
	}
	return &emptyRow
}

func (s *seating) add(t *tracked) {
	r := s.byNode[t.node]
	if r == nil {
		r = &row{}
		s.byNode[t.node] = r
	}
	t.nodeSlot, r.pods = len(r.pods), append(r.pods, t)
	s.count(r, t, fitindex.SizeOf(t.pod.Requests), 1)
	if t.pod.Placeholder {
		r.spare.Add(t.pod.Requests)
		t.placeholderSlot, s.placeholders = len(s.placeholders), append(s.placeholders, t)
	}
}

func (s *seating) remove(t *tracked) {
	r := s.byNode[t.node]
	s.count(r, t, fitindex.SizeOf(t.pod.Requests).Negated(), -1)
	if t.pod.Placeholder {
		r.spare.Subtract(t.pod.Requests)
		s.placeholders = swapOut(s.placeholders, t, func(t *tracked) *int { return &t.placeholderSlot })
	}
	if r.pods = swapOut(r.pods, t, func(t *tracked) *int { return &t.nodeSlot }); len(r.pods) == 0 {
		delete(s.byNode, t.node)
	}
}

func (s *seating) count(r *row, t *tracked, size fitindex.Size, pods int) {
	if t.pod.Terminating {
		r.leaving += pods
	}
	if t.pod.Placeholder {
		r.placeholders += pods
	} else if !t.pod.Pinned {
		r.add(t.pod.Priority, size)
		s.everywhere.add(t.pod.Priority, size)
	}
}

func (s *seating) addToQueue(t *tracked) {
	t.queueSlot = len(s.byQueue[t.book.Queue])
	s.byQueue[t.book.Queue] = append(s.byQueue[t.book.Queue], t)
}

func (s *seating) removeFromQueue(t *tracked) {
	queue := t.book.Queue
	if s.byQueue[queue] = swapOut(s.byQueue[queue], t, func(t *tracked) *int { return &t.queueSlot }); len(s.byQueue[queue]) == 0 {
		delete(s.byQueue, queue)
	}
}

func (l *layers) add(priority int32, size fitindex.Size) {
	at := 0
	for at < len(*l) && (*l)[at].priority < priority {
		at++
	}
	if at == len(*l) || (*l)[at].priority != priority {
		*l = slices.Insert(*l, at, layer{priority: priority})
	}
	if (*l)[at].size = (*l)[at].size.Plus(size); (*l)[at].size == (fitindex.Size{}) {
		*l = slices.Delete(*l, at, at+1)
	}
}

func (l layers) lowest() int32 {
	if len(l) == 0 {
		return math.MaxInt32
	}
	return l[0].priority
}

func (l layers) below(priority int32) (size fitindex.Size) {
	for _, layer := range l {
		if layer.priority >= priority {
			break
		}
		size = size.Plus(layer.size)
	}
	return size
}
