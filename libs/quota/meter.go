package quota

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Applications is the pseudo-resource that maxapplications limits.
const Applications = "applications"

// Scope is one limit with a meter for each resource that it caps.
type Scope struct {
	Limit schemas.Limit
	// Queue is the one that sets the limit.
	Queue  *Queue
	Meters []*Meter
	books  int
}

// Personal reports whether the limit is a user's or a group's, and not the queue's own.
func (s *Scope) Personal() bool { return s.Limit.User != "" || s.Limit.Group != "" }

// Meter counts one resource against one limit. Whatever waits for quota waits on a single
// meter, which makes "who fits now?" a comparison of two numbers.
type Meter struct {
	Scope    *Scope
	Resource string
	Max      int64
	// Used may exceed Max, after a limit is lowered or a pod is bound by someone else.
	Used int64
	// Placeholders is what placeholders use. It is not part of Used.
	Placeholders int64
	// held is kept for marked asks, by their priority.
	held     byPriority
	reserved []reserved
	// running counts the pods of each named application, on a meter of Applications.
	running map[string]int
	// byPriority splits Used, and leaving a part of it, on a meter that preemption can relieve.
	byPriority, leaving byPriority
}

// byPriority is a few amounts, none of them zero, lowest priority first.
type byPriority []atPriority

type atPriority struct {
	priority int32
	amount   int64
}

func (b *byPriority) add(priority int32, amount int64) {
	at, found := slices.BinarySearchFunc(*b, priority, func(a atPriority, priority int32) int { return cmp.Compare(a.priority, priority) })
	if !found {
		*b = slices.Insert(*b, at, atPriority{priority: priority})
	}
	if (*b)[at].amount += amount; (*b)[at].amount == 0 {
		*b = slices.Delete(*b, at, at+1)
	}
}

func (b byPriority) below(priority int32) (sum int64) {
	for _, a := range b {
		if a.priority < priority {
			sum += a.amount
		}
	}
	return sum
}

// Room is what is left, and is negative on an overdrawn meter.
func (m *Meter) Room() int64 { return m.Max - m.Used }

// RoomFor is the room that an ask may use, whatever it requests.
func (m *Meter) RoomFor(ask Ask) int64 {
	room := m.Room()
	if ask.Placeholder {
		room -= m.Placeholders
	}
	for _, held := range m.held {
		if ask.Placeholder || !ask.Held && held.priority >= ask.Priority {
			room -= held.amount
		}
	}
	// A reservation has no claim on what an ask frees by preemption, so it takes only what there is.
	for _, amount := range m.ReservedFrom(ask) {
		room -= min(amount, max(0, room))
	}
	return room
}

// Preemptible reports whether pods may be stopped to get under this limit. That is so for a
// queue's resources, and not for a user's or group's, nor for a count of applications.
func (m *Meter) Preemptible() bool { return !m.Scope.Personal() && m.Resource != Applications }

// UsedBelow is the part of Used that pods of a lower priority use, on a preemptible meter.
func (m *Meter) UsedBelow(priority int32) int64 { return m.byPriority.below(priority) }

// LeavingBelow is the part of that which is expected to be free soon.
func (m *Meter) LeavingBelow(priority int32) int64 { return m.leaving.below(priority) }

// Leaving is the part of Used that is expected to be free soon, on a preemptible meter.
func (m *Meter) Leaving() int64 { return m.leaving.below(math.MaxInt32) }

// Demand is what starting a pod would add to Used, or to Placeholders.
func (m *Meter) Demand(load Load, application string) int64 {
	switch {
	case m.Resource != Applications:
		return load.Requests.Get(m.Resource)
	case load.Placeholder || m.running[application] > 0:
		return 0
	default:
		return 1
	}
}

func (m *Meter) add(load Load, application string) {
	m.count(load, m.Demand(load, application))
	if m.Resource == Applications && application != "" && !load.Placeholder {
		m.running[application]++
	}
}

func (m *Meter) remove(load Load, application string) {
	if m.Resource == Applications && application != "" && !load.Placeholder {
		multimap.Count(m.running, application, -1)
	}
	m.count(load, -m.Demand(load, application))
}

func (m *Meter) count(load Load, amount int64) {
	switch {
	case !load.Placeholder:
		m.Used += amount
		if amount != 0 && m.Preemptible() {
			m.byPriority.add(load.Priority, amount)
			if load.Phase == Leaving {
				m.leaving.add(load.Priority, amount)
			}
		}
	case load.Phase == Staying:
		m.Placeholders += amount
	}
}

// hold keeps resources, but not application slots, from others.
func (m *Meter) hold(load Load, sign int64) {
	m.held.add(load.Priority, sign*load.Requests.Get(m.Resource))
}
