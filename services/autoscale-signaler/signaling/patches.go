package signaling

import (
	"cmp"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	firstPatchRetry = 100 * time.Millisecond
	lastPatchRetry  = 10 * time.Second
	// briefWait is how long a pod may wait for placeholders to go, for its volumes or for the rest of its gang before it is told so.
	briefWait = time.Second
)

// Patch is a write of a pod's PodScheduled condition. It must apply only to this UID and
// Version: the API server would let it land on a pod that has been bound since.
type Patch struct {
	Pod     schemas.Pod
	Version string
	// Condition has no reason in a patch that only nominates.
	Condition cluster.Condition
	// Nominated is the new status.nominatedNodeName; empty clears it.
	Nominated string
	// Marks and Reasons are the new values of cluster.MarksAnnotation and cluster.ReasonsAnnotation, or 0 to leave them.
	Marks, Reasons int
	// Resets is true if the patch takes a mark back, and TakenBy is then the pod that took the headroom, if any.
	Resets  bool
	TakenBy schemas.Pod
	// Created is when the pod was, and Attempt is what the patch rests on, if anything. Neither is written.
	Created time.Time
	Attempt *state.Attempt
}

// Reason is why the pod waits, whether or not the patch writes that.
func (p *Patch) Reason() string {
	return cmp.Or(p.Condition.Reason, string(schemas.ReasonWaitingForVolume))
}

// schedulePatch queues the ask, not a text: what is written is decided when its turn comes.
func (s *Signaler) schedulePatch(a *ask) {
	// The old turn goes last, or a tenant whose one ask keeps changing would keep losing its place.
	defer s.turns.remove(a.turn)
	a.turn = nil
	v, known := s.verdictFor(a)
	if !known || s.awaitsBind(a, v) || v.isShownBy(a.pod) || s.retries.Has(a) {
		return
	}
	if a.isBrief(v) && !a.pod.Marked() {
		// The core's clock may be ahead of this one, but is not allowed to stretch the wait.
		if wait := a.attempt.At.Add(briefWait).Sub(s.now); wait > 0 && wait <= 2*briefWait {
			s.briefWaits.Set(a, s.now.Add(wait))
			return
		}
	}
	a.turn = &turn{ask: a, pod: a.pod, urgency: explanation, tenant: s.TenantOf(state.PodRef(a.pod))}
	if marking := v.reason == schemas.ReasonUnschedulable; marking && !a.pod.Marked() {
		a.turn.urgency = mark
	} else if !marking && a.pod.Marked() {
		a.turn.urgency = reset
	}
	s.turns.push(a.turn)
}

// isBrief reports whether the verdict is likely to be over before it is worth a write.
func (a *ask) isBrief(v verdict) bool {
	return v.nominated != "" && (a.attempt.Brief || v.reason == "") || v.reason == schemas.ReasonWaitingForGang && a.pod.Condition.Reason == ""
}

func (s *Signaler) startPatches() {
	for next := s.turns.start(); next != nil; next = s.turns.start() {
		a := next.ask
		v, _ := s.verdictFor(a)
		patch := Patch{
			Pod: state.PodRef(a.pod), Version: a.pod.Version, Nominated: v.nominated, Created: a.pod.Created, Attempt: a.attempt,
			Condition: cluster.Condition{Reason: string(v.reason), Message: v.message(), Since: a.pod.Condition.Since},
		}
		if patch.Condition.Reason != a.pod.Condition.Reason {
			patch.Condition.Since, patch.Reasons = s.now, max(a.pod.Reasons, a.announced().Reasons)+1
		}
		if next.urgency == mark {
			patch.Marks = a.marks() + 1
			a.markSent = patch.Marks
		}
		a.takenBy = schemas.Pod{}
		if v.reason == schemas.ReasonQuotaExceeded {
			a.takenBy, patch.Condition.DeniedBy = a.grant.TakenBy, state.LimitKey(a.grant.Limit)
		}
		patch.Resets, patch.TakenBy = next.urgency == reset, a.takenBy
		a.writing = true
		s.effects.Patches = append(s.effects.Patches, patch)
	}
}

// PatchEnded takes in the result of a Patch: the pod's new resourceVersion, or "" if the write
// failed or its reply was lost. Each must be reported exactly once.
//
// A failed patch is decided again when the pod next changes, which a conflict or a lost reply
// soon brings about, or else after a pause.
func (s *Signaler) PatchEnded(patch Patch, version string, now time.Time) {
	a := s.touch(patch.Pod.UID)
	s.turns.done(a.turn)
	a.turn, a.writing = nil, false
	if version == "" {
		a.failures++
		if a.pod.Version == patch.Version {
			s.retries.Set(a, now.Add(alarms.Backoff(a.failures, firstPatchRetry, lastPatchRetry)))
		}
		return
	}
	a.failures, a.markLanded = 0, max(a.markLanded, patch.Marks)
	if patch.Condition.Reason != "" {
		s.warn(patch.Pod, "FailedScheduling", patch.Condition.Message)
	}

	written := *a.pod
	written.Node, written.Version, written.Condition = "", version, patch.Condition
	written.Nominated, written.Reasons = patch.Nominated, max(written.Reasons, patch.Reasons)
	if a.pod.Node == "" && !olderVersion(version, a.pod.Version) {
		a.pod = &written
		return
	}
	// The stream has already shown what came next, but this happened too.
	latest := a.pod
	a.pod, s.now = &written, now
	s.announceCondition(a)
	a.pod = latest
}
