// Package scheduling is the scheduler-core's decisions: which ask runs next, and where.
//
// It is pure. Records, the results of writes and the time go in; records to publish and
// writes to make come out. See podState for the way of one pod, and attempt for the decision on it.
package scheduling

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/fairqueue"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/preemption"
)

// workPerStep bounds a step, so that binds start and news is read while many asks are being tried.
// It counts the nodes that were looked at, and attemptWork for each attempt.
const workPerStep, attemptWork = 25_000, 25

// Reads lists the kinds of record that a Scheduler needs.
var Reads = slices.Compact(slices.Sorted(slices.Values(slices.Concat([]state.Kind{
	state.KindPod, state.KindDisruptionBudget, state.KindPriorityClass, state.KindConfig, state.KindAttempt, state.KindGrant, state.KindJournalPage,
	state.KindGang, state.KindCompletion, state.KindAllocation, state.KindCharge, state.KindSpending, state.KindRecentUse,
}, state.PodGroupKinds, placement.Reads, pools.Reads))))

// Effects is what a step wants done. Records must be published in order.
type Effects struct {
	Records []state.Record
	// Journaled is true if Records has new binds or allocations. Then no Bind or ClaimBind, of this step or a later one, may be sent until they are stored.
	Journaled     bool
	Announcements []state.Announcement
	Binds         []Bind
	VolumeBinds   []VolumeBind
	ClaimBinds    []ClaimBind
	ClaimReleases []ClaimRelease
	Evictions     []Eviction
	Notices       []Notice
	// Next is when to step again though nothing arrives, or the zero time.
	Next time.Time
}

// Notice is a Kubernetes Event, and whose share of the budget for them it uses.
type Notice struct {
	state.Notice
	Tenant fairqueue.Tenant
}

// Scheduler is the core's whole state. Its methods move pods from one podState to the next, and
// its parts keep what each state needs.
type Scheduler struct {
	policy  quota.Policy
	budgets budgetView
	cluster *placement.Cluster
	devices *devices.Registry
	pools   poolView
	pods    podSet
	gangs   gangs

	// The asks that have no node.
	byUnseenNamespace multimap.Lists[string, *tracked]
	waiting           *waitlist
	joining           joiningNodes
	lines             *lines
	// holds says when each ask's quota stops being held.
	holds alarms.Set[*tracked]
	// claimMade is when an ask last had all its claims.
	claimMade time.Time

	// The pods that have one.
	onNodes     *preemption.Index
	reserved    reservedRoom
	departures  quota.Departures[*tracked]
	protections *preemption.Protections
	nominees    nominees
	volumes     volumeWaits
	// toReview lists the assumed pods whose wait for victims or volumes may be over.
	toReview []*tracked
	// retries says when to look again at each pod that is assumed, or whose write was refused.
	retries alarms.Set[*tracked]
	// crowded is when to look for placeholders that have lost their quota to real pods, or zero.
	crowded time.Time

	// What goes out.
	binds          bindQueue
	releaseRetries alarms.Set[*ClaimRelease]
	journal        journal
	charges        charges
	evictions      evictionQueue
	attempts       attempts
	events         announcer
	notices        []Notice

	now time.Time
	// leading is set by the first Step that could count.
	leading bool
	// work is what this step has spent on attempts.
	work int

	restored map[string]restoredMisses
}

// New returns a scheduler that has seen nothing.
func New() *Scheduler {
	c := placement.New()
	s := &Scheduler{
		cluster: c, devices: c.Devices(), pods: podSet{}, gangs: newGangs(), byUnseenNamespace: multimap.Lists[string, *tracked]{},
		pools: newPoolView(c), joining: joiningNodes{byName: map[string]*joiningNode{}},
		lines:   newLines(fitindex.Size{}),
		onNodes: preemption.NewIndex(c), reserved: reservedRoom{}, protections: preemption.NewProtections(),
		nominees:  nominees{movable: fitindex.New(oldestFirst), byShape: multimap.Sets[*placement.Shape, *tracked]{}},
		volumes:   volumeWaits{cluster: c, byAssumption: map[*placement.Assumption]*tracked{}},
		binds:     newBindQueue(),
		journal:   journal{inherited: map[string]*state.JournalPage{}},
		evictions: evictionQueue{waiting: fairqueue.New(func(_, _ *tracked) int { return 0 })},
		attempts:  attempts{progressDue: true},
	}
	s.devices.IgnorePlugins(s.realPods)
	return s
}

// Apply takes in a record. An error means that the record changed nothing.
func (s *Scheduler) Apply(record state.Record) error {
	s.attempts.noteRecord(record)
	s.pools.apply(record)
	switch record.Kind {
	case state.KindPod:
		s.setPod(record.Key, state.ValueOf[cluster.Pod](record))
	case state.KindNode:
		s.setNode(record.Key, state.ValueOf[cluster.Node](record))
	case state.KindNamespace:
		s.cluster.Apply(record)
		s.setNamespace(record.Key, state.ValueOf[cluster.Namespace](record))
	case state.KindDisruptionBudget:
		s.protections.Budgets.Set(record.Key, state.ValueOf[cluster.DisruptionBudget](record))
	case state.KindPriorityClass:
		s.protections.SetPriorityClass(record.Key, state.ValueOf[cluster.PriorityClass](record))
	case state.KindConfig:
		return s.setConfig(state.ValueOf[state.Config](record))
	case state.KindSpending:
		s.budgets.spending, s.budgets.stale = state.ValueOf[cluster.Spending](record), true
	case state.KindRecentUse:
		if reordered := s.policy.SetRecentUse(record.Key, state.ValueOf[state.RecentUse](record)); reordered {
			s.waiting.ReweighAll()
		}
	case state.KindCharge:
		if charge := state.ValueOf[state.Charge](record); charge != nil {
			s.pods.track(record.Key).charge = charge
		}
	case state.KindAttempt:
		if attempt := state.ValueOf[state.Attempt](record); attempt != nil {
			s.attempts.adopt(s.pods.track(record.Key), attempt)
		}
	case state.KindJournalPage:
		state.Mirror(s.journal.inherited, record)
	case state.KindGrant:
		s.setGrant(record.Key, state.ValueOf[state.Grant](record))
	case state.KindGang:
		if gang := state.ValueOf[state.Gang](record); gang != nil {
			s.gangs.adopt(gang)
		}
	case state.KindCompletion:
		s.gangs.setCompletion(record.Key, state.ValueOf[cluster.Completion](record), s.leading)
	case state.KindKubernetesPodGroup, state.KindCoschedulingPodGroup, state.KindVolcanoPodGroup, state.KindKAIPodGroup:
		s.gangs.setPodGroup(record)
	default:
		s.cluster.Apply(record)
	}
	return nil
}

func (s *Scheduler) setConfig(published *state.Config) error {
	before := s.policy.Config
	err := s.policy.SetConfig(published)
	if s.policy.Config != before {
		s.devices.Configure(s.policy.Config)
		s.budgets.stale = true
	}
	return err
}

// advance counts up to now. It returns the asks if that took a recount.
func (s *Scheduler) advance(now time.Time) (recounted []*tracked) {
	s.now = now
	s.events.announceEnded(now)
	s.followBudgets()
	s.followDevices()
	s.retryEvictions()
	for _, t := range s.departures.Advance(now) {
		if t.Load.Phase != quota.Lost && s.departures.Phase(t, t.Node) == quota.Lost {
			s.noteLoss(t)
		}
		s.updateOnNode(t, t.Pod, t.account())
	}
	if reopened := s.policy.Reopen(); reopened {
		recounted = s.recount()
	}
	if s.counting() {
		s.work, s.waiting.Searches.Work = 0, 0
	}
	return recounted
}

// Step decides what it can and returns what must be done.
func (s *Scheduler) Step(now time.Time) Effects {
	asks := s.advance(now)
	if !s.counting() {
		return Effects{}
	}
	if !s.leading {
		asks = s.takeOver()
	}
	s.resume(asks)
	if resized := s.policy.Books.SetCapacity(s.cluster.Capacity()); resized {
		s.waiting.ReweighAll()
	}
	s.ringAlarms()
	s.attemptSome()
	s.searchSome()
	s.evictCrowded()
	effects := Effects{Evictions: s.startEvictions()}
	s.startBinds(&effects)
	// Starting writes can take a placement back, which frees room that nobody has been offered.
	// And looking at that can start a bind, so the step after this one must send it.
	queued := s.binds.count
	busy := s.next() != nil
	charges := s.charges.flush(s.pods)
	s.attempts.progressDue = s.attempts.progressDue || len(charges) > 0
	s.publishStale(busy)
	effects.Next = now
	if !busy && s.binds.count == queued {
		effects.Next = s.nextAlarm()
	}
	pages, journaled := s.journal.flush()
	allocations := s.devices.TakeRecords()
	effects.Journaled = journaled || len(effects.ClaimBinds) > 0
	effects.Records, s.attempts.records = slices.Concat(charges, allocations, pages, s.attempts.records), nil
	effects.Announcements, s.events.announcements = s.events.announcements, nil
	effects.Notices, s.notices = s.notices, nil
	return effects
}

func (s *Scheduler) ringAlarms() {
	for t := range s.retries.Due(s.now) {
		s.retry(t)
	}
	for t := range s.holds.Due(s.now) {
		s.regroup(t)
	}
	for n := range s.gangs.alarms.Due(s.now) {
		s.gangs.touch(n)
	}
	for release := range s.releaseRetries.Due(s.now) {
		s.binds.pushRelease(release)
	}
	s.binds.forgetSlow(s.now)
	s.followPools()
	for g := range s.waiting.Delays.Due(s.now) {
		s.waiting.Wake(g)
	}
}

func (s *Scheduler) nextAlarm() time.Time {
	return alarms.Earliest(s.retries.Next(), s.evictions.retries.Next(), s.holds.Next(), s.pools.due, s.crowded, s.departures.Next(), s.gangs.alarms.Next(),
		s.devices.Next(), s.releaseRetries.Next(), s.budgets.due,
		s.waiting.Delays.Next(), s.waiting.misses.expiries.Next(), s.waiting.Searches.Next(s.now), s.lines.next(s.now))
}

// counting reports whether the books and the waitlist match the limits in force.
// While they do not, pods are only noted, and recount catches up.
func (s *Scheduler) counting() bool { return s.policy.Books != nil }

func (s *Scheduler) attemptSome() {
	for ; s.work < workPerStep; s.work += attemptWork {
		g := s.next()
		if g == nil {
			return
		}
		s.attempt(g)
	}
}

func (s *Scheduler) review(pods ...*tracked) { s.toReview = append(s.toReview, pods...) }

// next passes on what has changed to those who wait for it, and returns the group to try, or nil.
func (s *Scheduler) next() *askGroup {
	for changed := true; changed; {
		recounted := s.recountStale()
		for _, assumption := range s.devices.TakeChangedAssumptions() {
			s.review(s.pods[assumption.Pod])
		}
		for _, assumption := range s.cluster.TakeChangedAssumptions() {
			if t := s.volumes.byAssumption[assumption]; t != nil {
				s.review(t)
			}
		}
		for _, shape := range s.cluster.TakeWoken() {
			for _, g := range s.waiting.byShape[shape] {
				s.waiting.Wake(g.Group)
			}
			for _, n := range s.gangs.partiesOf(shape) {
				s.waiting.Wake(n.ask.group.Group)
			}
			s.review(slices.SortedFunc(maps.Keys(s.nominees.byShape[shape]), oldestFirst)...)
		}
		for _, shape := range s.cluster.TakeSplit() {
			s.split(shape)
		}
		s.unseatCrowded()
		// This comes before the room that a lost member has left is offered to anyone.
		reviewed := s.reviewGangs()
		review, opened := s.toReview, s.cluster.TakeOpened()
		s.toReview = nil
		for _, t := range review {
			s.gangs.touch(t.standsFor)
			s.reviewNominee(t)
			s.reviewVolumes(t)
			s.reviewClaims(t)
		}
		for _, node := range opened {
			s.roomFreed(node)
		}
		changed = recounted || reviewed || len(review)+len(opened)+len(s.nominees.debts.changed) > 0
		s.reviewDebts()
		// This comes before the wakeups, so that what has just freed up can still be reserved.
		changed = changed || s.reviewFronts() || s.reviewLines()
	}
	s.waiting.wakeShieldedFrom()
	return askGroupOf(s.waiting.Next())
}
