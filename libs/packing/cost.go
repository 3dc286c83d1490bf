package packing

import "math"

// Candidate is a node that holds an ask.
type Candidate struct {
	Room *Room
	// Stranded is the gauge's measure of Room, which the caller can keep.
	Stranded float64
	// Fullness is the caller's score of the node, from 0 for an empty one to 2.
	Fullness float64
	// Opens is the accelerators of a node that nothing uses, and otherwise 0.
	Opens int64
}

// emptyingWorth is the stranding that one point of fullness is worth while as many pods end as start.
const emptyingWorth = 2 * Card

// Cost is what it would lose to put an ask on a node, in whole thousandths of a card: the growth of what is stranded, and the Charges.
func (m *Mix) Cost(ask Ask, c Candidate, nodesInUse int) int64 {
	return int64(math.Round(m.gauge.StrandedAfter(c.Room, ask)-c.Stranded)) + m.Charges(c, nodesInUse)
}

// Charges is the part of Cost that lets an autoscaler remove nodes, while so many with cards are in use.
func (m *Mix) Charges(c Candidate, nodesInUse int) int64 {
	// Where pods end, stranded room comes back by itself, and a node that gets no new pods empties. Where none do, neither happens.
	emptying := m.Turnover() * emptyingWorth * (2 - c.Fullness)
	// One more node is much to a small cluster, and little to a large one.
	return int64(math.Ceil(emptying + float64(c.Opens)/float64(max(1, nodesInUse))))
}
