package warming

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/timetable"
)

// load is what the pods on each node request, whoever made them.
type load struct {
	pods  map[string]boundPod
	nodes map[string]resources.List
}

type boundPod struct {
	node     string
	requests resources.List
}

func (l *load) set(uid string, pod *cluster.Pod) {
	if was, bound := l.pods[uid]; bound {
		delete(l.pods, uid)
		if l.nodes[was.node] = l.nodes[was.node].Minus(was.requests).Positive(); len(l.nodes[was.node]) == 0 {
			delete(l.nodes, was.node)
		}
	}
	if pod != nil && pod.Node != "" {
		l.pods[uid], l.nodes[pod.Node] = boundPod{pod.Node, pod.Requests}, l.nodes[pod.Node].Plus(pod.Requests)
	}
}

// usedNode is a node on which some of a buffer's people sit. So it has their images, and no autoscaler is about to remove it.
type usedNode struct {
	people int
	// since is when the first of them asked for a seat.
	since time.Time
}

// sit reports whether the node was in use a lead before the pod asked.
func (f *follower) sit(uid string, r *realPod, lead time.Duration) (hadRoom bool) {
	n, used := f.used[r.node]
	if !used {
		n.since = r.created
	}
	n.people++
	f.sitting[uid], f.used[r.node] = r.node, n
	return used && r.created.Sub(n.since) >= lead
}

// leave reports whether room that was counted on may now go with its node.
func (f *follower) leave(uid string) (lost bool) {
	name, sits := f.sitting[uid]
	if !sits {
		return false
	}
	delete(f.sitting, uid)
	n := f.used[name]
	if n.people--; n.people > 0 {
		f.used[name] = n
		return false
	}
	delete(f.used, name)
	return f.countedOn[name] != nil
}

// findRoom returns free room for so many seats by node, or nil if there is less. Part of them is no use: placeholders
// for the rest would only fill that same room, and ask for no node.
func (w *Warmer) findRoom(b *buffer, seats int) map[string]resources.List {
	if b.seat.claims() { // which devices are free is not known here
		return nil
	}
	f, found := w.forecasting[b], map[string]resources.List{}
	fullestFirst := func(x, y string) int {
		return cmp.Or(cmp.Compare(f.used[y].people, f.used[x].people), cmp.Compare(x, y))
	}
	for _, name := range slices.SortedFunc(maps.Keys(f.used), fullestFirst) {
		n := w.nodes[name]
		if n.state() != usable || !tolerates(b.seat.tolerations, n.object.Taints) {
			continue
		}
		own := b.seat.requests.Plus(podSlot)
		free := n.object.Allocatable.Minus(w.load.nodes[name]).Plus(own.Times(int64(len(n.seats[b.name]))))
		for _, other := range w.forecasting {
			if other != f {
				free = free.Minus(other.countedOn[name])
			}
		}
		if fit := min(seats, timetable.SeatsPerNode(b.seat.requests, free)); fit > 0 {
			found[name], seats = own.Times(int64(fit)), seats-fit
		}
		if seats == 0 {
			return found
		}
	}
	return nil
}

var podSlot = resources.List{{Name: resources.Pods, Value: 1}}
