package scheduling

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/muster"
)

// front is the promoted asks of one queue. They are ordered with the highest priority that is lent there. With
// their own, one could pass a pod of its queue, which passes a pod of another, which passes it in turn.
type front struct {
	queue *quota.Queue
	asks  map[*tracked]struct{}
	// lenders has the priority of each group that lends it, and priorities counts those. highest is as of the last review.
	lenders    map[*askGroup]int32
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

// count takes in a group that has come, has gone or has a new verdict.
func (fs *fronts) count(g *askGroup) {
	f := fs.byQueue[g.book.Queue]
	if f == nil {
		return
	}
	if priority, lent := f.lenders[g]; lent {
		multimap.Count(f.priorities, priority, -1)
		delete(f.lenders, g)
	}
	if g.lendsPriority() {
		f.lenders[g] = g.Turn.Pod.Priority
		multimap.Count(f.priorities, g.Turn.Pod.Priority, 1)
	}
	fs.touch(f)
}

// lendsPriority is false for a group that no pod's end and no new node would start. Its priority
// wins its queue nothing, so a promoted ask must not win anything with it either.
func (g *askGroup) lendsPriority() bool {
	if g.asks.Len() == 0 || g.placeholder || g.spent != "" || g.book.Outgrown(g.Ask().Load) != nil {
		return false
	}
	outcome := g.verdict.outcome
	if attempt := g.asks.First().attempt; outcome == "" && attempt != nil {
		outcome = attempt.Outcome
	}
	return outcome != state.Blocked && outcome != state.NoMatchingPool
}

// highestLent is the least that there is if nobody lends any.
func (f *front) highestLent() int32 {
	highest := int32(math.MinInt32)
	for priority := range f.priorities {
		highest = max(highest, priority)
	}
	return highest
}

func (w *waitlist) frontOf(queue *quota.Queue) *front {
	f := w.fronts.byQueue[queue]
	if f != nil {
		return f
	}
	f = &front{queue: queue, asks: map[*tracked]struct{}{}, lenders: map[*askGroup]int32{}, priorities: map[int32]int{}}
	w.fronts.byQueue[queue] = f
	w.fronts.touch(f)
	for _, g := range w.groups {
		if g.book.Queue == queue {
			w.fronts.count(g)
		}
	}
	f.highest = f.highestLent()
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
	return state.Promotion{At: at, Priority: max(t.Pod.Priority, s.waiting.frontOf(book.Queue).highest)}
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
		if highest := f.highestLent(); highest != f.highest {
			f.highest = highest
			for _, t := range slices.SortedFunc(maps.Keys(f.asks), oldestFirst) {
				s.regroup(t)
			}
		}
	}
	return len(stale) > 0
}

// Promoted implements preemption.Owner. A gang's promotion covers its minimum, or any number of pods could join it for shelter.
func (t *tracked) Promoted() bool {
	return !t.Pod.Promoted.IsZero() || t.gang != nil && !t.gang.promoted.IsZero() && (t.state == vacant || t.boundWith() > 0)
}

// noteShielded is called when a pod has got a node, or may have been promoted on one.
func (s *Scheduler) noteShielded(t *tracked) {
	if t.Book != nil && t.Promoted() {
		s.waiting.shielding[t.Book.Queue] = struct{}{}
	}
}

// wakeShieldedFrom has those search again whose grants may count on preempting a pod that is now out of their reach.
// The accountant goes by sums, and would have a node bought for them in vain.
func (w *waitlist) wakeShieldedFrom() {
	if len(w.shielding) == 0 {
		return
	}
	for _, g := range w.groups {
		if _, shields := w.shielding[g.book.Queue]; shields && g.rights.ByPriority {
			w.Wake(g.Group)
		}
	}
	clear(w.shielding)
}

// followMembersPromotions gives a gang the latest: to promote any member is to promote them all.
func (s *Scheduler) followMembersPromotions(n *gang, placed []*tracked) {
	was := n.promoted
	n.promoted = time.Time{}
	for _, t := range n.members {
		if !t.Pod.Promoted.IsZero() && !t.Pod.Terminating && !muster.Trivial(&n.spec) {
			n.promoted = alarms.Latest(n.promoted, t.Pod.Promoted)
		}
	}
	if !n.promoted.Equal(was) {
		for _, t := range placed {
			s.noteShielded(t)
		}
	}
}
