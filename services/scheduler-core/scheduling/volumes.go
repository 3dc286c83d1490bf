package scheduling

import (
	"cmp"
	"time"

	"github.com/tidemark-dev/tidemark/libs/fairqueue"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// volumeTimeout is how long a pod stays assumed while it waits for a volume, as in kube-scheduler.
const volumeTimeout = 10 * time.Minute

// VolumeBind ties a pod's claims to its node, ahead of the pod's own bind. With Undo, it unties them.
type VolumeBind struct {
	Pod    schemas.Pod
	Writes []placement.VolumeWrite
	Undo   bool
	// assumption tells this write's result from that of an earlier one for the same pod.
	assumption *placement.Assumption
	tenant     fairqueue.Tenant
}

// provisioning is a binding's wait for its volumes.
type provisioning struct {
	assumption *placement.Assumption
	deadline   time.Time
}

// volumeWaits finds the assumed pod of each assumption of volumes.
type volumeWaits struct {
	cluster      *placement.Cluster
	byAssumption map[*placement.Assumption]*tracked
}

// assume sets the binding's volumes, if the pod has claims that are not bound.
func (v *volumeWaits) assume(t *tracked, now time.Time) {
	b := t.binding
	if assumption := v.cluster.AssumeVolumes(b.shape, b.node); assumption != nil {
		b.volumes = &provisioning{assumption: assumption, deadline: now.Add(volumeTimeout)}
		v.byAssumption[assumption] = t
	}
}

func (v *volumeWaits) release(b *binding) {
	delete(v.byAssumption, b.volumes.assumption)
	v.cluster.ForgetVolumes(b.volumes.assumption)
	b.volumes = nil
}

// VolumeBindEnded takes in the result of a VolumeBind. Each must be reported exactly once.
func (s *Scheduler) VolumeBindEnded(bind VolumeBind, result state.Result, cause string, now time.Time) {
	s.now = now
	s.binds.done(bind.tenant, false)
	t := s.pods[bind.Pod.UID]
	if bind.Undo || t == nil || t.state != writingVolumes || t.binding.volumes.assumption != bind.assumption {
		return
	}
	switch result {
	case state.Done:
		t.state = awaitingVolumes
		s.review(t)
	case state.Postponed:
		t.state = awaitingWrite
		s.retryLater(t)
	default:
		// The next attempt starts from whatever the claims then say, so an unknown outcome is no risk.
		s.refuse(t, "The volumes of this pod could not be bound: "+cause)
	}
}

// reviewVolumes binds a pod whose volumes are ready, and refuses one whose volumes failed.
func (s *Scheduler) reviewVolumes(t *tracked) {
	if t.state != awaitingVolumes {
		return
	}
	volumes := t.binding.volumes
	ready, failure := s.cluster.Progress(volumes.assumption)
	switch {
	case ready && t.Pod.IsAsk():
		s.retries.Clear(t)
		s.volumes.release(t.binding)
		s.proceed(t)
	case failure == "" && t.Pod.IsAsk() && s.now.Before(volumes.deadline):
		s.retries.Set(t, volumes.deadline)
	default:
		s.refuse(t, cmp.Or(failure, "The volumes of this pod were not provisioned in time; see the Events of its claims."))
	}
}
