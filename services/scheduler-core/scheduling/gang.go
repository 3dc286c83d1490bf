package scheduling

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/muster"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/preemption"
)

// gang is the pods that name one gang. Whatever happens to one of them only makes the gang stale, and
// reviewGang then works out afresh what it needs.
//
//	incomplete ---> a party waits as one ask ---> a launch holds the binds ---> running <---> broken ---> stopped
//	                     ^                                |                        |             |
//	                     +--------------------------------+     vacancies keep what absent and lost members need
type gang struct {
	id      cluster.GangID
	members []*tracked
	stale   bool
	// record is the standing one on STATE.
	record *state.Gang

	declarations muster.Declarations
	spec         cluster.GangSpec
	// call and asVictim are as of the last review.
	call     muster.Call
	asVictim preemption.Gang
	account  cluster.Account
	promoted time.Time
	// excuse is what the pending members are told that are neither in the party nor ordinary asks.
	excuse verdict
	// started is true while a member has a node that cannot be taken from it without a write. Domain is that node's.
	started bool
	domain  string

	// ask stands for the party in the waitlist. It outlasts the party, and keeps its place in line.
	ask    tracked
	party  *party
	launch *launch

	run       run
	deleted   deletedMembers
	vacancies vacancies
	purchase  purchase
	// absentModels has the model that the absent members of each size are aimed at.
	absentModels map[string]devices.Model
}

// gangs is every gang that has a member or a record.
type gangs struct {
	byID        map[cluster.GangID]*gang
	podGroups   map[cluster.GangID]*cluster.PodGroup
	completions completions
	// podGroupIDs finds a deleted PodGroup by its record.
	podGroupIDs map[podGroupKey]cluster.GangID
	stale       []*gang
	alarms      alarms.Set[*gang]
	byShape     multimap.Sets[*placement.Shape, *gang]
	// owing is those whose launch waits for quota that leaving pods still use.
	owing []*gang

	// claimants is the gangs that count on nodes from pools with limits, and crowdedOut those that wait for such a claim to end.
	claimants, crowdedOut []*gang
	// debtors has, for a queue, the gang that started without room for its absent members while no pool is known to have it.
	debtors map[string]*gang
}

type podGroupKey struct {
	kind state.Kind
	key  string
}

func newGangs() gangs {
	return gangs{
		byID: map[cluster.GangID]*gang{}, podGroups: map[cluster.GangID]*cluster.PodGroup{}, podGroupIDs: map[podGroupKey]cluster.GangID{},
		completions: completions{byPod: map[string]*cluster.Completion{}, byGang: multimap.Sets[cluster.GangID, *cluster.Completion]{}},
		byShape:     multimap.Sets[*placement.Shape, *gang]{}, debtors: map[string]*gang{},
	}
}

func (gs *gangs) track(id cluster.GangID) *gang {
	n := gs.byID[id]
	if n == nil {
		n = &gang{id: id}
		n.ask.standsFor, gs.byID[id] = n, n
	}
	return n
}

// touch does nothing for a gang that is nil.
func (gs *gangs) touch(n *gang) {
	if n != nil && !n.stale {
		n.stale, gs.stale = true, append(gs.stale, n)
	}
}

func (gs *gangs) setPodGroup(record state.Record) {
	key := podGroupKey{record.Kind, record.Key}
	id := gs.podGroupIDs[key]
	delete(gs.podGroupIDs, key)
	delete(gs.podGroups, id)
	if group := state.ValueOf[cluster.PodGroup](record); group != nil {
		id = group.GangID
		gs.podGroupIDs[key], gs.podGroups[id] = id, group
	}
	gs.touch(gs.byID[id])
}

// adopt takes over a predecessor's record.
func (gs *gangs) adopt(record *state.Gang) {
	n := gs.track(record.GangID)
	n.record, n.run, n.purchase.shortfalls, n.purchase.asksAt = record, runOf(record), record.Shortfalls, record.AsksAt
	n.vacancies.lost, n.deleted = slices.Clone(record.Lost), deletedMembers{byRole: record.Deleted}
	gs.touch(n)
}

// setMember is called before a pod takes its new value, which may be nil.
func (s *Scheduler) setMember(t *tracked, pod *cluster.Pod) {
	member := pod != nil && pod.Member != nil
	if n := t.gang; n != nil {
		if member && sameMember(t.Pod, pod) {
			return
		}
		if pod == nil {
			s.noteLoss(t)
		}
		n.declarations.Remove(t.Pod)
		n.members, t.gang, t.ordinary, t.inParty = multimap.Without(n.members, t), nil, false, false
		s.gangs.touch(n)
	}
	if member {
		t.gang = s.gangs.track(pod.GangID())
		t.gang.declarations.Add(pod)
		t.gang.members = append(t.gang.members, t)
		s.gangs.touch(t.gang)
	}
}

func sameMember(a, b *cluster.Pod) bool {
	return a.GangID() == b.GangID() && a.Member.Role == b.Member.Role && reflect.DeepEqual(a.Member.Spec, b.Member.Spec)
}

// gangTimeout is how long the gang may stay broken.
func (s *Scheduler) gangTimeout(n *gang) time.Duration {
	settings := &s.policy.Config.Settings
	return cmp.Or(time.Duration(n.spec.TimeoutSeconds)*time.Second, settings.Gangs.Timeout, settings.Signal.GrantTimeout)
}

// vacancyTimeout is how long the gang keeps vacancies for the members that it declares.
func (s *Scheduler) vacancyTimeout(n *gang) time.Duration {
	return cmp.Or(time.Duration(n.spec.VacancySeconds)*time.Second, s.gangTimeout(n))
}

// placeable is the pod as the placement engine should see it. A started gang's domain binds every later member, and so does the model that a pod is aimed at.
func (s *Scheduler) placeable(t *tracked) *cluster.Pod {
	return t.gang.confine(s.devices.Confine(t.Pod, t.model))
}

// confine leaves the pod as it is if the gang is nil.
func (n *gang) confine(pod *cluster.Pod) *cluster.Pod {
	if n == nil || n.domain == "" {
		return pod
	}
	confined := *pod
	confined.Constraints = pod.Constraints.Within(n.spec.Topology, n.domain)
	return &confined
}

// reviewGangs reports whether any was stale. A standby only lets go of those that have ended.
func (s *Scheduler) reviewGangs() bool {
	gs := &s.gangs
	if !s.leading {
		gs.stale = slices.DeleteFunc(gs.stale, func(n *gang) bool {
			if len(n.members) == 0 && n.record == nil {
				delete(gs.byID, n.id)
			}
			return gs.byID[n.id] != n
		})
		return false
	}
	stale := gs.stale
	gs.stale = nil
	for _, n := range stale {
		if n.stale {
			s.reviewGang(n)
		}
	}
	return len(stale) > 0
}
