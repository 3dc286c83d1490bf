package quota

import (
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Applications is the pseudo-resource that maxapplications limits.
const Applications = "applications"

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
	// running counts the pods of each named application, on a meter of Applications.
	running map[string]int
}

// Room is what is left, and is negative on an overdrawn meter.
func (m *Meter) Room() int64 { return m.Max - m.Used }

// Demand is what starting the pod would add to Used.
func (m *Meter) Demand(pod *cluster.Pod, application string) int64 {
	switch {
	case m.Resource != Applications:
		return pod.Requests.Get(m.Resource)
	case m.running[application] > 0:
		return 0
	default:
		return 1
	}
}

func (m *Meter) add(pod *cluster.Pod, application string) {
	m.Used += m.Demand(pod, application)
	if m.Resource == Applications && application != "" {
		m.running[application]++
	}
}

func (m *Meter) remove(pod *cluster.Pod, application string) {
	if m.Resource == Applications && application != "" {
		decrement(m.running, application)
	}
	m.Used -= m.Demand(pod, application)
}

func decrement(counts map[string]int, key string) {
	if counts[key]--; counts[key] == 0 {
		delete(counts, key)
	}
}
