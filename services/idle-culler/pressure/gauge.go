// Package pressure knows when stopping idle servers would achieve something: admit an ask that
// waits, or empty a node that the autoscaler may remove. It is pure.
package pressure

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// Reads lists the kinds of record that a Gauge needs.
var Reads = []state.Kind{state.KindPod, state.KindNode, state.KindNamespace, state.KindConfig, state.KindAttempt, state.KindProgress, state.KindGrant}

// The causes of a Relief.
const (
	// CauseQuota admits an ask whose quota is full.
	CauseQuota = "quota"
	// CauseRoom admits an ask for which no node will be added.
	CauseRoom = "room"
	// CauseNode empties a node.
	CauseNode = "node"
)

// Candidate is a server that may be stopped if that achieves something.
type Candidate struct {
	PodUID  string
	IdleFor time.Duration
}

// Relief is servers that achieve something only if all of them are stopped.
type Relief struct {
	// PodUIDs is ordered longest idle first.
	PodUIDs []string
	Cause   string
	// Message is a sentence on what is achieved.
	Message string
}

// Gauge follows the cluster. It is not safe for concurrent use.
type Gauge struct{}

// New returns a gauge that has seen nothing.
func New() *Gauge { return &Gauge{} }

// Apply takes in a record, and ignores kinds that are not in Reads.
func (g *Gauge) Apply(state.Record) {}

// Choose returns what stopping some of the idle servers would achieve. No server is in two reliefs.
func (g *Gauge) Choose([]Candidate, time.Time) []Relief { return nil }

// Stopping notes that a server was told to stop, for whatever reason.
func (g *Gauge) Stopping(string, time.Time) {}
