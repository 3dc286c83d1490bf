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
	// lostReplyTimeout is how long the watcher has to show a bind whose reply was lost, before a
	// refusal of its retry is believed.
	lostReplyTimeout = time.Minute
)

// Bind is a write that binds a pod and records whose quota it is charged to.
type Bind struct {
	Pod     schemas.Pod
	Node    string
	Account cluster.Account
	// DoNotDisrupt also keeps the pod from Karpenter, and NotSafeToEvict from Cluster Autoscaler.
	DoNotDisrupt, NotSafeToEvict bool
}

// binding is an assumed pod's way to being bound.
type binding struct {
	// awaited lists the pods that must leave first, and slot is the index among the nominees.
	awaited []*tracked
	slot    int
	volumes *provisioning
	// quotaHeld means that its quota was being held, so that other holds do not stop it.
	quotaHeld bool

	account   cluster.Account
	shape     *placement.Shape
	node      *placement.Node
	queued    *fitindex.Entry[*tracked]
	order     uint64
	confirmed bool
	// replyLost is when a reply was last lost. Such a bind is never moved to another node.
	replyLost time.Time
}

// bindQueue is the binds that wait for one of the slots, most important first.
type bindQueue struct {
	waiting  *fitindex.Index[*tracked]
	count    uint64
	inFlight int
	undo     []VolumeBind
}

func byPriorityAndArrival(a, b *tracked) int {
	return cmp.Or(cmp.Compare(b.pod.Priority, a.pod.Priority), cmp.Compare(a.binding.order, b.binding.order))
}

func (q *bindQueue) push(t *tracked) {
	q.count++
	t.state, t.binding.order = awaitingWrite, q.count
	t.binding.queued = q.waiting.Insert(t, fitindex.Size{})
}

// assume counts a placement at once, so that neither room nor quota is spent twice.
func (s *Scheduler) assume(t *tracked, node *placement.Node) {
	t.state = awaitingWrite
	t.binding = &binding{account: t.group.book.Account, shape: s.cluster.Retain(t.group.shape), node: node, quotaHeld: t.group.held}
	s.addToNode(t, node.Name, t.binding.account)
	s.leaveGroup(t)
}

// queueBind is for an assumed pod that waits for no other pod to leave.
func (s *Scheduler) queueBind(t *tracked) {
	b := t.binding
	s.volumes.reserve(t, s.now)
	if b.volumes != nil {
		s.attempts.publish(t, s.now, state.Attempt{
			Outcome: state.Provisioning, Account: b.account, Node: t.node,
			Message: "This pod has a seat on node " + t.node + " and waits for its volumes to be bound there.",
		})
	} else if t.attempt != nil || len(t.book.Meters) > 0 {
		// The accountant needs to hear of it only where a limit applies or it knew the ask as waiting.
		s.attempts.publish(t, s.now, state.Attempt{Outcome: state.Placing, Account: b.account, Node: t.node})
	}
	s.binds.push(t)
}

func (s *Scheduler) startBinds() (binds []Bind, volumeBinds []VolumeBind) {
	q := &s.binds
	for ; q.inFlight < bindsInFlight && len(q.undo) > 0; q.undo = q.undo[1:] {
		q.inFlight++
		volumeBinds = append(volumeBinds, q.undo[0])
	}
	for q.inFlight < bindsInFlight && q.waiting.Len() > 0 {
		t := q.waiting.First()
		b := t.binding
		b.queued.Remove()
		if b.replyLost.IsZero() && (!t.pod.IsAsk() || !b.shape.Class.Admits(b.node)) {
			s.requeue(t)
			continue
		}
		q.inFlight++
		if b.volumes != nil {
			t.state = writingVolumes
			volumeBinds = append(volumeBinds, VolumeBind{Pod: state.PodRef(t.pod), Writes: b.volumes.reservation.Writes, reservation: b.volumes.reservation})
		} else {
			t.state = bindSent
			protects := s.policy.Config.Settings.ScaleDown.ProtectNotebooks
			binds = append(binds, Bind{
				Pod: state.PodRef(t.pod), Node: t.node, Account: b.account,
				DoNotDisrupt: protects && t.pod.Protectable, NotSafeToEvict: protects && t.pod.Evictable,
			})
		}
	}
	return binds, volumeBinds
}

// BindEnded takes in the result of a Bind. Each must be reported exactly once.
func (s *Scheduler) BindEnded(bind Bind, result state.Result, cause string, now time.Time) {
	s.now = now
	s.binds.inFlight--
	t := s.pods[bind.Pod.UID]
	if t == nil || !t.state.assumed() {
		return
	}
	if result == state.Done {
		s.events.placed(t, now)
		return
	}
	if result == state.Unknown {
		t.binding.replyLost = now
	}
	if result == state.Refused && now.Sub(t.binding.replyLost) > lostReplyTimeout {
		s.refuse(t, "The API server refused to bind this pod: "+cause)
		return
	}
	t.state = awaitingWrite
	s.retryLater(t)
}

// refuse takes an ask off its node, and keeps it from being tried for a while.
func (s *Scheduler) refuse(t *tracked, message string) {
	s.release(t)
	t.state, t.refusal = refused, message
	s.attempts.touch(t)
	s.retryLater(t)
}

// retry is a pod's alarm: it repeats a write on the same node, looks at a wait, or ends a refusal.
func (s *Scheduler) retry(t *tracked) {
	switch {
	case t.state == awaitingWrite:
		s.binds.push(t)
	case t.state.assumed():
		s.review(t)
	default:
		s.requeue(t)
	}
}

// dropBinding leaves it to the caller to give the pod its next state.
func (s *Scheduler) dropBinding(t *tracked) {
	s.retries.Clear(t)
	if !t.state.assumed() {
		return
	}
	b := t.binding
	if t.state == nominated {
		s.nominees.remove(t)
	}
	if b.volumes != nil {
		if t.state != awaitingWrite {
			// This lets a claim that is still unbound follow its pod to another node.
			s.binds.undo = append(s.binds.undo, VolumeBind{Pod: state.PodRef(t.pod), Writes: b.volumes.reservation.Writes, Undo: true})
		}
		s.volumes.release(b)
	}
	b.queued.Remove()
	s.cluster.Release(b.shape)
	t.binding = nil
}

func (s *Scheduler) retryLater(t *tracked) {
	t.failures++
	s.retries.Set(t, s.now.Add(alarms.Backoff(t.failures, firstRetry, lastRetry)))
}
