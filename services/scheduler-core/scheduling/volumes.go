package scheduling

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// volumeTimeout is how long a pod holds its seat for a volume, as in kube-scheduler.
const volumeTimeout = 10 * time.Minute

// VolumeBind ties a pod's claims to its node, ahead of the pod's own bind. With Undo, it unties them.
type VolumeBind struct {
	Pod    schemas.Pod
	Writes []placement.VolumeWrite
	Undo   bool
	// reservation tells this write's result from that of an earlier one for the same pod.
	reservation *placement.Reservation
}

// provisioning is a binding's wait for its volumes.
type provisioning struct {
	reservation *placement.Reservation
	deadline    time.Time
}

// proceed moves a seated ask on toward its bind.
func (s *Scheduler) proceed(t *tracked) {
	b := t.binding
	if reservation := s.cluster.Reserve(b.shape, b.node); reservation != nil {
		b.volumes = &provisioning{reservation: reservation, deadline: s.now.Add(volumeTimeout)}
		s.reserved[reservation] = t
		s.publishAttempt(t, state.Attempt{
			Outcome: state.Provisioning, Account: b.account, Node: t.node,
			Message: "This pod has a seat on node " + t.node + " and waits for its volumes to be bound there.",
		})
	} else if t.attempt != nil || len(t.book.Meters) > 0 {
		// The accountant needs to hear of it only where a limit applies or it knew the ask as waiting.
		s.publishAttempt(t, state.Attempt{Outcome: state.Placing, Account: b.account, Node: t.node})
	}
	s.binds.push(t)
}

// VolumeBindEnded takes in the result of a VolumeBind. Each must be reported exactly once.
func (s *Scheduler) VolumeBindEnded(bind VolumeBind, result state.Result, cause string, now time.Time) {
	s.now = now
	s.binds.inFlight--
	t := s.pods[bind.Pod.UID]
	if bind.Undo || t == nil || t.binding == nil || t.binding.stage != writingVolumes || t.binding.volumes.reservation != bind.reservation {
		return
	}
	switch result {
	case state.Done:
		t.binding.stage = awaitingVolumes
		s.toReview = append(s.toReview, t)
	case state.Postponed:
		t.binding.stage = awaitingSlot
		s.retryLater(t)
	default:
		// The next attempt starts from whatever the claims then say, so an unknown outcome is no risk.
		s.refuse(t, "The volumes of this pod could not be bound: "+cause)
	}
}

// reviewVolumes binds a pod whose volumes are ready, and frees the seat of one whose volumes failed.
func (s *Scheduler) reviewVolumes(t *tracked) {
	if t.binding == nil || t.binding.stage != awaitingVolumes {
		return
	}
	volumes := t.binding.volumes
	ready, failure := s.cluster.Progress(volumes.reservation)
	switch {
	case ready && t.pod.IsAsk():
		s.retries.Clear(t)
		s.dropReservation(t.binding)
		s.binds.push(t)
	case failure == "" && t.pod.IsAsk() && s.now.Before(volumes.deadline):
		s.retries.Set(t, volumes.deadline)
	default:
		if failure == "" {
			failure = "The volumes of this pod were not provisioned in time; see the Events of its claims."
		}
		s.refuse(t, failure)
	}
}

// abandonVolumes lets a claim that is still unbound follow its pod to another node.
func (s *Scheduler) abandonVolumes(t *tracked) {
	if b := t.binding; b.volumes != nil {
		if b.stage != awaitingSlot {
			s.binds.undo = append(s.binds.undo, VolumeBind{Pod: state.PodRef(t.pod), Writes: b.volumes.reservation.Writes, Undo: true})
		}
		s.dropReservation(b)
	}
}

func (s *Scheduler) dropReservation(b *binding) {
	delete(s.reserved, b.volumes.reservation)
	s.cluster.Unreserve(b.volumes.reservation)
	b.volumes = nil
}

// resumeProvisioning gives an ask whose volume is on its way its seat back, before anyone else is tried.
func (s *Scheduler) resumeProvisioning(t *tracked) {
	if c := t.cohort; c != nil && s.cluster.Obstacle(c.shape) == "" && s.cluster.VolumeUnderway(c.shape) && c.book.Fits(c.load()) {
		s.seatNow(t)
	}
}
