package scheduling

import (
	"cmp"
	"math"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fairqueue"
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
	// AnnotationBytes is that of the pod.
	AnnotationBytes int32
	// DryRun only asks whether the API server would take the write.
	DryRun bool
}

// binding is an assumed pod's way to being bound.
type binding struct {
	nomination
	volumes *provisioning

	account cluster.Account
	shape   *placement.Shape
	node    *placement.Node
	// stoppedOthers means that real pods were preempted for it.
	confirmed, stoppedOthers bool
	// replyLost is when a reply was last lost. Such a bind is never moved to another node.
	replyLost time.Time
}

// bindQueue is the writes that wait for one of the slots. Queues take turns, and within one the most important goes first.
type bindQueue struct {
	waiting *fairqueue.Queue[queuedWrite]
	count   uint64
}

// queuedWrite is the next write of a pod, or else one that undoes a write to its volumes.
type queuedWrite struct {
	pod      *tracked
	undo     *VolumeBind
	priority int32
	tenant   fairqueue.Tenant
}

func newBindQueue() bindQueue {
	return bindQueue{waiting: fairqueue.New(func(a, b queuedWrite) int { return cmp.Compare(b.priority, a.priority) })}
}

func (q *bindQueue) push(t *tracked) {
	t.state = awaitingWrite
	q.pushFor(t, t.binding.account)
}

func (q *bindQueue) pushFor(t *tracked, account cluster.Account) {
	q.count++
	t.queued = q.waiting.Push(tenantOf(account), queuedWrite{pod: t, priority: t.pod.Priority, tenant: tenantOf(account)})
}

// pushUndo goes ahead of the pod's next attempt, which reads what it writes.
func (q *bindQueue) pushUndo(undo VolumeBind) {
	q.count++
	q.waiting.Push(undo.tenant, queuedWrite{undo: &undo, priority: math.MaxInt32, tenant: undo.tenant})
}

// assume counts a placement at once, so that neither room nor quota is spent twice.
func (s *Scheduler) assume(t *tracked, node *placement.Node) {
	t.state = awaitingWrite
	t.binding = &binding{account: t.group.book.Account, shape: s.cluster.Retain(t.group.shape), node: node}
	s.addToNode(t, node.Name, t.binding.account)
	s.endReservation(t)
	s.leaveGroup(t)
}

// queueBind is for an assumed pod that waits for no other pod to leave.
func (s *Scheduler) queueBind(t *tracked) {
	b := t.binding
	s.volumes.assume(t, s.now)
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
	for {
		write, ok := s.binds.waiting.Start(bindsInFlight)
		switch t := write.pod; {
		case !ok:
			return binds, volumeBinds
		case write.undo != nil:
			volumeBinds = append(volumeBinds, *write.undo)
		case t.state == refused:
			binds = append(binds, s.bindOf(t, t.distrust.node, t.distrust.account))
		case !s.nodeStillServes(t):
			s.binds.waiting.Done(write.tenant)
		case t.binding.volumes != nil:
			t.state = writingVolumes
			assumption := t.binding.volumes.assumption
			volumeBinds = append(volumeBinds, VolumeBind{Pod: state.PodRef(t.pod), Writes: assumption.Writes, assumption: assumption, tenant: write.tenant})
		default:
			t.state = bindSent
			binds = append(binds, s.bindOf(t, t.node, t.binding.account))
		}
	}
}

func (s *Scheduler) bindOf(t *tracked, node string, account cluster.Account) Bind {
	protects := s.policy.Config.Settings.ScaleDown.ProtectNotebooks
	return Bind{
		Pod: state.PodRef(t.pod), Node: node, Account: account, DryRun: t.state == refused, AnnotationBytes: t.pod.AnnotationBytes,
		DoNotDisrupt: protects && t.pod.Protectable, NotSafeToEvict: protects && t.pod.Evictable,
	}
}

// nodeStillServes reports whether an assumed pod's write may be sent, and otherwise sees to the pod.
// The API server would bind it to a node that is gone, and the pod would then be deleted.
func (s *Scheduler) nodeStillServes(t *tracked) bool {
	b := t.binding
	known := b.replyLost.Add(lostReplyTimeout)
	switch inDoubt := !b.replyLost.IsZero(); {
	case inDoubt && b.node.Object != nil, !inDoubt && t.pod.IsAsk() && b.shape.Class.Admits(b.node):
		return true
	case inDoubt && known.After(s.now):
		s.retries.Set(t, known)
	default:
		s.requeue(t)
	}
	return false
}

// BindEnded takes in the result of a Bind. Each must be reported exactly once.
func (s *Scheduler) BindEnded(bind Bind, result state.Result, cause string, now time.Time) {
	s.now = now
	s.binds.waiting.Done(tenantOf(bind.Account))
	t := s.pods[bind.Pod.UID]
	if t != nil && bind.DryRun {
		s.rehearsalEnded(t, result, cause)
	}
	if t == nil || bind.DryRun || !t.state.assumed() {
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
		s.refuseBind(t, cause)
		return
	}
	t.state = awaitingWrite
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
	t.queued.Remove()
	t.queued = nil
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
			s.binds.pushUndo(VolumeBind{Pod: state.PodRef(t.pod), Writes: b.volumes.assumption.Writes, Undo: true, tenant: tenantOf(b.account)})
		}
		s.volumes.release(b)
	}
	s.cluster.Release(b.shape)
	t.binding = nil
}

func (s *Scheduler) retryLater(t *tracked) {
	t.failures++
	s.retries.Set(t, s.now.Add(alarms.Backoff(t.failures, firstRetry, lastRetry)))
}
