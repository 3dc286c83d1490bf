package ledger

import (
	"context"
	"encoding/json"
	"time"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Run is a pod on a node, or a node, as it is being counted. The ledger keeps those that are under way,
// so that the next writer knows what ended while nobody counted, and what it was charged.
type Run struct {
	Key Key `json:"key"`
	// Amounts is what a pod is charged, or what a node has.
	Amounts      resources.List `json:"amounts,omitempty"`
	InstanceType string         `json:"instanceType,omitempty"`
	// Node is a pod's, and Share how much of that node the run is, in WholeNode parts.
	Node  string `json:"node,omitempty"`
	Share int64  `json:"share,omitempty"`
	// Deadline is when a terminating pod's grace ends.
	Deadline time.Time `json:"deadline,omitzero"`
}

// WholeNode is the Share of a node itself.
const WholeNode = 1_000_000_000

// NodeID names a node's run. A pod's is named by its UID.
func NodeID(name string) string { return "node/" + name }

// Runs returns those that were under way at the head's RunsAt.
func (s *Store) Runs(ctx context.Context) (map[string]*Run, error) {
	found := map[string]*Run{}
	err := s.medium.each(ctx, runs, func(id string, value []byte) {
		if run := new(Run); json.Unmarshal(value, run) == nil {
			found[id] = run
		}
	})
	return found, s.failure(err)
}
