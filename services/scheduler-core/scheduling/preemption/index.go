package preemption

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Index finds the pods that are bound or assumed, by node and by queue. It also sums them by priority, which rules
// out most searches for victims without a look at any pod.
type Index struct {
	cluster      *placement.Cluster
	everywhere   priorityTotals
	byNode       map[string]*nodePods
	byQueue      multimap.Lists[queueKey, *Resident]
	placeholders []*Resident
}

// nodePods is the pods on one node.
type nodePods struct {
	priorityTotals
	pods    []*Resident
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

// NewIndex returns an empty index of the cluster's pods.
func NewIndex(c *placement.Cluster) *Index {
	return &Index{cluster: c, byNode: map[string]*nodePods{}, byQueue: multimap.Lists[queueKey, *Resident]{}}
}

// Placeholders returns them in no order. The caller must not change the slice.
func (x *Index) Placeholders() []*Resident { return x.placeholders }

// Lowest is the lowest priority of any pod that could be preempted.
func (x *Index) Lowest() int32 { return x.everywhere.lowest() }

// On returns the pods on a node, in no order. The caller must not change the slice.
func (x *Index) On(node string) []*Resident { return x.on(node).pods }

// Below is the size of those on a node whose priority is lower.
func (x *Index) Below(node string, priority int32) fitindex.Size { return x.on(node).below(priority) }

// HasPlaceholders reports whether any is on the node.
func (x *Index) HasPlaceholders(node string) bool { return x.on(node).placeholders > 0 }

// ForgetQueues is for books that have been replaced.
func (x *Index) ForgetQueues() { clear(x.byQueue) }

var noPods nodePods

func (x *Index) on(node string) *nodePods {
	if r := x.byNode[node]; r != nil {
		return r
	}
	return &noPods
}

// Add files a pod under its node.
func (x *Index) Add(t *Resident) {
	t.indexed = true
	r := x.byNode[t.Node]
	if r == nil {
		r = &nodePods{}
		x.byNode[t.Node] = r
	}
	t.nodeSlot, r.pods = len(r.pods), append(r.pods, t)
	x.count(r, t, fitindex.SizeOf(t.Pod.Requests), 1)
	if t.Pod.Placeholder {
		r.placeholderRequests.Add(t.Pod.Requests)
		t.placeholderSlot, x.placeholders = len(x.placeholders), append(x.placeholders, t)
	}
}

// Remove undoes Add.
func (x *Index) Remove(t *Resident) {
	t.indexed = false
	r := x.byNode[t.Node]
	x.count(r, t, fitindex.SizeOf(t.Pod.Requests).Negated(), -1)
	if t.Pod.Placeholder {
		r.placeholderRequests.Subtract(t.Pod.Requests)
		x.placeholders = multimap.SwapOut(x.placeholders, t, func(t *Resident) *int { return &t.placeholderSlot })
	}
	r.pods = multimap.SwapOut(r.pods, t, func(t *Resident) *int { return &t.nodeSlot })
	if len(r.pods) == 0 {
		delete(x.byNode, t.Node)
	}
}

func (x *Index) count(r *nodePods, t *Resident, size fitindex.Size, pods int) {
	if t.Pod.Terminating {
		r.leaving += pods
	}
	if t.Pod.Placeholder {
		r.placeholders += pods
	} else if !t.Pod.PerNode {
		r.add(t.Pod.Priority, size)
		x.everywhere.add(t.Pod.Priority, size)
	}
}

// queueKey tells apart the pods of a queue by priority.
type queueKey struct {
	queue    *quota.Queue
	priority int32
}

// freesQuota reports whether stopping a charged pod would.
func (t *Resident) freesQuota() bool { return t.Load.Phase == quota.Staying && !t.Load.Placeholder }

// AddToQueue files a pod that has been charged under its queue.
func (x *Index) AddToQueue(t *Resident) {
	if key := (queueKey{t.Book.Queue, t.Load.Priority}); t.freesQuota() {
		t.queueSlot = len(x.byQueue[key])
		x.byQueue.Add(key, t)
	}
}

// RemoveFromQueue undoes AddToQueue.
func (x *Index) RemoveFromQueue(t *Resident) {
	if key := (queueKey{t.Book.Queue, t.Load.Priority}); t.freesQuota() {
		x.byQueue.Set(key, multimap.SwapOut(x.byQueue[key], t, func(t *Resident) *int { return &t.queueSlot }))
	}
}

// leastUnder returns about so many of the pods in and under a queue whose priority is below the reach: those of
// the lowest priority that started last. It reports whether those are all.
func (x *Index) leastUnder(top *quota.Queue, reach int32, count int) (pods []*Resident, all bool) {
	var keys []queueKey
	queuesAt := map[int32]int{}
	for key := range x.byQueue {
		if key.priority < reach && top.Contains(key.queue) {
			keys = append(keys, key)
			queuesAt[key.priority]++
		}
	}
	slices.SortFunc(keys, func(a, b queueKey) int {
		return cmp.Or(cmp.Compare(a.priority, b.priority), strings.Compare(a.queue.Settings.Path, b.queue.Settings.Path))
	})
	all = true
	for i, key := range keys {
		if i > 0 && key.priority != keys[i-1].priority && len(pods) >= count {
			return pods, false
		}
		list := x.byQueue[key]
		from := max(0, len(list)-1-count/queuesAt[key.priority])
		pods, all = append(pods, list[from:]...), all && from == 0
	}
	return pods, all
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
