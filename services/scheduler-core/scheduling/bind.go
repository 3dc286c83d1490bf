package scheduling

import (
	"cmp"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	bindsInFlight = 192
	firstRetry    = 200 * time.Millisecond
	lastRetry     = 30 * time.Second
	// doubtLasts is how long the watcher has to show a bind whose reply was lost, before a
	// refusal of its retry is believed.
	doubtLasts = time.Minute
)

// Bind is a write that binds a pod and stamps its account.
type Bind struct {
	Pod     schemas.Pod
	Node    string
	Account cluster.Account
	// DoNotDisrupt also keeps the pod from Karpenter, and NotSafeToEvict from Cluster Autoscaler.
	DoNotDisrupt, NotSafeToEvict bool
}

// stage is how far a binding has come.
type stage int

const (
	awaitingSlot stage = iota
	awaitingVictims
	writingVolumes
	awaitingVolumes
	// sent lasts until the watcher shows the pod bound.
	sent
)

// binding is an assumed pod's way to being bound.
type binding struct {
	stage stage
	// awaited holds the pods that must leave first, and slot is the index among the nominees.
	awaited []*tracked
	slot    int
	volumes *provisioning
	// holder means that its quota was being held, so that other holds do not stop it.
	holder bool

	account   cluster.Account
	shape     *placement.Shape
	node      *placement.Node
	queued    *fitindex.Entry[*tracked]
	order     uint64
	confirmed bool
	// doubted is when a reply was last lost. A doubted bind is never moved to another node.
	doubted time.Time
}

// bindQueue holds the binds that wait for one of the slots, most important first.
type bindQueue struct {
	waiting  *fitindex.Index[*tracked]
	count    uint64
	inFlight int
	undo     []VolumeBind
}

func (q *bindQueue) push(t *tracked) {
	if q.waiting == nil {
		q.waiting = fitindex.New(func(a, b *tracked) int {
			return cmp.Or(cmp.Compare(b.pod.Priority, a.pod.Priority), cmp.Compare(a.binding.order, b.binding.order))
		})
	}
	q.count++
	t.binding.stage, t.binding.order = awaitingSlot, q.count
	t.binding.queued = q.waiting.Insert(t, fitindex.Size{})
}

// revocable reports whether the pod's seat can be taken back without a write.
func (t *tracked) revocable() bool {
	return t.binding != nil && t.binding.stage != sent && t.binding.doubted.IsZero()
}

// hold counts a placement at once, so that neither room nor quota is spent twice.
func (s *Scheduler) hold(t *tracked, node *placement.Node) {
	t.binding = &binding{account: t.cohort.book.Account, shape: s.cluster.Retain(t.cohort.shape), node: node, holder: t.cohort.holds}
	s.seat(t, node.Name, t.binding.account)
	s.leaveCohort(t)
}

func (s *Scheduler) assume(t *tracked, node *placement.Node) {
	s.hold(t, node)
	s.proceed(t)
}

func (s *Scheduler) startBinds() {
	q := &s.binds
	for ; q.inFlight < bindsInFlight && len(q.undo) > 0; q.undo = q.undo[1:] {
		q.inFlight++
		s.effects.VolumeBinds = append(s.effects.VolumeBinds, q.undo[0])
	}
	for q.inFlight < bindsInFlight && q.waiting != nil && q.waiting.Len() > 0 {
		t := q.waiting.First()
		b := t.binding
		b.queued.Remove()
		if b.doubted.IsZero() && (!t.pod.IsAsk() || !b.shape.Class.Admits(b.node)) {
			s.requeue(t)
			continue
		}
		q.inFlight++
		if b.volumes != nil {
			b.stage = writingVolumes
			s.effects.VolumeBinds = append(s.effects.VolumeBinds, VolumeBind{Pod: state.PodRef(t.pod), Writes: b.volumes.reservation.Writes, reservation: b.volumes.reservation})
		} else {
			b.stage = sent
			protects := s.policy.Config.Settings.ScaleDown.ProtectNotebooks
			s.effects.Binds = append(s.effects.Binds, Bind{
				Pod: state.PodRef(t.pod), Node: t.node, Account: b.account,
				DoNotDisrupt: protects && t.pod.Protectable, NotSafeToEvict: protects && t.pod.Evictable,
			})
		}
	}
}

// BindEnded takes in the result of a Bind. Each must be reported exactly once.
func (s *Scheduler) BindEnded(bind Bind, result state.Result, cause string, now time.Time) {
	s.now = now
	s.binds.inFlight--
	t := s.pods[bind.Pod.UID]
	if t == nil || t.binding == nil {
		return
	}
	if result == state.Done {
		s.confirm(t)
		return
	}
	if result == state.Unknown {
		t.binding.doubted = now
	}
	if result == state.Refused && now.Sub(t.binding.doubted) > doubtLasts {
		s.refuse(t, "The API server refused to bind this pod: "+cause)
		return
	}
	t.binding.stage = awaitingSlot
	s.retryLater(t)
}

// refuse takes an ask's seat back, and keeps it out of line for a while.
func (s *Scheduler) refuse(t *tracked, message string) {
	s.release(t)
	t.refusal = message
	s.needsAnswer(t)
	s.retryLater(t)
}

func (s *Scheduler) retryLater(t *tracked) {
	t.failures++
	s.retries.Set(t, s.now.Add(alarms.Backoff(t.failures, firstRetry, lastRetry)))
}

// retry is an ask's alarm: it repeats a write on the same node, looks at a wait, or ends a refusal.
func (s *Scheduler) retry(t *tracked) {
	switch {
	case t.binding == nil:
		s.requeue(t)
	case t.binding.stage == awaitingSlot:
		s.binds.push(t)
	default:
		s.toReview = append(s.toReview, t)
	}
}

// confirm announces a bind at the first word of it, from the API server or from the watcher.
func (s *Scheduler) confirm(t *tracked) {
	if t.binding.confirmed {
		return
	}
	t.binding.confirmed = true
	s.announcePlaced(t.pod, t.node, t.binding.account, s.now)
}

func (s *Scheduler) dropBinding(t *tracked) {
	s.retries.Clear(t)
	if t.binding != nil {
		if t.nominated() {
			s.endNomination(t)
		}
		s.abandonVolumes(t)
		t.binding.queued.Remove()
		s.cluster.Release(t.binding.shape)
		t.binding = nil
	}
}
