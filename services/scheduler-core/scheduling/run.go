package scheduling

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/muster"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/preemption"
)

const (
	// refusedStartTimeout is how long a gang that has never been whole may wait for a bind that was refused. It has done no work to lose.
	refusedStartTimeout = 30 * time.Second
	// lastChance bounds the wait, past the timeout, for members that already have their nodes.
	lastChance = 5 * time.Minute
	// settling is how long a gang is not called broken. Its members end one by one, and word that one succeeded may come after its pod has gone.
	settling = 2 * time.Second
)

// run is what a gang remembers from its first bind until its last member has left its node.
type run struct {
	// floor is its minimum when it was last whole, or 0 if that was not seen. Raising the minimum of a running gang does not break it.
	floor    int
	founding map[string]bool
	// completed counts the members that have succeeded, by role.
	completed map[string]int
	// stopsAt is set while any of the minimum is not bound, and broken while some have not even a node.
	// Members that have just got nodes by then have until lastCall.
	stopsAt, lastCall          time.Time
	wasWhole, broken, stopping bool
	// spared stands in for stopsAt while its queue is held. It has its whole timeout after the release.
	spared bool
	// brokenFrom is when it is called broken.
	brokenFrom time.Time
	// cut is set once the first member of a gang that is preempted whole has been deleted. The rest must follow.
	cut bool
}

func runOf(record *state.Gang) run {
	return run{
		floor: record.Floor, wasWhole: record.WasWhole, completed: record.Completed, stopsAt: record.StopsAt,
		stopping: record.Phase == schemas.GangStopping, spared: record.Phase == schemas.GangBroken && record.StopsAt.IsZero(),
	}
}

// foundingRoles returns the roles in which members have been bound as part of the minimum.
func (r *run) foundingRoles(placed []*tracked) map[string]bool {
	if r.founding == nil {
		r.founding = map[string]bool{}
	}
	for _, t := range placed {
		if t.boundWith() > 0 {
			r.founding[t.Pod.Member.Role] = true
		}
	}
	return r.founding
}

// boundWith is the minimum that a placed member was bound as part of, or 0.
func (t *tracked) boundWith() int {
	if t.binding != nil {
		return t.binding.gangMinimum
	}
	return t.Pod.Member.BoundWith
}

// reviewRun says whether a gang is broken, and since when.
//
// One that is first seen below its minimum may have members that succeeded and were deleted. So it is left
// alone, unless it was bound as a gang and has a member that waits.
func (s *Scheduler) reviewRun(n *gang, roll *rollCall) {
	r, call := &n.run, &n.call
	switch leaving := slices.ContainsFunc(n.members, func(t *tracked) bool { return t.isOnNode() && !t.Revocable() }); {
	case !n.started && leaving:
		*r = run{floor: r.floor, completed: r.completed, cut: r.cut, stopping: r.stopping && len(roll.pending)+len(roll.placed) == 0}
		return
	case !n.started || !roll.understood || muster.Trivial(&n.spec):
		*r = run{completed: r.completed}
		return
	case call.Short == 0:
		r.floor = call.Minimum
	case r.floor == 0:
		for _, t := range roll.placed {
			if len(call.Needed) > 0 || t.state.assumed() {
				r.floor = max(r.floor, t.boundWith())
			}
		}
	}
	r.broken = call.Short > 0 && r.floor > 0 && (call.Minimum <= r.floor || call.Minimum+call.Spare < r.floor)
	if !r.broken && (!roll.awaitsBinds() || call.Minimum > r.floor) {
		r.stopsAt, r.lastCall, r.wasWhole, r.stopping, r.cut = time.Time{}, time.Time{}, true, false, r.cut && call.Short > 0
		r.spared = false
		return
	}
	if r.stopsAt.IsZero() && !r.spared && r.wasWhole {
		r.brokenFrom = s.now.Add(min(settling, s.gangTimeout(n)))
	}
	if r.brokenFrom.After(s.now) {
		s.reviewBy(n, r.brokenFrom)
	}
	if r.spared = !r.stopping && roll.placed[0].inHeldQueue(); r.spared {
		r.stopsAt, r.lastCall = time.Time{}, time.Time{}
		return
	}
	r.stopsAt = alarms.Earliest(r.stopsAt, s.now.Add(s.gangTimeout(n)))
	if !r.wasWhole && r.broken && slices.ContainsFunc(roll.pending, func(t *tracked) bool { return t.distrust.wasRefused() }) {
		r.stopsAt = alarms.Earliest(r.stopsAt, s.now.Add(refusedStartTimeout))
	}
}

// awaitsBinds reports whether the members that are bound fall short without some of the minimum that are not yet.
func (r *rollCall) awaitsBinds() bool {
	if !slices.ContainsFunc(r.placed, func(t *tracked) bool { return t.state != bound && t.boundWith() > 0 }) {
		return false
	}
	landed := r.Roll
	landed.Placed = podsOf(slices.DeleteFunc(slices.Clone(r.placed), func(t *tracked) bool { return t.state != bound }))
	call := landed.Call()
	return call.Short > 0
}

// isDue reports whether a gang has stayed below its minimum for too long. Replacements that have not been
// tried yet, as after an outage, or that are on their way to being bound, get a last chance.
func (s *Scheduler) isDue(n *gang) bool {
	r := &n.run
	switch {
	case r.stopsAt.IsZero():
		return false
	case r.stopsAt.After(s.now):
		r.stopping = false
		s.reviewBy(n, r.stopsAt)
		return false
	case r.lastCall.IsZero():
		r.lastCall = s.now.Add(min(s.gangTimeout(n), lastChance))
	}
	hopeful := !r.broken || n.call.Complete() && n.party != nil && !n.party.failed
	if r.stopping || !hopeful || !r.lastCall.After(s.now) {
		return true
	}
	s.reviewBy(n, r.lastCall)
	return false
}

// stop deletes a gang's bound members, and reports whether it changed any member.
func (s *Scheduler) stop(n *gang, placed []*tracked) (changed bool) {
	changed, n.run.stopping = !n.run.stopping || slices.ContainsFunc(placed, (*tracked).Revocable), true
	s.takeBack(n, placed)
	for _, t := range placed {
		switch {
		case t.state != bound:
		case t.UndeletableUntil.After(s.now):
			s.reviewBy(n, t.UndeletableUntil)
		default:
			s.evict(&preemption.Victim{Resident: &t.Resident, Cause: schemas.PreemptedAsBrokenGang}, nil)
			changed = true
		}
	}
	return changed
}
