// Package scheduling is the scheduler-core's decisions: which ask runs next, and where.
//
// It is pure. Records, the results of writes and the time go in; records to publish and
// writes to make come out.
package scheduling

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// attemptsPerStep bounds a step, so that binds start and news is read during a long backlog.
const attemptsPerStep = 2048

// Reads lists the kinds of record that a Scheduler needs.
var Reads = []state.Kind{
	state.KindPod, state.KindNode, state.KindNamespace, state.KindConfig, state.KindAttempt, state.KindGrant,
}

// Effects is what a step wants done. Records must be published in order.
type Effects struct {
	Records       []state.Record
	Announcements []state.Announcement
	Binds         []Bind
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

	waiting    *waitingRoom
	binds      bindQueue
	retries    alarms.Set[*tracked]
	unanswered []*tracked

	// position is the last record applied; it is published once everything up to it is decided.
	position    uint64
	progressDue bool
	now         time.Time
	effects     Effects
}

// New returns a scheduler that has seen nothing.
func New() *Scheduler {
	return &Scheduler{cluster: placement.New(), pods: map[string]*tracked{}, unhoused: map[string][]*tracked{}, progressDue: true}
}

// Apply takes in a record. An error means that the record changed nothing.
func (s *Scheduler) Apply(record state.Record) error {
	s.position = max(s.position, record.Sequence)
	s.progressDue = s.progressDue || record.Kind.Publisher() == state.Watcher && record.Kind != state.KindMarker
	switch record.Kind {
	case state.KindPod:
		s.setPod(record.Key, state.ValueOf[cluster.Pod](record))
	case state.KindNode:
		s.cluster.SetNode(record.Key, state.ValueOf[cluster.Node](record))
	case state.KindNamespace:
		s.setNamespace(record.Key, state.ValueOf[cluster.Namespace](record))
	case state.KindConfig:
		return s.policy.SetConfig(state.ValueOf[state.Config](record))
	case state.KindAttempt:
		s.adoptAttempt(record.Key, state.ValueOf[state.Attempt](record))
	case state.KindGrant:
		s.setGrant(record.Key, state.ValueOf[state.Grant](record))
	}
	return nil
}

// Step decides what it can and returns what must be done.
func (s *Scheduler) Step(now time.Time) Effects {
	s.now = now
	if s.policy.Reopen() {
		s.recount()
	}
	if !s.counting() {
		return Effects{}
	}
	for pod := range s.retries.Due(now) {
		s.retry(pod)
	}
	s.startBinds()
	settled := s.attemptSome()
	s.startBinds()
	// Starting binds can take a placement back, which frees room that nobody has been offered.
	if settled = settled && s.waiting.next() == nil; settled {
		s.answer()
	}

	effects := s.effects
	s.effects = Effects{}
	if effects.Next = s.retries.Next(); !settled {
		effects.Next = now
	}
	return effects
}

// counting reports whether the ledger and the waiting room match the limits in force.
// While they do not, pods are only noted, and recount catches up.
func (s *Scheduler) counting() bool { return s.policy.Ledger != nil }

// attemptSome tries ready asks in order, and reports whether it ran out of them.
func (s *Scheduler) attemptSome() bool {
	for range attemptsPerStep {
		cohort := s.waiting.next()
		if cohort == nil {
			return true
		}
		s.attempt(cohort)
	}
	return false
}

// attempt places the cohort's oldest ask, or parks the whole cohort on what stopped it.
func (s *Scheduler) attempt(c *cohort) {
	ask := c.asks.First()
	s.waiting.passOn(c)
	if obstacle := s.cluster.Obstacle(c.shape); obstacle != "" {
		s.waiting.setAside(c)
		s.conclude(c, verdict{state.Blocked, obstacle})
		return
	}
	if meter := c.book.Short(ask.pod); meter != nil {
		s.waiting.parkForQuota(c, meter)
	} else if node := s.cluster.Find(c.shape); node == nil {
		s.waiting.parkForRoom(c)
	} else {
		s.assume(ask, node)
		return
	}
	if c.verdict.outcome != state.Waiting {
		s.conclude(c, verdict{state.Waiting, c.shape.Need()})
	}
}
