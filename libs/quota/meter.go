package quota

import (
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Applications is the pseudo-resource that maxapplications limits.
const Applications = "applications"

// Load is what a ledger needs to know of a pod.
type Load struct {
	Requests resources.List
	Priority int32
	// Leaving pods still use quota, but no longer count toward their queue's guarantee.
	Leaving bool
	// A Placeholder lives in the quota that real pods leave, and never counts against one.
	Placeholder bool
	// Held is true for an ask whose quota is being held, and which other holds therefore do not stop.
	Held bool
}

// LoadOf returns a pod's load.
func LoadOf(pod *cluster.Pod) Load {
	return Load{Requests: pod.Requests, Priority: pod.Priority, Leaving: pod.Terminating, Placeholder: pod.Placeholder}
}

// Scope is one limit with a meter for each resource that it caps.
type Scope struct {
	Limit  schemas.Limit
	Meters []*Meter
	books  int
}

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
	held byPriority
	// running counts the pods of each named application, on a meter of Applications.
	running map[string]int
	// byPriority splits Used, on a meter that preemption can relieve.
	byPriority byPriority
}

type byPriority map[int32]int64

// Room is what is left, and is negative on an overdrawn meter.
func (m *Meter) Room() int64 { return m.Max - m.Used }

// RoomFor is the room that a pod may use, whatever it requests.
func (m *Meter) RoomFor(load Load) int64 {
	room := m.Room()
	if load.Placeholder {
		room -= m.Placeholders
	}
	for priority, amount := range m.held {
		if load.Placeholder || !load.Held && priority >= load.Priority {
			room -= amount
		}
	}
	return room
}

// Preemptible reports whether pods may be stopped to get under this limit. That is so for a
// queue's resources, and not for a user's or group's, nor for a count of applications.
func (m *Meter) Preemptible() bool { return m.byPriority != nil }

// UsedBelow is the part of Used that pods of a lower priority use, on a preemptible meter.
func (m *Meter) UsedBelow(priority int32) (used int64) {
	for p, amount := range m.byPriority {
		if p < priority {
			used += amount
		}
	}
	return used
}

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
		if m.byPriority != nil && amount != 0 {
			multimap.Count(m.byPriority, load.Priority, amount)
		}
	case !load.Leaving:
		m.Placeholders += amount
	}
}

// hold keeps resources, but not application slots, from others.
func (m *Meter) hold(load Load, sign int64) {
	if m.held == nil {
		m.held = byPriority{}
	}
	multimap.Count(m.held, load.Priority, sign*load.Requests.Get(m.Resource))
}
