// Package fairqueue shares turns between tenants, so that one tenant's backlog does not delay another's work.
//
// Queues take turns, whatever the priority of their items and however many users they have: both
// are the tenant's to choose. Within a queue the caller's order goes first, then its users take
// turns, and then the order of arrival decides. Each operation takes logarithmic time.
package fairqueue

import (
	"cmp"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
)

// Tenant is whom an item is for.
type Tenant struct{ Queue, User string }

// In is the tenant of a write to a namespace. Each namespace of a queue takes turns and slots of
// its own, since an admission webhook that hangs mostly does so for whole namespaces.
func In(namespace, queue, user string) Tenant {
	return Tenant{Queue: queue + "/" + namespace, User: user}
}

// Queue holds the items that wait for a turn, and counts those that are in flight.
type Queue[T any] struct {
	compare, thenBy func(a, b T) int
	held            map[string]bool
	lanes           map[string]*lane[T]
	// turns has the lanes in which something waits and is not held. A lane's size is what it has in flight.
	turns             *fitindex.Index[*lane[T]]
	tickets           uint64
	waiting, inFlight int
}

// lane is one Tenant.Queue. It exists while it has something waiting or in flight.
type lane[T any] struct {
	name     string
	users    map[string]*user[T]
	turns    *fitindex.Index[*user[T]]
	inFlight int
	ticket   uint64
	place    *fitindex.Entry[*lane[T]]
}

// user exists while it has something waiting.
type user[T any] struct {
	name    string
	lane    *lane[T]
	entries *fitindex.Index[*Entry[T]]
	first   *Entry[T]
	ticket  uint64
	place   *fitindex.Entry[*user[T]]
}

// Entry is an item's place in a Queue.
type Entry[T any] struct {
	item   T
	queue  *Queue[T]
	user   *user[T]
	ticket uint64
	place  *fitindex.Entry[*Entry[T]]
}

// New returns an empty Queue. compare orders the items of one Tenant.Queue, least first, and its
// users take turns only where it returns 0. What it reads must not change while an item waits.
func New[T any](compare func(a, b T) int) *Queue[T] {
	return &Queue[T]{
		compare: compare,
		thenBy:  func(_, _ T) int { return 0 },
		held:    map[string]bool{},
		lanes:   map[string]*lane[T]{},
		turns:   fitindex.New(func(a, b *lane[T]) int { return cmp.Compare(a.ticket, b.ticket) }),
	}
}

// ThenBy orders those of one user's items that compare leaves equal, ahead of their arrival. It
// must be called before the first Push, and returns q.
func (q *Queue[T]) ThenBy(compare func(a, b T) int) *Queue[T] {
	q.thenBy = compare
	return q
}

// Hold makes Pop and Start pass over a Tenant.Queue, or ends that. A hold is remembered until it is ended.
func (q *Queue[T]) Hold(queue string, held bool) {
	if held == q.held[queue] {
		return
	}
	if held {
		q.held[queue] = true
	} else {
		delete(q.held, queue)
	}
	if l := q.lanes[queue]; l != nil {
		q.refileLane(l)
	}
}

// Len returns the number of items that wait.
func (q *Queue[T]) Len() int { return q.waiting }

// Has reports whether a Tenant.Queue has items waiting.
func (q *Queue[T]) Has(queue string) bool {
	l := q.lanes[queue]
	return l != nil && len(l.users) > 0
}

// Push adds an item. A tenant that had nothing waiting joins at the back, so to replace an item
// without costing its tenant a turn, push the new one before removing the old.
func (q *Queue[T]) Push(tenant Tenant, item T) *Entry[T] {
	l := q.lanes[tenant.Queue]
	if l == nil {
		l = &lane[T]{name: tenant.Queue, users: map[string]*user[T]{}, turns: fitindex.New(q.compareUsers)}
		q.lanes[l.name] = l
	}
	if len(l.users) == 0 {
		l.ticket = q.nextTicket()
	}
	u := l.users[tenant.User]
	if u == nil {
		u = &user[T]{name: tenant.User, lane: l, entries: fitindex.New(q.compareEntries), ticket: q.nextTicket()}
		l.users[u.name] = u
	}
	e := &Entry[T]{item: item, queue: q, user: u, ticket: q.nextTicket()}
	e.place = u.entries.Insert(e, fitindex.Size{})
	q.waiting++
	q.refile(u)
	return e
}

// Remove takes a waiting item out. It does nothing to an entry that is nil, removed or has had its turn.
func (e *Entry[T]) Remove() {
	if e == nil || e.queue == nil {
		return
	}
	q, u := e.queue, e.user
	e.place.Remove()
	*e = Entry[T]{}
	q.waiting--
	q.refile(u)
}

// Pop takes the item whose turn it is, for work that ends at once.
func (q *Queue[T]) Pop() (item T, ok bool) {
	if q.turns.Len() == 0 {
		return item, false
	}
	return q.serve(q.turns.First()), true
}

// Start takes the next item that may start, if at most slots may be in flight in all. The item
// is in flight until Done.
//
// A queue may start one only while it has fewer in flight than half of the free slots. So a busy
// queue alone gets a third of the slots, and a newcomer finds one free. A queue that is passed
// over keeps its turn.
func (q *Queue[T]) Start(slots int) (item T, ok bool) {
	if free := slots - q.inFlight; free > 0 {
		for l := range q.turns.Within(fitindex.Scalar(int64(free-1) / 2)) {
			l.inFlight++
			q.inFlight++
			return q.serve(l), true
		}
	}
	return item, false
}

// Done frees the slot of an item that Start returned. tenant is the one that it was pushed with.
func (q *Queue[T]) Done(tenant Tenant) {
	l := q.lanes[tenant.Queue]
	if l == nil || l.inFlight == 0 {
		return
	}
	l.inFlight--
	q.inFlight--
	q.refileLane(l)
}

// serve takes a lane's next item, and sends the lane and the item's user to the back.
func (q *Queue[T]) serve(l *lane[T]) T {
	u := l.turns.First()
	l.ticket, u.ticket = q.nextTicket(), q.nextTicket()
	item := u.first.item
	u.first.Remove()
	return item
}

// refile puts a user and its lane where they belong after a change, or forgets them.
func (q *Queue[T]) refile(u *user[T]) {
	u.place.Remove()
	if u.first = u.entries.First(); u.first != nil {
		u.place = u.lane.turns.Insert(u, fitindex.Size{})
	} else {
		delete(u.lane.users, u.name)
	}
	q.refileLane(u.lane)
}

func (q *Queue[T]) refileLane(l *lane[T]) {
	l.place.Remove()
	if len(l.users) > 0 && !q.held[l.name] {
		l.place = q.turns.Insert(l, fitindex.Scalar(int64(l.inFlight)))
	} else if len(l.users)+l.inFlight == 0 {
		delete(q.lanes, l.name)
	}
}

func (q *Queue[T]) nextTicket() uint64 {
	q.tickets++
	return q.tickets
}

func (q *Queue[T]) compareUsers(a, b *user[T]) int {
	return cmp.Or(q.compare(a.first.item, b.first.item), cmp.Compare(a.ticket, b.ticket))
}

func (q *Queue[T]) compareEntries(a, b *Entry[T]) int {
	return cmp.Or(q.compare(a.item, b.item), q.thenBy(a.item, b.item), cmp.Compare(a.ticket, b.ticket))
}
