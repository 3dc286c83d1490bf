package scheduling

import (
	"math"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// podIndex finds the pods that are bound or assumed, by node and by queue. It also sums them by priority, which rules
// out most searches for victims without a look at any pod.
type podIndex struct {
	cluster      *placement.Cluster
	everywhere   priorityTotals
	byNode       map[string]*nodePods
	byQueue      multimap.Lists[*quota.Queue, *tracked]
	placeholders []*tracked
}

// nodePods is the pods on one node.
type nodePods struct {
	priorityTotals
	pods    []*tracked
	leaving int
	// placeholderRequests is what the placeholders among them use.
	placeholderRequests resources.Tally
	placeholders        int
}

// priorityTotals is the total size of the pods of each priority, lowest first.
type priorityTotals []priorityTotal

type priorityTotal struct {
	priority int32
	size     fitindex.Size
}

var noPods nodePods

func (x *podIndex) on(node string) *nodePods {
	if r := x.byNode[node]; r != nil {
		return r
	}
	return &noPods
}

func (x *podIndex) add(t *tracked) {
	r := x.byNode[t.node]
	if r == nil {
		r = &nodePods{}
		x.byNode[t.node] = r
	}
	t.nodeSlot, r.pods = len(r.pods), append(r.pods, t)
	x.count(r, t, fitindex.SizeOf(t.pod.Requests), 1)
	if t.pod.Placeholder {
		r.placeholderRequests.Add(t.pod.Requests)
		t.placeholderSlot, x.placeholders = len(x.placeholders), append(x.placeholders, t)
	}
}

func (x *podIndex) remove(t *tracked) {
	r := x.byNode[t.node]
	x.count(r, t, fitindex.SizeOf(t.pod.Requests).Negated(), -1)
	if t.pod.Placeholder {
		r.placeholderRequests.Subtract(t.pod.Requests)
		x.placeholders = swapOut(x.placeholders, t, func(t *tracked) *int { return &t.placeholderSlot })
	}
	r.pods = swapOut(r.pods, t, func(t *tracked) *int { return &t.nodeSlot })
	if len(r.pods) == 0 {
		delete(x.byNode, t.node)
	}
}

func (x *podIndex) count(r *nodePods, t *tracked, size fitindex.Size, pods int) {
	if t.pod.Terminating {
		r.leaving += pods
	}
	if t.pod.Placeholder {
		r.placeholders += pods
	} else if !t.pod.PerNode {
		r.add(t.pod.Priority, size)
		x.everywhere.add(t.pod.Priority, size)
	}
}

func (x *podIndex) addToQueue(t *tracked) {
	t.queueSlot = len(x.byQueue[t.book.Queue])
	x.byQueue.Add(t.book.Queue, t)
}

func (x *podIndex) removeFromQueue(t *tracked) {
	queue := t.book.Queue
	x.byQueue.Set(queue, swapOut(x.byQueue[queue], t, func(t *tracked) *int { return &t.queueSlot }))
}

func (l *priorityTotals) add(priority int32, size fitindex.Size) {
	at := 0
	for at < len(*l) && (*l)[at].priority < priority {
		at++
	}
	if at == len(*l) || (*l)[at].priority != priority {
		*l = slices.Insert(*l, at, priorityTotal{priority: priority})
	}
	(*l)[at].size = (*l)[at].size.Plus(size)
	if (*l)[at].size == (fitindex.Size{}) {
		*l = slices.Delete(*l, at, at+1)
	}
}

func (l priorityTotals) lowest() int32 {
	if len(l) == 0 {
		return math.MaxInt32
	}
	return l[0].priority
}

func (l priorityTotals) below(priority int32) (size fitindex.Size) {
	for _, total := range l {
		if total.priority >= priority {
			break
		}
		size = size.Plus(total.size)
	}
	return size
}
