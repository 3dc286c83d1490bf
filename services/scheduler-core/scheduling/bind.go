package scheduling

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	firstRetry, lastRetry = 200 * time.Millisecond, 30 * time.Second
	// timeoutSlack allows for a server that gives up a little early.
	timeoutSlack = time.Second
)

// Bind is a write that binds a pod and records whose quota it is charged to.
type Bind struct {
	Pod     schemas.Pod
	Node    string
	Account cluster.Account
	// DoNotDisrupt also keeps the pod from Karpenter, and NotSafeToEvict from Cluster Autoscaler.
	DoNotDisrupt, NotSafeToEvict bool
	// GangMinimum is set for a member of a gang's minimum.
	GangMinimum int
	// AnnotationBytes is that of the pod.
	AnnotationBytes int32
	// DryRun only asks whether the API server would take the write.
	DryRun bool
	// Patient gives the write state.PatientTimeout, and not state.PromptTimeout.
	Patient bool
	// Repeats means that an earlier try may have landed. If this one is refused, see SeenUnbound.
	Repeats bool
	// Took is for the shell to set: how long the API server had the write.
	Took time.Duration
}

// Timeout bounds the write.
func (b Bind) Timeout() time.Duration {
	if b.Patient {
		return state.PatientTimeout
	}
	return state.PromptTimeout
}

// binding is an assumed pod's way to being bound.
type binding struct {
	nomination
	volumes *provisioning
	claims  *claiming

	account cluster.Account
	shape   *placement.Shape
	// node is nil if it was gone when a predecessor's bind was resumed.
	node *placement.Node
	// stoppedOthers means that real pods were preempted for it.
	confirmed, stoppedOthers bool
	doubt                    doubt
	// gangMinimum is set for a member of a gang's minimum, and launching while its bind waits for those of other members.
	gangMinimum int
	launching   bool
	// page is set from when its bind is queued.
	page *journalPage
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
	if !s.assumeClaims(t) {
		return
	}
	s.volumes.assume(t, s.now)
	if b.volumes != nil {
		s.attempts.publish(t, s.now, state.Attempt{
			Outcome: state.Provisioning, Account: b.account, Node: t.Node,
			Message: "This pod has a seat on node " + t.Node + " and waits for its volumes to be bound there.",
		})
	} else {
		s.publishPlacing(t)
	}
	s.proceed(t)
}

// proceed moves an assumed pod on to the next thing that it needs: its volumes, its devices, its peers, and then its bind.
func (s *Scheduler) proceed(t *tracked) {
	switch b := t.binding; {
	case b.volumes != nil:
		s.binds.push(t)
	case b.claims.pending():
		s.awaitDevices(t, releaseTimeout)
	case b.launching:
		t.state = awaitingPeers
		s.gangs.touch(t.gang)
	default:
		s.journal.add(t)
		s.binds.push(t)
	}
}

// publishPlacing tells the accountant, which needs to know only where a limit applies or it knew the ask as waiting.
func (s *Scheduler) publishPlacing(t *tracked) {
	if t.attempt != nil || len(t.Book.Meters) > 0 {
		s.attempts.publish(t, s.now, state.Attempt{Outcome: state.Placing, Account: t.binding.account, Node: t.Node})
	}
}

func (s *Scheduler) startBinds(e *Effects) {
	for {
		write, ok := s.binds.start()
		switch t := write.pod; {
		case !ok:
			return
		case write.undo != nil:
			e.VolumeBinds = append(e.VolumeBinds, *write.undo)
		case write.release != nil && !s.devices.Releases(write.release.ClaimRelease):
			s.binds.done(write.tenant, false)
		case write.release != nil:
			e.ClaimReleases = append(e.ClaimReleases, *write.release)
		case t.state == refused:
			e.Binds = append(e.Binds, s.bindOf(write, t.distrust.node, t.distrust.account))
		case !s.gangStillStands(t) || !s.nodeStillServes(t) || !s.stillAdmitted(t):
			s.binds.done(write.tenant, write.patient)
		case t.binding.volumes != nil:
			t.state = writingVolumes
			assumption := t.binding.volumes.assumption
			e.VolumeBinds = append(e.VolumeBinds, VolumeBind{Pod: state.PodRef(t.Pod), Writes: assumption.Writes, assumption: assumption, tenant: write.tenant})
		case t.binding.claims.pending():
			if bind, ok := s.startClaimBind(write); ok {
				e.ClaimBinds = append(e.ClaimBinds, bind)
			}
		default:
			t.state = bindSent
			s.gangs.touch(t.gang)
			e.Binds = append(e.Binds, s.bindOf(write, t.Node, t.binding.account))
		}
	}
}

func (s *Scheduler) bindOf(write queuedWrite, node string, account cluster.Account) Bind {
	t, protects := write.pod, s.policy.Config.Settings.ScaleDown.ProtectNotebooks
	minimum := 0
	if t.binding != nil {
		minimum = t.binding.gangMinimum
	}
	return Bind{
		GangMinimum: minimum, Pod: state.PodRef(t.Pod), Node: node, Account: account, DryRun: t.state == refused, AnnotationBytes: t.Pod.AnnotationBytes,
		DoNotDisrupt: protects && t.Pod.Protectable, NotSafeToEvict: protects && t.Pod.Evictable,
		Patient: write.patient, Repeats: write.repeats,
	}
}

// gangStillStands reports whether an assumed pod's write may be sent though other members of its gang have changed.
func (s *Scheduler) gangStillStands(t *tracked) bool {
	if n := t.gang; n != nil && n.stale && !n.started {
		s.reviewGang(n)
	}
	return t.state == awaitingWrite
}

// stillAdmitted reports whether a hold and a budget let an assumed pod's write be sent, and otherwise sees to the pod.
// The binds of a party go together, so it is looked at before any is queued.
func (s *Scheduler) stillAdmitted(t *tracked) bool {
	if t.gang != nil && !t.ordinary || !t.heldBack() && !s.outOfBudget(t) {
		return true
	}
	s.requeue(t)
	return false
}

// nodeStillServes reports whether an assumed pod's write may be sent, and otherwise sees to the pod.
// The API server would bind it to a node that is gone, and the pod would then be deleted.
func (s *Scheduler) nodeStillServes(t *tracked) bool {
	b := t.binding
	switch inDoubt := b.doubt.exists(); {
	case (inDoubt && !b.doubt.withheld || !inDoubt && t.Pod.IsAsk()) && b.shape.Class.Admits(b.node):
		return true
	case b.doubt.shownBy.After(s.now):
		s.retries.Set(t, b.doubt.shownBy)
	default:
		s.requeue(t)
	}
	return false
}

// BindEnded takes in the result of a Bind. Each must be reported exactly once.
func (s *Scheduler) BindEnded(bind Bind, result state.Result, cause string, now time.Time) {
	s.now = now
	s.binds.done(writerOf(bind.Account, bind.Pod.Namespace), bind.Patient)
	t := s.pods[bind.Pod.UID]
	if t != nil && t.Pod != nil {
		s.binds.noteDuration(t.Pod, result, bind.Took, now)
	}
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
		t.binding.doubt.raise(now, max(state.PromptTimeout, bind.Timeout()-bind.Took))
	}
	if result == state.Refused && now.After(t.binding.doubt.shownBy) {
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
	s.journal.remove(t, b.confirmed)
	if t.state == nominated {
		s.nominees.remove(t)
	}
	if b.volumes != nil {
		if t.state != awaitingWrite {
			// This lets a claim that is still unbound follow its pod to another node.
			s.binds.pushUndo(VolumeBind{Pod: state.PodRef(t.Pod), Writes: b.volumes.assumption.Writes, Undo: true, tenant: writerOf(b.account, t.Pod.Namespace)})
		}
		s.volumes.release(b)
	}
	if b.claims != nil {
		s.devices.Forget(b.claims.assumption)
	}
	s.cluster.Release(b.shape)
	t.binding = nil
}

func (s *Scheduler) retryLater(t *tracked) {
	t.failures++
	s.retries.Set(t, s.now.Add(alarms.Backoff(t.failures, firstRetry, lastRetry)))
}
