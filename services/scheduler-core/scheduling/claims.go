package scheduling

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/fairqueue"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	// releaseTimeout is how long a pod waits for the claim of one that has gone to let go of its devices. That takes the controller moments.
	releaseTimeout = 30 * time.Second
	// attachTimeout is how long it waits for its devices' binding conditions, as in kube-scheduler.
	attachTimeout = 10 * time.Minute
)

// ClaimBind allocates a pod's claims and reserves them for it, ahead of the pod's own bind.
type ClaimBind struct {
	Pod    schemas.Pod
	Writes []cluster.ClaimWrite
	// Patient and Took are as for a Bind. A successor must outwait this write too, or it could give the same devices again.
	Patient bool
	Took    time.Duration

	assumption *devices.Assumption
	tenant     fairqueue.Tenant
}

// ClaimRelease takes back what was allocated for a pod that has no node.
type ClaimRelease struct {
	Pod schemas.Pod
	cluster.ClaimRelease

	tenant   fairqueue.Tenant
	failures int
}

// claiming is a binding's wait for its devices.
type claiming struct {
	assumption *devices.Assumption
	deadline   time.Time
	ready      bool
}

func (c *claiming) pending() bool { return c != nil && !c.ready }

// assumeClaims gives an assumed pod its devices, if it has none yet. If there are none after all, it refuses the pod and reports false.
func (s *Scheduler) assumeClaims(t *tracked) bool {
	if t.binding.claims != nil {
		return true
	}
	assumption, fits := s.devices.Assume(t.Pod, t.Node)
	if assumption != nil {
		t.binding.claims = &claiming{assumption: assumption}
	} else if !fits {
		s.failClaims(t, "The devices on node "+t.Node+" changed before this pod's resource claims could be allocated.")
	}
	return fits
}

// failClaims lets a pod try again at once the first time, since that is most likely a race.
func (s *Scheduler) failClaims(t *tracked, message string) {
	if t.failures > 0 || t.binding.stoppedOthers {
		s.refuse(t, message)
		return
	}
	t.failures++
	s.requeue(t)
}

// awaitDevices begins a wait for others to release the pod's devices, or for those to be attached.
func (s *Scheduler) awaitDevices(t *tracked, timeout time.Duration) {
	t.state, t.binding.claims.deadline = awaitingDevices, s.now.Add(timeout)
	s.reviewClaims(t)
}

// reviewClaims moves a pod on whose claims may be written or are ready, and refuses one whose claims have failed.
func (s *Scheduler) reviewClaims(t *tracked) {
	if t.state != awaitingDevices {
		return
	}
	claims := t.binding.claims
	s.retries.Clear(t)
	switch stage, failure := s.devices.Progress(claims.assumption); {
	case stage == devices.Failed:
		s.failClaims(t, failure)
	case !t.Pod.IsAsk() || !t.binding.shape.Class.Admits(t.binding.node):
		s.requeue(t)
	case stage == devices.Writable:
		s.binds.push(t)
	case stage == devices.Ready:
		claims.ready = true
		s.proceed(t)
	case s.now.Before(claims.deadline):
		if s.retries.Set(t, claims.deadline); stage == devices.Attaching {
			s.attempts.publish(t, s.now, state.Attempt{
				Outcome: state.Attaching, Account: t.binding.account, Node: t.Node,
				Message: "This pod has a seat on node " + t.Node + " and waits for its devices to be made ready there.",
			})
		}
	case stage == devices.Releasing:
		s.devices.GiveUp(claims.assumption)
		s.requeue(t)
	default:
		s.refuse(t, "The devices of this pod were not made ready in time; see the status of its resource claims.")
	}
}

// startClaimBind returns false for a pod whose claims can no longer be written as they were queued.
func (s *Scheduler) startClaimBind(write queuedWrite) (ClaimBind, bool) {
	t, assumption := write.pod, write.pod.binding.claims.assumption
	if stage, _ := s.devices.Progress(assumption); stage != devices.Writable {
		s.binds.done(write.tenant, write.patient)
		s.awaitDevices(t, releaseTimeout)
		return ClaimBind{}, false
	}
	t.state = writingClaims
	return ClaimBind{Pod: state.PodRef(t.Pod), Writes: s.devices.Sending(assumption), Patient: write.patient, assumption: assumption, tenant: write.tenant}, true
}

// ClaimBindEnded takes in the result of a ClaimBind. Each must be reported exactly once.
func (s *Scheduler) ClaimBindEnded(bind ClaimBind, result state.Result, cause string, now time.Time) {
	s.now = now
	s.binds.done(bind.tenant, bind.Patient)
	s.devices.Sent(bind.assumption, result, now)
	t := s.pods[bind.Pod.UID]
	if t == nil || t.state != writingClaims || t.binding.claims.assumption != bind.assumption {
		return
	}
	s.binds.noteDuration(t.Pod, result, bind.Took, now)
	switch result {
	case state.Done:
		t.state, t.binding.claims.deadline = awaitingDevices, now.Add(attachTimeout)
		s.review(t)
	case state.Refused:
		s.refuse(t, "The resource claims of this pod could not be allocated: "+cause)
	default:
		t.state = awaitingWrite
		s.retryLater(t)
	}
}

// abandonClaims frees the devices of an ask that cannot use them, and reports whether it had any.
func (s *Scheduler) abandonClaims(t *tracked) bool {
	releases := s.devices.Abandon(t.Pod)
	for _, release := range releases {
		s.binds.pushRelease(&ClaimRelease{Pod: state.PodRef(t.Pod), ClaimRelease: release, tenant: writerOf(t.account(), t.Pod.Namespace)})
	}
	return len(releases) > 0
}

// ClaimReleaseEnded takes in the result of a ClaimRelease. Each must be reported exactly once.
// One that fails is repeated until its claim changes or goes, since the pod cannot start without it.
func (s *Scheduler) ClaimReleaseEnded(release ClaimRelease, result state.Result, now time.Time) {
	s.now = now
	s.binds.done(release.tenant, false)
	if release.failures++; result != state.Done {
		s.releaseRetries.Set(&release, now.Add(alarms.Backoff(release.failures, firstRetry, lastRetry)))
	}
}
