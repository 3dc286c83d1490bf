package quota

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// This is the one order in which asks are placed, granted and given reservations. Two asks are compared
// in the lowest queue that has both under it: by class, by priority as that queue sees it, by promotion if
// they are in one queue, by the shares of the two children that they are under, by the age of their applications,
// and by their own.

// Class puts whole kinds of ask behind others, whatever their priority.
type Class int8

// The classes. Overdue, Doubtful and Paused apply to grants alone, and are added to Placeholder for one.
const (
	Ordinary Class = iota
	// Overdue asks had a grant that no node answered.
	Overdue
	// Doubtful asks fit no pool that is known.
	Doubtful
	// Paused asks fit only pools to which the autoscaler adds no node for now.
	Paused
	Placeholder
)

// Turn is an ask's place in the order. It must not change while it is in a line.
type Turn struct {
	Leaf  *Queue
	Class Class
	Pod   *cluster.Pod
	// Since is when its application began, which for a pod that names none is when it was created.
	Since time.Time
	// promotion is nil for nearly all.
	promotion *state.Promotion
}

// Promoted returns the turn with a promotion, or with none for the zero value.
func (t Turn) Promoted(promotion state.Promotion) Turn {
	if t.promotion = nil; !promotion.IsZero() {
		t.promotion = new(promotion)
	}
	return t
}

// Promotion returns what Promoted was given.
func (t *Turn) Promotion() state.Promotion { return ptr.Deref(t.promotion, state.Promotion{}) }

// TurnOf returns the turn of a pod whose application began at the given time, which may be zero.
func TurnOf(book *Book, pod *cluster.Pod, application time.Time) Turn {
	turn := Turn{Leaf: book.Leaf, Pod: pod, Since: pod.Created}
	if !application.IsZero() && application.Before(pod.Created) {
		turn.Since = application
	}
	if pod.Placeholder {
		turn.Class = Placeholder
	}
	return turn
}

// TurnToGrant returns the turn of a waiting ask to be granted. It differs from the turn
// to be placed only where asking for a node has failed or looks hopeless.
func TurnToGrant(book *Book, pod *cluster.Pod, attempt *state.Attempt, timeouts state.Timeouts) Turn {
	turn := TurnOf(book, pod, attempt.Application).Promoted(attempt.Promotion)
	turn.Since = alarms.Latest(turn.Since, timeouts.Last)
	switch {
	case attempt.Reserves != nil && len(attempt.Reserves.Quota) > 0:
	case attempt.Prospect == state.Paused:
		turn.Class += Paused
	case attempt.Prospect == state.Doubtful:
		turn.Class += Doubtful
	case timeouts.Overdue && !attempt.Prospect.HasNode():
		turn.Class += Overdue
	}
	return turn
}

// Key is a turn as one queue on its path sees it. The zero value is no turn, and comes last.
type Key struct {
	turn     *Turn
	priority int64
	// share is that of the child that the turn is under, or 0 for a pod of the queue itself.
	share float64
	// promoted holds as far up as the turn's own queue.
	promoted bool
}

// Key returns the turn as its leaf sees it.
func (t *Turn) Key() Key {
	if t.promotion != nil {
		return Key{turn: t, priority: int64(t.promotion.Priority), promoted: true}
	}
	return Key{turn: t, priority: int64(t.Pod.Priority)}
}

// IsZero reports whether the key is of no turn.
func (k Key) IsZero() bool { return k.turn == nil }

// Above turns a key inside a queue into the key that the queue's parent sees.
func (k Key) Above(queue *Queue) Key {
	return Key{k.turn, queue.PriorityInParent(k.priority), queue.LastingShare(), k.promoted && queue.isLevel()}
}

// AboveAtBest is Above for the lowest share that the queue could have.
func (k Key) AboveAtBest(queue *Queue) Key {
	return Key{k.turn, queue.PriorityInParent(k.priority), 0, k.promoted && queue.isLevel()}
}

// Compare orders two keys inside the queue.
func (q *Queue) Compare(a, b Key) int {
	switch {
	case a.turn == b.turn:
		return 0
	case a.IsZero():
		return 1
	case b.IsZero():
		return -1
	}
	if sign := cmp.Or(q.compareRanks(a, b), cmp.Compare(a.share, b.share)); sign != 0 {
		return sign
	}
	if sign := a.turn.Since.Compare(b.turn.Since); sign != 0 {
		return sign
	}
	return cluster.CompareAge(a.turn.Pod, b.turn.Pod)
}

func (q *Queue) compareRanks(a, b Key) int {
	switch {
	case a.turn.Class != b.turn.Class:
		return cmp.Compare(a.turn.Class, b.turn.Class)
	case a.priority != b.priority && !q.Settings.IgnoresPriority:
		return cmp.Compare(b.priority, a.priority)
	case a.promoted && b.promoted:
		return b.turn.promotion.At.Compare(a.turn.promotion.At)
	default:
		return order.TrueFirst(a.promoted, b.promoted)
	}
}

// PriorityIn is the turn's priority as a queue on its path orders by it.
func (t *Turn) PriorityIn(queue *Queue) int64 {
	if queue.Settings.IgnoresPriority {
		return 0
	}
	priority := t.Key().priority
	for q := t.Leaf; q != queue; q = q.Parent {
		priority = q.PriorityInParent(priority)
	}
	return priority
}

// meeting is two turns in the lowest queue that has both under it.
type meeting struct {
	queue *Queue
	a, b  Key
	// underA and underB are the children that they are under, or nil.
	underA, underB *Queue
}

func meet(a, b *Turn) meeting {
	m := meeting{a: a.Key(), b: b.Key()}
	x, y := a.Leaf, b.Leaf
	for x != y {
		if x.depth >= y.depth {
			m.a, m.underA, x = m.a.Above(x), x, x.Parent
		} else {
			m.b, m.underB, y = m.b.Above(y), y, y.Parent
		}
	}
	m.queue = x
	return m
}

// Compare orders two turns.
func Compare(a, b *Turn) int {
	m := meet(a, b)
	return m.queue.Compare(m.a, m.b)
}

// CompareRanks orders two turns by class, priority and promotion alone.
func CompareRanks(a, b *Turn) int {
	m := meet(a, b)
	return m.queue.compareRanks(m.a, m.b)
}

// MayTakeGrant reports whether an ask may have the standing grant of another: it ranks higher, or its queue
// has a lower share both of what runs and of what is granted besides. A grant never moves to a lower
// priority, even where priorities are ignored, or three asks could hand one round for ever.
// Recent use can only keep a grant where it is. It shifts all the time, and grants would follow it to and fro.
func MayTakeGrant(taker, holder *Turn) bool {
	m := meet(taker, holder)
	if sign := m.queue.compareRanks(m.a, m.b); sign != 0 {
		return sign < 0
	}
	return m.underA != nil && m.underB != nil && m.a.priority >= m.b.priority &&
		m.underA.RunningShare() < m.underB.RunningShare() && m.underA.Share() < m.underB.Share() && m.a.share < m.b.share
}
