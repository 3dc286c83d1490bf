package telemetry

import (
	"sync"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// maxDeparted bounds the deleted members that are remembered, since a span may end after its pod. The last half always are.
const maxDeparted = 2 * cluster.MaxGangSize

// LineageOfPod is LineageOf for a pod that has not been described.
func LineageOfPod(pod *cluster.Pod) Lineage {
	lineage := Lineage{Creator: pod.CreatorSpan}
	if pod.Member != nil {
		lineage.Gang = Gang{pod.Namespace, pod.Member.Gang}
	}
	return lineage
}

// Members knows each pod that is in another's trace, so that no span has to be told. It may be used from any goroutine.
type Members struct {
	mu   sync.Mutex
	live map[string]Lineage
	// Departed members fill recent, which then replaces older.
	recent, older map[string]Lineage
	// creators counts the live members of each gang that name each creator.
	creators map[Gang]map[string]int
}

// NewMembers returns one that knows no pod.
func NewMembers() *Members {
	return &Members{live: map[string]Lineage{}, recent: map[string]Lineage{}, creators: map[Gang]map[string]int{}}
}

// Set notes a pod's lineage.
func (m *Members) Set(uid string, lineage Lineage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.live[uid] == lineage {
		return
	}
	m.count(m.live[uid], -1)
	m.count(lineage, 1)
	if lineage == (Lineage{}) {
		delete(m.live, uid)
	} else {
		m.live[uid] = lineage
	}
}

// Remove notes that a pod is gone.
func (m *Members) Remove(uid string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	lineage, known := m.live[uid]
	if !known {
		return
	}
	delete(m.live, uid)
	m.count(lineage, -1)
	if len(m.recent) >= maxDeparted/2 {
		m.recent, m.older = map[string]Lineage{}, m.recent
	}
	m.recent[uid] = lineage
}

func (m *Members) count(lineage Lineage, change int) {
	if lineage.Gang.Name == "" || lineage.Creator == "" {
		return
	}
	counts := m.creators[lineage.Gang]
	if counts == nil {
		counts = map[string]int{}
		m.creators[lineage.Gang] = counts
	}
	if counts[lineage.Creator] += change; counts[lineage.Creator] == 0 {
		delete(counts, lineage.Creator)
	}
	if len(counts) == 0 {
		delete(m.creators, lineage.Gang)
	}
}

// Of returns a pod's lineage. A nil Members knows none.
func (m *Members) Of(uid string) Lineage {
	if m == nil {
		return Lineage{}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, lineages := range [...]map[string]Lineage{m.live, m.recent, m.older} {
		if lineage, known := lineages[uid]; known {
			return lineage
		}
	}
	return Lineage{}
}

// OfGang returns the lineage of a gang itself, whose creator is the one that most of its members name.
func (m *Members) OfGang(gang Gang) Lineage {
	m.mu.Lock()
	defer m.mu.Unlock()
	lineage, most := Lineage{Gang: gang}, 0
	for creator, count := range m.creators[gang] {
		if count > most || count == most && creator < lineage.Creator {
			lineage.Creator, most = creator, count
		}
	}
	return lineage
}
