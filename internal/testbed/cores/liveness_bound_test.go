package cores

import "time"

// slack covers the backoff of a write and the timer of a search.
const slack = 20 * time.Second

// nodeTime is the longest from a mark to a usable node. The autoscaler grows one pool in a scan, and there are two.
func (p *plot) nodeTime() time.Duration { return 2*scanInterval + p.boot + 2*joinTime }

// stay is the longest that a pod keeps its quota and room once it has them.
func (p *plot) stay() time.Duration { return provisionTime + p.lifetime + victimGrace }

// turn is the longest that an ask takes from being first in line to being bound. Without reservations
// it waits for one pod to end, for a hold to end, and for its node:
//
//	stay + holdHeadroom + nodeTime + slack
//
// With them it may wait out reservation.after and the pods in its way twice, for quota and then for room:
//
//	2 × (after + stay) + holdHeadroom + nodeTime + slack
//
// Each reservation too short for that is lost, with its rest and a new wait, until doubling makes one long enough.
func (p *plot) turn() time.Duration {
	turn := p.stay() + p.holdHeadroom + p.nodeTime() + slack
	if p.after == never {
		return turn
	}
	needed := turn + p.after + p.stay()
	turn = p.after + needed
	for lasts := p.timeout; lasts < needed; lasts *= 2 {
		turn += 2*lasts + p.after
	}
	return turn
}

// bound is the longest that an ask may wait. Those ahead are the asks that waited when it was made, and
// the subjects made since, which may outrank it.
//
// It takes one turn, and so does each ask ahead. A setback may undo a turn. Each lane may get as many turns as another:
//
//	line = lanes × (1 + ahead + setbacks) × turn
//
// Where marks go unanswered for a time, the last grant to time out does so within a nodeTime of its end. The ask
// then stays behind for no longer than has passed, since its stays double, and goes through the line again:
//
//	2 × line + (unanswered + nodeTime) + min(unanswered + nodeTime, 16 × grantTimeout)
func (p *plot) bound(ahead int) time.Duration {
	line := time.Duration(len(p.lanes)*(1+ahead+len(p.setbacks))) * p.turn()
	unanswered := p.stockOut
	if !p.poolsComplete && (p.cpu.max > 0 || p.gpu.max > 0) && p.after != never {
		// A pod is marked for a pool at its maximum, for as long as it collects room.
		unanswered += p.turn()
	}
	if unanswered == 0 {
		return line
	}
	unanswered += p.nodeTime()
	return 2*line + unanswered + min(unanswered, 16*p.grantTimeout)
}

// preemptorBound is for an ask that may preempt its quota, and so waits for no line: only for its delay, its node,
// its victims and its volume. A setback may cost it new victims, and a misfit's hold may have to end.
func (p *plot) preemptorBound() time.Duration {
	delay := p.preemptWait
	if p.guaranteed != "" {
		delay = guaranteeDelay
	}
	bound := delay + p.nodeTime() + time.Duration(1+len(p.setbacks))*(victimGrace+provisionTime+slack)
	if len(p.misfits) > 0 {
		bound += p.holdHeadroom
	}
	return bound
}
