package scheduling

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/muster"
)

// party is the members of a gang that wait as one ask: its minimum, or later those that it has lost or still expects.
type party struct {
	// members is oldest first, and the first is the lead. needed is those that the minimum cannot do without.
	members []*tracked
	pods    []*cluster.Pod
	needed  map[*tracked]bool
	// absent is the members that a gang which has not started declares besides.
	absent []muster.Absence
	// late is true if the gang has started. Its members then go first, and each as soon as it fits.
	late bool
	// mends is true if the gang lacksMembers, so that no budget stops them.
	mends bool
	// topology and preferred are as the gang declared them.
	topology  string
	preferred []string
	// total is what they all request.
	total resources.List

	// squads is in the order of placing, and main is the one that needs the most.
	squads []*squad
	main   *squad
	census *placement.Census
	// obstacle is why no node would help, and failed is set once the party has not fitted.
	obstacle string
	failed   bool
	// split means that one of its shapes fits no node any more.
	split bool
}

// squad is those of a party that need the same of a node, but perhaps for their labels.
type squad struct {
	places []place
	// absent is set if they do not exist yet.
	absent *muster.Absence
	model  devices.Model
}

// place is one pod that needs a node. It has no member if that is absent.
type place struct {
	member *tracked
	pod    *cluster.Pod
	shape  *placement.Shape
}

func (q *squad) shape() *placement.Shape { return q.places[0].shape }

// asker is the ask that waits for a pod: itself, or the one that stands for its party.
func (t *tracked) asker() *tracked {
	if t.inParty && t.gang.party != nil {
		return &t.gang.ask
	}
	return t
}

// leads reports whether the pod's records stand for its party.
func (t *tracked) leads() bool { return t.asker() != t && t.gang.party.members[0] == t }

// setParty keeps the gang's place in line, and its reservation if it asks for the same as before.
func (s *Scheduler) setParty(n *gang, members []*tracked, roll *rollCall) {
	if len(members) == 0 {
		s.disband(n)
		return
	}
	slices.SortFunc(members, oldestFirst)
	p := &party{members: members, pods: s.devices.CountTogether(podsOf(members), func(pod *cluster.Pod) devices.Model { return s.pods[pod.UID].model }), late: n.started, topology: n.spec.Topology, preferred: n.spec.Preferred, needed: map[*tracked]bool{}}
	for _, pod := range n.call.Needed {
		p.needed[s.pods[pod.UID]] = true
	}
	p.mends = n.lacksMembers()
	if !p.late {
		p.absent = n.vacancies.absent(roll.after(podsOf(members)))
	}
	standIn := s.standIn(n, p)
	old, ask := n.party, &n.ask
	if old != nil && ask.state == inGroup && ask.group.book.Account.Equal(n.account) && old.sameAs(p) && slices.Equal(ask.Pod.Requests, standIn.Requests) {
		old.needed = p.needed
		return
	}
	book := s.policy.Books.Open(n.account)
	if ask.state == inGroup && (ask.group.book != book || old.topology != p.topology || old.mends && !p.mends || !slices.Equal(ask.Pod.Requests, standIn.Requests)) {
		s.endReservation(ask)
	}
	s.formSquads(n, p)
	s.leaveGroup(ask)
	s.dropSquads(n)
	n.party, n.purchase.grantedAt = p, s.attempts.sequence
	for shape := range p.shapes {
		s.gangs.byShape.Add(shape, n)
	}
	ask.uid, ask.Pod, ask.distrust = standIn.UID, standIn, p.distrust()
	n.followLead()
	s.joinGroup(ask, s.cluster.Retain(p.main.shape()), book, nil)
	if r := ask.reservation(); r != nil {
		r.Turn = ask.group.Turn
	}
}

// standIn returns the pod that the books and the order see for the party. Its requests are their charges.
func (s *Scheduler) standIn(n *gang, p *party) *cluster.Pod {
	standIn := *p.pods[0]
	var total, charges resources.Tally
	for _, pod := range p.pods {
		total.Add(pod.Requests)
		charges.Add(pod.Charges())
		standIn.Priority, standIn.NeverPreempts = min(standIn.Priority, pod.Priority), standIn.NeverPreempts || pod.NeverPreempts
	}
	for _, absence := range p.absent {
		pod, _ := s.absentMember(n, &absence, p.pods[0])
		total.Add(absence.Requests.Times(int64(absence.Count)))
		charges.Add(pod.Charges().Times(int64(absence.Count)))
	}
	p.total = total.View()
	kept, _ := n.vacancies.kept()
	standIn.Requests, standIn.Counted, standIn.PerNode = charges.View().Minus(kept).Positive(), nil, false
	return &standIn
}

func (p *party) sameAs(other *party) bool {
	return !p.split && p.late == other.late && p.mends == other.mends && p.topology == other.topology && slices.Equal(p.preferred, other.preferred) && reflect.DeepEqual(p.absent, other.absent) &&
		slices.Equal(p.total, other.total) && slices.Equal(p.members, other.members) &&
		slices.EqualFunc(p.pods, other.pods, func(a, b *cluster.Pod) bool { return a == b || asksTheSame(a, b) })
}

// distrust is that of the member which may preempt last.
func (p *party) distrust() (latest *distrust) {
	for _, t := range p.members {
		if t.distrust.mayPreemptFrom().After(latest.mayPreemptFrom()) {
			latest = t.distrust
		}
	}
	return latest
}

// followLead gives the ask its lead's records and condition.
func (n *gang) followLead() {
	lead, ask := n.party.members[0], &n.ask
	ask.attempt, ask.grant = lead.attempt, nil
	if lead.attempt != nil {
		ask.grant = lead.grant
	}
	if ask.Pod.Condition != lead.Pod.Condition {
		standIn := *ask.Pod
		standIn.Condition, standIn.Marks, ask.Pod = lead.Pod.Condition, lead.Pod.Marks, &standIn
	}
}

func (s *Scheduler) disband(n *gang) {
	if n.party == nil {
		return
	}
	s.endReservation(&n.ask)
	s.leaveGroup(&n.ask)
	s.dropSquads(n)
	n.ask.state, n.party = idle, nil
}

// formSquads orders them so that those who exist go first, then those with the fewest nodes to choose from, then the largest.
func (s *Scheduler) formSquads(n *gang, p *party) {
	// Placing a pod with a term of affinity could split a shared shape in the middle of a trial.
	acquire := s.cluster.AcquireShared
	if slices.ContainsFunc(p.pods, func(pod *cluster.Pod) bool {
		return pod.Constraints != nil && len(pod.Constraints.Affinity)+len(pod.Constraints.AntiAffinity) > 0
	}) {
		acquire = s.cluster.Acquire
	}
	type kind struct {
		class    *placement.Class
		size     fitindex.Size
		alone    bool
		ownShape *placement.Shape
		demand   string
		model    devices.Model
	}
	byKind := map[kind]*squad{}
	for i, t := range p.members {
		shape := acquire(n.confine(s.devices.Confine(p.pods[i], t.model)))
		k := kind{class: shape.Class, size: shape.Size, alone: shape.Alone(), model: t.model}
		if shape.Demand != nil {
			k.demand = shape.Demand.Key
		}
		if known := byKind[k]; known != nil && !slices.Equal(known.shape().Requests, shape.Requests) {
			k.ownShape = shape
		}
		if byKind[k] == nil {
			byKind[k] = &squad{model: t.model}
			p.squads = append(p.squads, byKind[k])
		}
		byKind[k].places = append(byKind[k].places, place{t, p.pods[i], shape})
	}
	for i := range p.absent {
		pod, model := s.absentMember(n, &p.absent[i], p.pods[0])
		q := &squad{absent: &p.absent[i], model: model}
		for range q.absent.Count {
			q.places = append(q.places, place{pod: pod, shape: s.cluster.Acquire(s.devices.Confine(pod, model))})
		}
		p.squads = append(p.squads, q)
	}
	p.main = slices.MaxFunc(p.squads, func(a, b *squad) int { return a.weight().Compare(b.weight()) })
	if len(p.squads) > 1 {
		breadth := map[*squad]int{}
		for _, q := range p.squads {
			breadth[q] = q.shape().Class.Breadth()
		}
		slices.SortStableFunc(p.squads, func(a, b *squad) int {
			return cmp.Or(order.TrueFirst(a.absent == nil, b.absent == nil), cmp.Compare(breadth[a], breadth[b]), b.shape().Size.Compare(a.shape().Size))
		})
	}
}

func (q *squad) weight() fitindex.Size {
	return fitindex.SizeOf(q.shape().Requests.Times(int64(len(q.places))))
}

// shapes yields the shape of each place.
func (p *party) shapes(yield func(*placement.Shape) bool) {
	for _, q := range p.squads {
		for i := range q.places {
			if !yield(q.places[i].shape) {
				return
			}
		}
	}
}

func (s *Scheduler) dropSquads(n *gang) {
	if n.party == nil {
		return
	}
	if n.party.census != nil {
		s.cluster.ReleaseCensus(n.party.census)
	}
	for shape := range n.party.shapes {
		s.gangs.byShape.Remove(shape, n)
		s.cluster.Release(shape)
	}
}

// partiesOf returns the gangs whose parties have a shape, oldest first.
func (gs *gangs) partiesOf(shape *placement.Shape) []*gang {
	return slices.SortedFunc(maps.Keys(gs.byShape[shape]), func(a, b *gang) int { return oldestFirst(&a.ask, &b.ask) })
}

// describe returns what a member's attempt says of its party.
func (n *gang) describe(t *tracked) *state.GangAsk {
	if !t.leads() {
		return &state.GangAsk{Lead: n.ask.uid}
	}
	return &state.GangAsk{Lead: n.ask.uid, Requests: n.ask.Pod.Requests, Priority: n.ask.Pod.Priority}
}
