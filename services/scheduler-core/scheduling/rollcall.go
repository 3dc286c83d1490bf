package scheduling

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/muster"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/preemption"
)

// rollCall is a gang's members, as one review finds them.
type rollCall struct {
	muster.Roll
	placed, pending []*tracked
	// dissenters is the pending members that contradict a gang which runs, and objection says how.
	dissenters []*tracked
	objection  string
	// understood is false while the gang's declaration is missing or at fault.
	understood bool
}

// reviewGang brings a gang's party, launch, vacancies and record in line with its members.
func (s *Scheduler) reviewGang(n *gang) {
	s.gangs.alarms.Clear(n)
	s.reviewLaunch(n)
	roll := s.callRoll(n)
	if !n.started && len(roll.placed) > 0 && (n.call.Short > 0 || !roll.understood || roll.placed[0].heldBack()) {
		// No bind has been sent, so the rest can still be taken back.
		s.takeBack(n, roll.placed)
		roll = s.callRoll(n)
	}
	s.reviewRun(n, &roll)
	s.reviewVacancies(n, &roll)
	n.asVictim = preemption.Gang{Residents: residentsOf(slices.Concat(roll.placed, n.vacancies.held)), Spare: n.call.Spare, SpareOf: n.call.SpareOf}
	party := s.chooseParty(n, &roll)
	s.sortPending(n, &roll, party)
	s.setParty(n, party, &roll)
	if g := n.ask.group; g != nil && !g.promotion.At.Equal(n.promoted) {
		s.regroup(&n.ask)
	}
	if s.isDue(n) {
		// It is told to be broken, and then to be stopping, however soon the one follows the other.
		s.publishGang(n, &roll)
		if s.stop(n, roll.placed) {
			s.publishGang(n, &roll)
			s.reviewGang(n)
			return
		}
	}
	s.reviewPurchase(n)
	s.publishGang(n, &roll)
	// What the review did to the members is no news to it.
	n.stale = false
	if slices.ContainsFunc(party, func(t *tracked) bool { return t.state != withGang }) {
		s.gangs.touch(n)
	}
	if len(n.members) == 0 {
		s.gangs.alarms.Clear(n)
		delete(s.gangs.byID, n.id)
	}
}

// reviewBy has the gang reviewed again no later than that.
func (s *Scheduler) reviewBy(n *gang, at time.Time) {
	s.gangs.alarms.Set(n, alarms.Earliest(at, s.gangs.alarms.Of(n)))
}

func (s *Scheduler) callRoll(n *gang) (roll rollCall) {
	group := s.gangs.podGroups[n.id]
	n.spec, n.started = n.declarations.Merge(group), false
	for _, t := range n.members {
		switch {
		case t.Stays():
			roll.placed, n.started = append(roll.placed, t), n.started || !t.Revocable()
		case t.state == withGang, t.state == inGroup, t.state == refused, t.state == queueHeld:
			roll.pending = append(roll.pending, t)
		}
	}
	slices.SortFunc(roll.placed, oldestFirst)
	slices.SortFunc(roll.pending, func(a, b *tracked) int {
		if sign := cmp.Or(order.FalseFirst(a.state == refused, b.state == refused), order.FalseFirst(a.sidelined, b.sidelined)); sign != 0 {
			return sign
		}
		return oldestFirst(a, b)
	})
	if n.started && n.spec.Problem != "" {
		n.setDissentersAside(&roll, group)
	}
	if !n.started && !n.run.stopping {
		n.run.completed, n.deleted = nil, deletedMembers{}
	}
	if len(n.members) > 0 {
		n.run.completed = s.gangs.completions.count(n, n.run.completed)
	}
	roll.Roll = muster.Roll{Spec: &n.spec, Placed: podsOf(roll.placed), Pending: podsOf(roll.pending), Completed: n.run.completed}
	if n.started {
		roll.Founding = n.run.foundingRoles(roll.placed)
	}
	n.call = roll.Call()
	s.followMembersPromotions(n, roll.placed)
	s.locate(n, roll.placed)

	var excuse verdict
	switch {
	case n.spec.Problem != "":
		excuse = verdict{outcome: state.Blocked, message: n.spec.Problem}
	case n.id.Form.HasPodGroup() && group == nil:
		excuse = verdict{outcome: state.WaitingForGang, message: fmt.Sprintf("Its PodGroup %s, of the API %s, does not exist.", wording.Quote(n.id.Name), n.id.Form)}
	case group == nil && n.spec.Size+len(n.spec.Roles)+len(n.spec.Resources) == 0:
		excuse = verdict{outcome: state.WaitingForGang, message: "No member of " + n.name() + " says yet how large it is."}
	default:
		roll.understood = true
		return roll
	}
	n.call = muster.Call{Spare: len(roll.placed)}
	s.setExcuse(n, excuse)
	return roll
}

// setDissentersAside lets the placed members say what the gang is, so that a newcomer cannot disarm its timeout.
func (n *gang) setDissentersAside(roll *rollCall, group *cluster.PodGroup) {
	var placed muster.Declarations
	for _, t := range roll.placed {
		placed.Add(t.Pod)
	}
	if spec := placed.Merge(group); spec.Problem == "" {
		roll.objection, n.spec = n.spec.Problem, spec
		roll.pending = slices.DeleteFunc(roll.pending, func(t *tracked) bool {
			dissents := muster.Contradicts(&spec, t.Pod)
			if dissents {
				roll.dissenters = append(roll.dissenters, t)
			}
			return dissents
		})
	}
}

func podsOf(members []*tracked) []*cluster.Pod {
	pods := make([]*cluster.Pod, len(members))
	for i, t := range members {
		pods[i] = t.Pod
	}
	return pods
}

func (n *gang) name() string { return "the gang " + wording.Quote(n.id.Name) }

// locate sets the account and the domain that the placed members give a gang.
func (s *Scheduler) locate(n *gang, placed []*tracked) {
	if len(placed) > 0 {
		n.account = placed[0].account()
	}
	was := n.domain
	if !n.started || n.spec.Topology == "" {
		n.domain = ""
	} else {
		for _, t := range placed {
			if node := s.cluster.Node(t.Node); node != nil && node.Object.Labels[n.spec.Topology] != "" {
				n.domain = node.Object.Labels[n.spec.Topology]
				break
			}
		}
	}
	if n.domain == was {
		return
	}
	s.disband(n)
	for _, t := range n.members {
		if t.state == inGroup {
			t.ordinary = false
			s.requeue(t)
		}
	}
}

func (s *Scheduler) takeBack(n *gang, members []*tracked) {
	s.endLaunch(n)
	for _, t := range members {
		if t.gang == n && t.Revocable() {
			t.ordinary = false
			s.requeue(t)
		}
	}
}

// chooseParty returns the members that are to be tried together, and sets the excuse of the others.
func (s *Scheduler) chooseParty(n *gang, roll *rollCall) (party []*tracked) {
	if !roll.understood {
		return nil
	}
	chosen := s.neededWithinBudget(n)
	if !n.started && n.call.Short > 0 && n.call.Complete() || n.vacancies.keepsDeclared() {
		chosen = slices.Concat(chosen, roll.after(chosen).Expected())
	}
	for _, pod := range chosen {
		party = append(party, s.pods[pod.UID])
	}
	excuse := verdict{outcome: state.WaitingForGang, message: "This pod is beyond the minimum of " + n.name() + ", and waits for that to start."}
	if roll.objection != "" {
		excuse = verdict{outcome: state.Blocked, message: roll.objection}
	}
	switch {
	case n.run.stopping:
		party, excuse = nil, verdict{outcome: state.WaitingForGang, message: "The other members of " + n.name() + " are being stopped. It starts again once its whole minimum waits."}
	case n.launch != nil || muster.Trivial(&n.spec):
		party = nil
	case n.started:
		// A pod that is charged elsewhere can have no part in what is kept for the gang.
		party = slices.DeleteFunc(party, func(t *tracked) bool {
			return t.state == refused || t.state == queueHeld || !t.account().Equal(n.account)
		})
	case !n.call.Complete():
		party, excuse.message = nil, n.incomplete()
	default:
		if objection := objectionTo(party); objection != "" {
			party, excuse = nil, verdict{outcome: state.Blocked, message: objection}
		} else if len(party) > 0 && party[0].state == queueHeld {
			party, excuse = nil, verdict{outcome: state.Blocked, message: party[0].refusal}
		} else if len(party) > 0 {
			n.account = party[0].account()
		}
	}
	s.setExcuse(n, excuse)
	return party
}

// after is the roll as it would be with these pending members placed.
func (r *rollCall) after(members []*cluster.Pod) *muster.Roll {
	chosen := make(map[*cluster.Pod]bool, len(members))
	for _, pod := range members {
		chosen[pod] = true
	}
	after := r.Roll
	after.Placed, after.Pending = slices.Concat(r.Placed, members), slices.DeleteFunc(slices.Clone(r.Pending), func(pod *cluster.Pod) bool { return chosen[pod] })
	return &after
}

// incomplete holds no count that changes as members come.
func (n *gang) incomplete() string {
	if role := n.call.Lacking; role != "" {
		return fmt.Sprintf("Members of %s are missing: it needs %d in the role %s, and starts once they all exist.", n.name(), n.call.Roles[role], wording.Quote(role))
	}
	return fmt.Sprintf("Members of %s are missing: it needs %d, and starts once they all exist.", n.name(), n.call.Minimum)
}

// objectionTo says why the members cannot start together, or returns "".
func objectionTo(party []*tracked) string {
	for _, t := range party {
		if t.state == refused {
			return heldUpBy(t.Pod, t.refusal)
		}
	}
	for _, t := range party {
		if first := party[0]; !t.account().Equal(first.account()) {
			return fmt.Sprintf("Its gang is contradictory: the pods %s and %s differ in their queue, user, groups or application.", first.Pod.Name, t.Pod.Name)
		}
	}
	return ""
}

func heldUpBy(member *cluster.Pod, cause string) string {
	return "Its gang cannot start because of the pod " + member.Name + ". " + cause
}

func (s *Scheduler) setExcuse(n *gang, excuse verdict) {
	if n.excuse.equal(excuse) {
		return
	}
	n.excuse = excuse
	for _, t := range n.members {
		if t.state == withGang {
			s.attempts.touch(t)
		}
	}
}

// sortPending lets the pending members that a running gang does not need be ordinary asks, and calls the others back.
func (s *Scheduler) sortPending(n *gang, roll *rollCall, party []*tracked) {
	inParty := make(map[*tracked]bool, len(party))
	for _, t := range party {
		inParty[t] = true
	}
	running := roll.understood && (muster.Trivial(&n.spec) || n.started && !n.run.stopping && (n.launch == nil || n.launch.late))
	for i, t := range slices.Concat(roll.pending, roll.dissenters) {
		// During a launch, those that the next party will take wait for it.
		ordinary := running && !inParty[t] && i < len(roll.pending) && (n.launch == nil || t.ordinary)
		if t.inParty != inParty[t] {
			s.attempts.touch(t)
		}
		changed := t.ordinary != ordinary
		if t.inParty, t.ordinary = inParty[t], ordinary; changed && t.state != refused {
			s.requeue(t)
		}
	}
}

// publishGang does nothing if the standing record says the same.
func (s *Scheduler) publishGang(n *gang, roll *rollCall) {
	old, key := n.record, n.id.Key()
	present := len(roll.placed)+len(roll.pending) > 0 || n.run.stopping && len(n.members) > 0
	// A delete may never land, and a successor must then know what the gang's minimum was.
	if !present && old != nil && slices.ContainsFunc(n.members, func(t *tracked) bool { return t.eviction != nil }) {
		if len(old.Kept) > 0 {
			n.record = new(*old)
			n.record.Kept, n.record.Lost = nil, nil
			s.attempts.add(state.Record{Kind: state.KindGang, Key: key, Value: n.record})
		}
		return
	}
	if !present || roll.understood && muster.Trivial(&n.spec) {
		if n.record = nil; old != nil {
			s.attempts.add(state.Record{Kind: state.KindGang, Key: key})
		}
		return
	}
	record := &state.Gang{
		GangID: n.id, Size: cmp.Or(n.run.floor, n.call.Minimum), Account: n.account, StopsAt: n.run.stopsAt, Completed: n.run.completed, Deleted: n.deleted.byRole,
		Floor: n.run.floor, WasWhole: n.run.wasWhole, Lost: slices.Clone(n.vacancies.lost[:min(len(n.vacancies.lost), lostDescribed)]),
		Shortfalls: n.purchase.shortfalls, AsksAt: n.purchase.asksAt, Since: s.now,
	}
	if len(roll.placed) == 0 && len(roll.pending) > 0 {
		record.Account = roll.pending[0].account()
	}
	record.Phase, record.Message = n.phase(roll, s.now)
	record.Kept, record.Priority = n.vacancies.kept()
	if n.domain != "" {
		record.Domain = n.spec.Topology + "=" + n.domain
	}
	if old != nil && old.Phase == record.Phase {
		if record.Since = old.Since; reflect.DeepEqual(old, record) {
			return
		}
	} else {
		s.events.announcements = append(s.events.announcements, record.Announcement())
	}
	n.record = record
	s.attempts.add(state.Record{Kind: state.KindGang, Key: key, Value: record})
}

func (n *gang) phase(roll *rollCall, now time.Time) (phase schemas.GangPhase, message string) {
	switch {
	case n.run.stopping:
		return schemas.GangStopping, "It stayed below its minimum for too long, so its members are stopped and their room is given back."
	case n.started && n.run.broken && !n.run.brokenFrom.After(now) && n.run.spared:
		return schemas.GangBroken, "It runs below its minimum, and is not stopped while its queue is held. What its lost members had is kept for those that replace them."
	case n.started && n.run.broken && !n.run.brokenFrom.After(now):
		return schemas.GangBroken, "It runs below its minimum. What its lost members had is kept for those that replace them."
	case n.started && (n.run.stopsAt.IsZero() && !n.run.spared || n.run.wasWhole):
		return schemas.GangRunning, ""
	case len(roll.placed) > 0:
		return schemas.GangStarting, ""
	case n.party != nil && n.party.obstacle != "":
		return schemas.GangBlocked, n.party.obstacle
	case n.party != nil:
		return schemas.GangWaiting, ""
	case n.excuse.outcome == state.Blocked:
		return schemas.GangBlocked, n.excuse.message
	default:
		return schemas.GangIncomplete, n.excuse.message
	}
}
