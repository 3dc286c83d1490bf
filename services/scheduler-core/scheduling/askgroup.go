package scheduling

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/waiting"
)

type groupKey struct {
	shape                              *placement.Shape
	book                               *quota.Book
	placeholder, neverPreempts, daemon bool
	granted, held                      bool
	model                              devices.Model
	// joining is the node that will fit them once it is ready.
	joining *joiningNode
	// charges tells apart those that need the same of a node and are charged otherwise, as the first to share a claim is.
	charges string
	// selector is their own node selector, which the shape no longer tells from that of their model.
	selector string
	// spent is what they are told of a budget that stops them, or "".
	spent     string
	promotion state.Promotion
	// An ask with any of these is in a group of its own.
	gang        *gang
	reservation *reservation
	distrust    *distrust
}

// askGroup is the asks that differ in nothing but age. If the oldest cannot run, none can,
// so they are tried, blocked and woken as one.
type askGroup struct {
	groupKey
	*waiting.Group
	asks *fitindex.Index[*tracked]
	// verdict has no outcome until the group has been tried in full.
	verdict verdict
	rights  state.Rights
	misses  []state.Miss

	// options has one for each model, as of its last attempt.
	options []*option

	shapeSlot int
	// split means that its shape fits no node any more, and its asks need new ones.
	split bool
	// homeless is when it was last found that no node could host it, even if empty.
	homeless time.Time
	// undecidedSince is when its claims were first put off.
	undecidedSince time.Time
}

// inOrder is a waiting ask with its own turn and without its reservation, to see who goes first by the order alone.
func (t *tracked) inOrder() quota.Ask {
	ask := t.group.Ask()
	ask.Turn, ask.Reservation = new(t.group.turnOf(t)), nil
	return ask
}

func (g *askGroup) turnOf(t *tracked) quota.Turn {
	return quota.TurnOf(g.book, t.Pod, g.book.Since()).Promoted(g.promotion)
}

func (t *tracked) granted() bool { return t.grant != nil && t.grant.Decision == state.Granted }

// paused reports whether the autoscaler adds no node for the ask for now.
func (t *tracked) paused() bool { return t.attempt != nil && t.attempt.Prospect == state.Paused }

// holdEnds is when the ask's quota stops being held, or the zero time.
func (s *Scheduler) holdEnds(t *tracked) time.Time {
	hold := s.policy.Config.Settings.Signal.HoldHeadroom
	switch {
	case hold == 0 || t.Pod.Placeholder || t.paused():
	case t.granted() && !t.grant.Overdue:
		return t.grant.Since.Add(hold)
	case t.grant == nil && t.Pod.ShowsGrant(): // the grant was lost with the stream, and will be back
		return t.Pod.Condition.Since.Add(hold)
	}
	return time.Time{}
}

func (s *Scheduler) keyOf(t *tracked, shape *placement.Shape, book *quota.Book, j *joiningNode) groupKey {
	key := groupKey{
		shape: shape, book: book, model: t.model, selector: selectorKey(t), charges: chargesKey(t.Pod),
		placeholder: t.Pod.Placeholder, neverPreempts: t.Pod.NeverPreempts, daemon: t.Pod.PerNode,
		granted: t.granted() || t.grant == nil && t.Pod.ShowsGrant(), held: s.holdEnds(t).After(s.now), joining: j,
		gang: t.standsFor, reservation: t.reservation(), distrust: t.distrust, promotion: s.promotionOf(t, book),
	}
	if key.spent = s.spentFor(t, book.Account, t.Pod.Charges()); key.spent != "" {
		key.granted, key.held, key.joining = false, false, nil
	}
	return key
}

// joinGroup takes over the caller's use of the shape and of the book.
func (s *Scheduler) joinGroup(t *tracked, shape *placement.Shape, book *quota.Book, j *joiningNode) {
	book.Join(t.Pod)
	key := s.keyOf(t, shape, book, j)
	g, known := s.waiting.groups[key]
	if known {
		s.cluster.Release(shape)
		s.policy.Books.Close(book)
	} else {
		g = s.waiting.add(key)
	}
	t.state, t.group, t.groupEntry = inGroup, g, g.asks.Insert(t, fitindex.Size{})
	if g.asks.First() == t { // an older ask may have waited long enough to preempt
		g.Turn = g.turnOf(t)
		s.waiting.Wake(g.Group)
	}
	if !known {
		s.waiting.fronts.count(g)
	}
	s.followPromotion(t)
	if g.held {
		g.book.Hold(g.Ask().Load)
		s.holds.Set(t, s.holdEnds(t))
	}
	s.noteModelGrant(g)
	if j := g.joining; j != nil {
		j.asks[t] = struct{}{}
		j.promised.Add(shape.Requests)
	}
	s.lineUp(t)
}

// leaveGroup leaves it to the caller to give the pod its next state.
func (s *Scheduler) leaveGroup(t *tracked) {
	g, entry := t.group, t.groupEntry
	t.group, t.groupEntry = nil, nil
	if g == nil || !s.counting() {
		return
	}
	s.lines.leave(t)
	delete(s.waiting.moved, t)
	s.noteModelGrant(g)
	if g.held {
		g.book.Unhold(g.Ask().Load)
		s.holds.Clear(t)
		s.waiting.QuotaFreed(g.book.Meters...)
	}
	if j := g.joining; j != nil {
		delete(j.asks, t)
		j.promised.Subtract(g.shape.Requests)
		if s.joining.byName[j.expected.Name] == j {
			s.waiting.JoiningNodeFreed(j)
		}
	}
	if !g.promotion.IsZero() {
		delete(s.waiting.fronts.byQueue[g.book.Queue].asks, t)
	}
	wasFirst := g.asks.First() == t
	entry.Remove()
	if g.asks.Len() == 0 {
		s.waiting.remove(g)
		s.cluster.Release(g.shape)
		s.dropOptions(g)
		s.policy.Books.Close(g.book)
	} else if wasFirst {
		g.Turn = g.turnOf(g.asks.First())
		s.waiting.Reorder(g.Group)
	}
}

// regroup moves an ask whose grant, hold, reservation or promotion has changed.
func (s *Scheduler) regroup(t *tracked) {
	if t.state != inGroup || !s.counting() {
		return
	}
	g := t.group
	if s.keyOf(t, g.shape, g.book, g.joining) != g.groupKey {
		s.move(t, g.joining)
		return
	}
	if g.held {
		s.holds.Set(t, s.holdEnds(t))
	}
	s.lineUp(t)
}

func (s *Scheduler) move(t *tracked, j *joiningNode) { s.rejoin(t, s.cluster.Retain(t.group.shape), j) }

// rejoin takes over the caller's use of the shape.
func (s *Scheduler) rejoin(t *tracked, shape *placement.Shape, j *joiningNode) {
	book := s.policy.Books.Open(t.group.book.Account)
	old := t.group
	_, watched := s.waiting.misses.groups[old]
	s.leaveGroup(t)
	s.joinGroup(t, shape, book, j)
	if watched {
		s.handOnMisses(old, t.group)
	}
	s.attempts.touch(t)
}

// split has the asks of a shape regrouped, once a selector reads a label in which they may differ. That can
// be every ask of a namespace, so each group waits for its queue's turn, unless something is kept for it.
func (s *Scheduler) split(shape *placement.Shape) {
	for _, n := range s.gangs.partiesOf(shape) {
		n.party.split = true
		s.gangs.touch(n)
	}
	for _, g := range slices.Clone(s.waiting.byShape[shape]) {
		if g.gang != nil {
			continue
		}
		if g.split = true; g.reservation != nil || g.joining != nil || !s.waiting.Searches.Spent() {
			s.reshape(g)
		} else {
			s.waiting.SetAside(g.Group)
			s.waiting.Searches.PutOff(g.Group)
		}
	}
}

func (s *Scheduler) reshape(g *askGroup) {
	for _, t := range slices.Collect(g.asks.All()) {
		s.waiting.Searches.Work += attemptWork
		s.rejoin(t, s.cluster.AcquireShared(s.placeable(t)), g.joining)
	}
}

func selectorKey(t *tracked) string {
	if t.model == devices.AnyModel || t.Pod.Constraints == nil {
		return ""
	}
	return labels.Set(t.Pod.Constraints.NodeSelector).String()
}

func chargesKey(pod *cluster.Pod) string {
	if pod.Counted == nil {
		return ""
	}
	return pod.Charges().String()
}
