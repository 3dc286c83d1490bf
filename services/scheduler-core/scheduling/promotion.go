package scheduling

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// front is the promoted asks of one queue. They are ordered with the highest priority that waits there. With
// their own, one could pass a pod of its queue, which passes a pod of another, which passes it in turn.
type front struct {
	queue *quota.Queue
	asks  map[*tracked]struct{}
	// priorities counts the queue's groups. highest is as of the last review.
	priorities map[int32]int
	highest    int32
	stale      bool
}

// fronts has one for each queue with a promoted ask, so other queues pay nothing for it.
type fronts struct {
	byQueue map[*quota.Queue]*front
	stale   []*front
}

func (fs *fronts) touch(f *front) {
	if !f.stale {
		f.stale, fs.stale = true, append(fs.stale, f)
	}
}

// count takes in a group that has come or gone.
func (fs *fronts) count(g *askGroup, delta int) {
	if f := fs.byQueue[g.book.Queue]; f != nil && !g.placeholder {
		multimap.Count(f.priorities, g.Turn.Pod.Priority, delta)
		fs.touch(f)
	}
}

func (w *waitlist) frontOf(queue *quota.Queue, priority int32) *front {
	f := w.fronts.byQueue[queue]
	if f != nil {
		return f
	}
	f = &front{queue: queue, asks: map[*tracked]struct{}{}, priorities: map[int32]int{}, highest: priority}
	w.fronts.byQueue[queue] = f
	w.fronts.touch(f)
	for _, g := range w.groups {
		if g.book.Queue == queue && !g.placeholder {
			w.fronts.count(g, 1)
			f.highest = max(f.highest, g.Turn.Pod.Priority)
		}
	}
	return f
}

// promotionOf returns that of an ask which waits, or is about to.
func (s *Scheduler) promotionOf(t *tracked, book *quota.Book) state.Promotion {
	at := t.Pod.Promoted
	if t.standsFor != nil {
		at = t.standsFor.promoted
	}
	if at.IsZero() {
		return state.Promotion{}
	}
	return state.Promotion{At: at, Priority: max(t.Pod.Priority, s.waiting.frontOf(book.Queue, t.Pod.Priority).highest)}
}

// followPromotion is called when an ask has joined a group.
func (s *Scheduler) followPromotion(t *tracked) {
	g := t.group
	if !g.promotion.IsZero() {
		s.waiting.fronts.byQueue[g.book.Queue].asks[t] = struct{}{}
	}
	r := t.reservation()
	if r == nil || r.Turn.Promotion().Equal(g.promotion) {
		return
	}
	// What it has collected may no longer be kept from some.
	r.Turn = r.Turn.Promoted(g.promotion)
	for _, kept := range r.quota {
		s.waiting.QuotaFreed(kept.meter)
	}
	for _, seat := range r.seats {
		s.waiting.RoomFreed(seat.node)
	}
	s.tellAgain(r)
}

// reviewFronts regroups the promoted asks whose queue has another highest priority, and reports whether any front was stale.
func (s *Scheduler) reviewFronts() bool {
	fs := &s.waiting.fronts
	stale := fs.stale
	fs.stale = nil
	for _, f := range stale {
		if f.stale = false; len(f.asks) == 0 {
			delete(fs.byQueue, f.queue)
			continue
		}
		if highest := slices.Max(slices.Collect(maps.Keys(f.priorities))); highest != f.highest {
			f.highest = highest
			for _, t := range slices.SortedFunc(maps.Keys(f.asks), oldestFirst) {
				s.regroup(t)
			}
		}
	}
	return len(stale) > 0
}

// lastPromotion is that of a gang: to promote any member is to promote them all.
func lastPromotion(members []*tracked) (at time.Time) {
	for _, t := range members {
		if !t.Pod.Terminating {
			at = alarms.Latest(at, t.Pod.Promoted)
		}
	}
	return at
}
