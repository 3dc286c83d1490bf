// Package scheduling is the scheduler-core's decisions: which ask runs next, and where.
//
// It is pure. Records, the results of writes and the time go in; records to publish and
// writes to make come out.
package scheduling

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// attemptsPerStep bounds a step, so that binds start and news is read during a long backlog.
const attemptsPerStep = 2048

// Reads lists the kinds of record that a Scheduler needs.
var Reads = slices.Compact(slices.Sorted(slices.Values(slices.Concat([]state.Kind{
	state.KindPod, state.KindBudget, state.KindPriorityClass, state.KindConfig, state.KindAttempt, state.KindGrant,
}, placement.Reads, pools.Reads))))

// Effects is what a step wants done. Records must be published in order.
type Effects struct {
	Records       []state.Record
	Announcements []state.Announcement
	Binds         []Bind
	VolumeBinds   []VolumeBind
	Evictions     []Eviction
	// Next is when to step again though nothing arrives, or the zero time.
	Next time.Time
}

// Scheduler is the core's whole state.
type Scheduler struct {
	policy  quota.Policy
	cluster *placement.Cluster
	pods    map[string]*tracked
	// unhoused holds the asks whose namespace, and so whose quota, has not been seen yet.
	unhoused map[string][]*tracked

	seats       seating
	protections protections
	// crowded is when to look for placeholders that have lost their quota to real pods, or zero.
	crowded time.Time

	catalog       *pools.Catalog
	poolsRevision uint64
	poolsDue      time.Time
	changedNodes  []string
	joiners       []*joiner
	// daemons holds, for each young node, a stand-in for the DaemonSet pods that have not reached it.
	daemons map[string]*cluster.Pod

	waiting  *waitingRoom
	nominees []*tracked
	reserved map[*placement.Reservation]*tracked
	// toReview holds the seated asks whose wait for victims or volumes may be over.
	toReview       []*tracked
	evictions      evictionQueue
	binds          bindQueue
	retries, holds alarms.Set[*tracked]
	unanswered     []*tracked
	ended          []schemas.AskEnded

	// position is the last record applied; it is published once everything up to it is decided.
	position    uint64
	progressDue bool
	now         time.Time
	effects     Effects
}

// New returns a scheduler that has seen nothing.
func New() *Scheduler {
	return &Scheduler{
		cluster: placement.New(), pods: map[string]*tracked{}, unhoused: map[string][]*tracked{}, progressDue: true,
		seats:       seating{byNode: map[string]*row{}, byQueue: map[*quota.Queue][]*tracked{}},
		protections: protections{sparedClasses: map[string]bool{}},
		catalog:     pools.New(), daemons: map[string]*cluster.Pod{},
		reserved: map[*placement.Reservation]*tracked{},
	}
}

// Apply takes in a record. An error means that the record changed nothing.
func (s *Scheduler) Apply(record state.Record) error {
	s.position = max(s.position, record.Sequence)
	s.progressDue = s.progressDue || record.Kind.Publisher() == state.Watcher && record.Kind != state.KindWatcherHeartbeat
	s.catalog.Apply(record)
	switch record.Kind {
	case state.KindPod:
		s.setPod(record.Key, state.ValueOf[cluster.Pod](record))
	case state.KindNode:
		s.cluster.Apply(record)
		s.changedNodes = append(s.changedNodes, record.Key)
	case state.KindNamespace:
		s.cluster.Apply(record)
		s.setNamespace(record.Key, state.ValueOf[cluster.Namespace](record))
	case state.KindBudget:
		s.protections.budgets.Set(record.Key, state.ValueOf[cluster.Budget](record))
	case state.KindPriorityClass:
		s.protections.setPriorityClass(record.Key, state.ValueOf[cluster.PriorityClass](record))
	case state.KindConfig:
		return s.policy.SetConfig(state.ValueOf[state.Config](record))
	case state.KindAttempt:
		s.adoptAttempt(record.Key, state.ValueOf[state.Attempt](record))
	case state.KindGrant:
		s.setGrant(record.Key, state.ValueOf[state.Grant](record))
	default:
		s.cluster.Apply(record)
	}
	return nil
}

// Step decides what it can and returns what must be done.
func (s *Scheduler) Step(now time.Time) Effects {
	s.now = now
	s.announceEnded()
	if s.policy.Reopen() {
		s.recount()
	}
	if !s.counting() {
		return Effects{}
	}
	if s.policy.Ledger.SetCapacity(s.cluster.Capacity()) {
		s.waiting.ready.root.reweighAll()
	}
	for t := range s.retries.Due(now) {
		s.retry(t)
	}
	for t := range s.holds.Due(now) {
		s.regroup(t)
	}
	s.followPools()
	for c := range s.waiting.reminders.Due(now) {
		s.waiting.wake(c)
	}
	s.attemptSome()
	s.evictCrowded()
	s.startEvictions()
	s.startBinds()
	// Starting writes can take a placement back, which frees room that nobody has been offered.
	// And looking at that can start a bind, so the step after this one must send it.
	queued := s.binds.count
	settled := s.next() == nil && s.binds.count == queued
	if settled {
		s.answer()
	}

	effects := s.effects
	s.effects = Effects{}
	if effects.Next = alarms.Earliest(s.retries.Next(), s.evictions.retries.Next(), s.waiting.reminders.Next(), s.holds.Next(), s.poolsDue, s.crowded); !settled {
		effects.Next = now
	}
	return effects
}

// counting reports whether the ledger and the waiting room match the limits in force.
// While they do not, pods are only noted, and recount catches up.
func (s *Scheduler) counting() bool { return s.policy.Ledger != nil }

func (s *Scheduler) attemptSome() {
	for range attemptsPerStep {
		c := s.next()
		if c == nil {
			return
		}
		s.attempt(c)
	}
}

// next passes on what has changed to those who wait for it, and returns the cohort to try, or nil.
func (s *Scheduler) next() *cohort {
	for changed := true; changed; {
		for _, reservation := range s.cluster.TakeChangedReservations() {
			if t := s.reserved[reservation]; t != nil {
				s.toReview = append(s.toReview, t)
			}
		}
		review, opened := s.toReview, s.cluster.TakeOpened()
		s.toReview, changed = nil, len(review)+len(opened) > 0
		for _, t := range review {
			s.reviewNominee(t)
			s.reviewVolumes(t)
		}
		for _, node := range opened {
			s.offerToNominees(node)
			s.waiting.roomFreed(node)
		}
	}
	for _, shape := range s.cluster.TakeWoken() {
		s.waiting.wakeShape(shape)
	}
	return s.waiting.next()
}
