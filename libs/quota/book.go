package quota

import (
	"iter"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Load is what the books need to know of a pod.
type Load struct {
	// Requests is what the pod is charged.
	Requests resources.List
	Priority int32
	Phase    Phase
	// A Placeholder lives in the quota that real pods leave, and never counts against one.
	Placeholder bool
	// PerNode pods are never preempted.
	PerNode bool
}

// LoadOf returns a pod's load. Only Departures can tell that a pod is Stuck or Lost.
func LoadOf(pod *cluster.Pod) Load {
	load := Load{Requests: pod.Charges(), Priority: pod.Priority, Placeholder: pod.Placeholder, PerNode: pod.PerNode}
	if pod.Terminating {
		load.Phase = Leaving
	}
	return load
}

// Ask is a load that is not charged yet, with what decides how much of a meter it may use.
type Ask struct {
	Load
	// Turn is needed only where there are reservations.
	Turn *Turn
	// Held means that its quota is being held, so that other holds do not stop it.
	Held bool
	// Granted means that it was promised its quota, so that no reservation stops it.
	Granted bool
	// Reservation is its own, or nil.
	Reservation *Reservation
}

// Book is an account resolved to the meters and the queue that it draws on.
type Book struct {
	Account cluster.Account
	Queue   *Queue
	// Leaf is the lowest level of the order: Queue, or the application if the queue shares fairly.
	Leaf *Queue
	// Meters is ordered most specific first.
	Meters      []*Meter
	application *application
	key         bookKey
	scopes      []*Scope
	opened      int
}

// application keeps the age of its first pod for as long as it has any.
type application struct {
	since time.Time
	books int
}

// Join notes a pod of the book. Only the first pod of an application sets its age, so that nothing
// that is in order has to be sorted again. New books must therefore be shown the oldest first.
func (b *Book) Join(pod *cluster.Pod) {
	if b.application != nil && b.application.since.IsZero() {
		b.application.since = pod.Created
	}
}

// Since is when the book's application began, or zero if it names none.
func (b *Book) Since() time.Time {
	if b.application == nil {
		return time.Time{}
	}
	return b.application.since
}

// Charge counts a pod as running.
func (b *Book) Charge(load Load) {
	if load.Phase == Lost {
		return
	}
	for _, meter := range b.Meters {
		meter.add(load, b.Account.Application)
	}
	b.count(load, (*resources.Tally).Add)
}

// Refund undoes Charge, and must be given the same load.
func (b *Book) Refund(load Load) {
	if load.Phase == Lost {
		return
	}
	for _, meter := range b.Meters {
		meter.remove(load, b.Account.Application)
	}
	b.count(load, (*resources.Tally).Subtract)
}

func (b *Book) count(load Load, change func(*resources.Tally, resources.List)) {
	if load.Phase != Staying || load.Placeholder {
		return
	}
	for q := b.Leaf; q != nil; q = q.Parent {
		change(&q.staying, load.Requests)
		q.sharesAsOf = 0
		clear(q.spareCache)
	}
	if !load.PerNode && len(b.Meters) > 0 {
		b.Queue.countPreemptible(load, change)
	}
}

// Promise counts a granted ask toward the shares of its queues, so that siblings take turns at grants.
func (b *Book) Promise(load Load) { b.promise(load, (*resources.Tally).Add) }

// Unpromise undoes Promise, and must be given the same load.
func (b *Book) Unpromise(load Load) { b.promise(load, (*resources.Tally).Subtract) }

func (b *Book) promise(load Load, change func(*resources.Tally, resources.List)) {
	for q := b.Leaf; q != nil && !load.Placeholder; q = q.Parent {
		change(&q.promised, load.Requests)
		q.sharesAsOf = 0
	}
}

// Hold keeps an ask's quota from asks of no higher priority.
func (b *Book) Hold(load Load) {
	for _, meter := range b.Meters {
		meter.hold(load, 1)
	}
}

// Unhold undoes Hold, and must be given the same load.
func (b *Book) Unhold(load Load) {
	for _, meter := range b.Meters {
		meter.hold(load, -1)
	}
}

// Crowded reports whether a placeholder that was charged stands in quota that real pods now use.
func (b *Book) Crowded(load Load) bool {
	return slices.ContainsFunc(b.Meters, func(m *Meter) bool { return m.Placeholders > max(0, m.Room()) && m.Demand(load, "") > 0 })
}

// Demand is what starting a pod of the book would add to a meter.
func (b *Book) Demand(meter *Meter, load Load) int64 {
	return meter.Demand(load, b.Account.Application)
}

// Short yields the meters that have no room for an ask, most specific first, with how much each lacks.
func (b *Book) Short(ask Ask) iter.Seq2[*Meter, int64] {
	return func(yield func(*Meter, int64) bool) {
		for _, meter := range b.Meters {
			demand := b.Demand(meter, ask.Load)
			if lack := demand - meter.RoomFor(ask); demand > 0 && lack > 0 && !yield(meter, lack) {
				return
			}
		}
	}
}

// Fits reports whether every meter has room for an ask.
func (b *Book) Fits(ask Ask) bool {
	for range b.Short(ask) {
		return false
	}
	return true
}

// Outgrown returns a meter whose whole maximum is too small for the load, or nil.
func (b *Book) Outgrown(load Load) *Meter {
	for _, meter := range b.Meters {
		if b.Demand(meter, load) > meter.Max {
			return meter
		}
	}
	return nil
}

// Meter returns the book's meter of one resource under one limit, or nil.
func (b *Book) Meter(limit schemas.Limit, resource string) *Meter {
	for _, meter := range b.Meters {
		if meter.Resource == resource && meter.Scope.Limit == limit {
			return meter
		}
	}
	return nil
}

// Names reports whether a limit or a guarantee that applies to the book names a resource.
func (b *Book) Names(resource string) bool {
	for q := b.Queue; q != nil; q = q.Parent {
		if q.Settings.Guaranteed.Get(resource) > 0 {
			return true
		}
	}
	return slices.ContainsFunc(b.Meters, func(m *Meter) bool { return m.Resource == resource })
}
