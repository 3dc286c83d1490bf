// Package signaling is the autoscale-signaler's decisions: what each pending pod tells the
// autoscaler, and in which order the pods are told.
//
// It is pure. Records, the results of writes and the time go in; patches, records and events come out.
package signaling

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fairqueue"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Reads lists the kinds of record that a Signaler needs. Its own signals must come before the pods.
var Reads = []state.Kind{state.KindPod, state.KindConfig, state.KindAttempt, state.KindCharge, state.KindGrant, state.KindSignal}

// Effects is what a step wants done. Announcements must be published before Records, which
// note that they were.
type Effects struct {
	Patches       []Patch
	Announcements []state.Announcement
	Records       []state.Record
	Notices       []Notice
	Waits         []Wait
	// Ended lists the asks that were bound or deleted.
	Ended    []Ending
	Chapters []state.Chapter
	// Next is when to step again though nothing arrives, or the zero time.
	Next time.Time
}

// Notice is a Kubernetes Event, and whose share of the budget for them it uses.
type Notice struct {
	state.Notice
	Tenant fairqueue.Tenant
}

// Wait is a spell of one reason that is over.
type Wait struct {
	state.Signal
	Until time.Time
}

// Ending is the last of an ask. Node is empty if it was never bound.
type Ending struct {
	Ask     schemas.Ask
	Created time.Time
	At      time.Time
	Node    string
	Marks   int
	Pools   []string
}

// Signaler is the service's whole state. It keeps nothing about a pod that is bound but its charge, which may come before the pod.
type Signaler struct {
	config  string
	asks    map[string]*ask
	charges map[string]*state.Charge
	cards   cards
	// restored is emptied by the first Step.
	restored            map[string]*state.Signal
	changed             []*ask
	turns               turns
	retries, briefWaits alarms.Set[*ask]
	now                 time.Time
	effects             Effects
}

// ask is what the signaler knows under one pod UID.
type ask struct {
	uid  string
	pod  *cluster.Pod
	gone bool
	// ended is set once the end was announced. The entry stays until its other records have gone.
	ended   bool
	attempt *state.Attempt
	grant   *state.Grant
	// signal is the standing record on STATE.
	signal *state.Signal
	// past is what the store of asks had, until there is a signal again.
	past       *state.Signal
	gatedSince time.Time
	// inheritedMarks is the count that a pod copied from another was created with.
	inheritedMarks int
	// markSent and markLanded number the last mark that this term tried to write, and that it knows it wrote.
	markSent, markLanded int
	// share is set while the ask would share a card with others.
	share *share
	// markDue is when a mark that has passed to it is written.
	markDue time.Time

	changed bool
	// turn is that of the patch that waits or, while writing, is in flight.
	turn     *turn
	writing  bool
	failures int
	// takenBy is from the grant that the last reset was written for.
	takenBy schemas.Pod
}

// New returns a signaler that has seen nothing.
func New() *Signaler {
	return &Signaler{
		asks: map[string]*ask{}, charges: map[string]*state.Charge{}, restored: map[string]*state.Signal{},
		cards: cards{groups: map[cardKey]*cardGroup{}}, turns: newTurns(),
	}
}

// Apply takes in a record.
func (s *Signaler) Apply(record state.Record) {
	switch record.Kind {
	case state.KindPod:
		s.setPod(record.Key, state.ValueOf[cluster.Pod](record))
	case state.KindConfig:
		if config := state.ValueOf[state.Config](record); config != nil {
			s.setConfig(config.Version)
		}
	case state.KindAttempt:
		s.touch(record.Key).attempt = state.ValueOf[state.Attempt](record)
	case state.KindCharge:
		if state.Mirror(s.charges, record); s.asks[record.Key] != nil {
			s.touch(record.Key)
		}
	case state.KindGrant:
		s.touch(record.Key).grant = state.ValueOf[state.Grant](record)
	case state.KindSignal:
		s.touch(record.Key).signal = state.ValueOf[state.Signal](record)
	}
}

// setConfig voids the grants that rest on another version. The accountant replaces each, unless
// the configuration went back to one that it never saw leave, so every ask is looked at again.
func (s *Signaler) setConfig(version string) {
	if version == s.config {
		return
	}
	s.config = version
	for _, uid := range slices.Sorted(maps.Keys(s.asks)) {
		s.touch(uid)
	}
}

func (s *Signaler) setPod(uid string, pod *cluster.Pod) {
	if pod != nil && pod.Node != "" {
		s.recallBound(pod)
	}
	if a := s.asks[uid]; (a == nil || a.ended) && (pod == nil || !pod.Managed || pod.Node != "") {
		return
	}
	a := s.touch(uid)
	switch {
	case pod == nil:
		a.gone = true
	case a.pod == nil:
		a.pod = pod
		if pod.Node == "" && pod.Condition.Reason == "" {
			a.inheritedMarks = pod.Marks
		}
	case pod.Node != "" || a.pod.Node == "" && !olderVersion(pod.Version, a.pod.Version):
		// A patch's reply is ahead of the stream, which may still deliver what came before it.
		if pod.Version != a.pod.Version {
			s.retries.Clear(a)
		} else if since := a.pod.Condition.Since; pod.Condition.Since.Equal(since.Truncate(time.Second)) {
			// The API server keeps whole seconds, which would misstate the length of a wait.
			exact := *pod
			exact.Condition.Since, pod = since, &exact
		}
		a.pod = pod
	}
}

func (s *Signaler) warn(pod schemas.Pod, reason, message string) {
	s.effects.Notices = append(s.effects.Notices, Notice{state.Notice{Pod: pod, Warning: true, Reason: reason, Message: message}, s.TenantOf(pod)})
}

func olderVersion(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

func (s *Signaler) touch(uid string) *ask {
	a := s.asks[uid]
	if a == nil {
		a = &ask{uid: uid}
		s.asks[uid] = a
	}
	if !a.changed {
		a.changed = true
		s.changed = append(s.changed, a)
	}
	return a
}

// Step compares what changed with what should be, and returns what must be done.
func (s *Signaler) Step(now time.Time) Effects {
	s.now = now
	s.recall()
	for a := range s.retries.Due(now) {
		s.touch(a.uid)
	}
	for a := range s.briefWaits.Due(now) {
		s.touch(a.uid)
	}
	s.shareCards()
	for _, a := range s.changed {
		a.changed = false
		s.review(a)
	}
	s.changed = nil
	s.startPatches()

	effects := s.effects
	s.effects = Effects{}
	effects.Next = alarms.Earliest(s.retries.Next(), s.briefWaits.Next())
	return effects
}

func (s *Signaler) review(a *ask) {
	if a.writing {
		return // its result brings the ask back here
	}
	if a.pod != nil && a.pod.Node == "" && !a.gone {
		a.noteGates()
		s.announceCondition(a)
		s.schedulePatch(a)
		return
	}
	s.announceEnd(a)
	s.turns.remove(a.turn)
	a.turn = nil
	s.retries.Clear(a)
	s.briefWaits.Clear(a)
	a.pod, a.past, a.gone, a.ended = nil, nil, false, a.ended || a.pod != nil
	if a.attempt == nil && a.grant == nil {
		delete(s.asks, a.uid)
	}
}
