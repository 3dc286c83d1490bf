package warming

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// window is a state.Window that is being served.
type window struct {
	state.Window
	// seated is who took a seat, also after they left. They go by name, so that a notebook
	// that is restarted takes one seat.
	seated map[string]bool
	// inherited is true while Taken includes people whom only an earlier term saw sit down.
	inherited bool
	counted   bool
}

func (win *window) is(other state.Window) bool {
	return win.Start.Equal(other.Start) && win.Refilled == other.Refilled
}

// resume takes a window out of those that were open, with its count, or begins it.
func resume(before *[]*window, next state.Window) *window {
	i := slices.IndexFunc(*before, func(win *window) bool { return win.is(next) && win.End.Equal(next.End) })
	if i < 0 { // its length may have been edited
		i = slices.IndexFunc(*before, func(win *window) bool { return win.is(next) })
	}
	if i < 0 {
		return &window{Window: next, seated: map[string]bool{}}
	}
	win := (*before)[i]
	*before = slices.Delete(*before, i, i+1)
	win.counted = win.counted && win.Seats == next.Seats
	next.WarmFrom, next.Taken = win.WarmFrom, win.Taken
	win.Window = next
	return win
}

// realPod is the little that is kept of a real pod.
type realPod struct {
	namespace, name, node, queue string
	labels                       cluster.Labels
	created                      time.Time
	managed, terminating, claims bool
	requests                     resources.List
	// user and inApplication tell which pods are of one batch.
	user          string
	inApplication bool
	// constraints is kept while the pod is pending.
	constraints *cluster.Constraints
}

func realPodOf(pod *cluster.Pod) *realPod {
	r := &realPod{
		namespace: pod.Namespace, name: pod.Name, node: pod.Node, queue: pod.Wanted.Queue, labels: pod.Labels,
		created: pod.Created, managed: pod.Managed, terminating: pod.Terminating, requests: pod.Requests,
		claims: pod.Devices != nil || pod.Requests.NamesClass(),
		user:   pod.Wanted.User, inApplication: pod.Wanted.Application != "" || pod.OwnerPod != "" || pod.InGang,
	}
	if pod.Node == "" {
		r.constraints = pod.Constraints
	} else if pod.ChargedTo != nil {
		r.queue = pod.ChargedTo.Queue
	}
	return r
}

// recount derives the counts from the pods that there are. It is the one scan of them, and runs
// only when a window that counts down opens, closes or is changed.
func (w *Warmer) recount(b *buffer) {
	b.arriving = map[string]bool{}
	since := slices.MinFunc(b.open, func(a, b *window) int { return a.WarmFrom.Compare(b.WarmFrom) }).WarmFrom
	var recent []string
	for uid, r := range w.realPods {
		if !r.created.Before(since) {
			recent = append(recent, uid)
		}
	}
	slices.SortFunc(recent, func(a, b string) int {
		return cmp.Or(w.realPods[a].created.Compare(w.realPods[b].created), cmp.Compare(a, b))
	})
	known := make([]int, len(b.open))
	for i, win := range b.open {
		if win.inherited {
			known[i], win.Taken = win.Taken, 0
		}
	}
	for _, uid := range recent {
		w.count(b, uid)
	}
	for i, win := range b.open {
		win.Taken, win.inherited, win.counted = max(win.Taken, known[i]), false, true
	}
}

// count looks at one pod, which may be gone, and reports whether the buffer's counts changed.
func (w *Warmer) count(b *buffer, uid string) (changed bool) {
	wasArriving := b.arriving[uid]
	delete(b.arriving, uid)
	r := w.realPods[uid]
	if r == nil || r.node == "" && r.terminating {
		return wasArriving
	}
	free := slices.IndexFunc(b.open, func(win *window) bool {
		return !win.Refilled && win.Taken < win.Seats && !r.created.Before(win.WarmFrom)
	})
	if free < 0 || !w.takesSeat(b.seat, uid, r) {
		return wasArriving
	}
	who := r.namespace + "/" + r.name
	switch {
	case slices.ContainsFunc(b.open, func(win *window) bool { return win.seated[who] }):
		return wasArriving
	case r.node == "":
		b.arriving[uid] = true
		return !wasArriving
	}
	b.open[free].seated[who] = true
	b.open[free].Taken++
	return true
}

// takesSeat reports whether a pod is of the kind that a seat is kept for.
func (w *Warmer) takesSeat(s *seat, uid string, r *realPod) bool {
	if s.like != nil {
		return r.namespace == s.like.Namespace && s.likeSelector.Matches(r.labels) && !slices.Contains(s.like.Existing, uid)
	}
	if !r.managed || !s.isFilledBy(r, w.chargesOf(uid, r.requests)) {
		return false
	}
	if r.node != "" {
		n := w.nodes[r.node]
		return inQueue(r.queue, s.queue) && n != nil && n.object != nil && n.object.HasLabels(s.selector)
	}
	needs := cmp.Or(r.constraints, &cluster.Constraints{})
	return inQueue(cmp.Or(w.queues[uid], r.queue), s.queue) && tolerates(needs.Tolerations, s.taints) && !labels.Conflicts(needs.NodeSelector, s.selector)
}

// fillsSeat keeps small jobs from using up a class's seats: a pod must want each device of the
// seat, and at least half of something. A network interface or the like says nothing of a pod's size.
func fillsSeat(pod, seat resources.List) bool {
	var sized, fills, fillsAccessory bool
	for _, amount := range seat {
		wanted, device := pod.Get(amount.Name), resources.IsDevice(amount.Name)
		switch half := 2*wanted >= amount.Value; {
		case amount.Value <= 0:
		case device && wanted == 0:
			return false
		case device && !resources.IsAccelerator(amount.Name):
			fillsAccessory = fillsAccessory || half
		default:
			sized, fills = true, fills || half
		}
	}
	return fills || !sized && fillsAccessory
}

func inQueue(path, parent string) bool {
	return parent == "" || queuepath.IsUnder(path, parent)
}
