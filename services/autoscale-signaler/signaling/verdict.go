package signaling

import (
	"strings"

	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// verdict is what a pod's PodScheduled condition should say.
type verdict struct {
	reason schemas.Reason
	// headline names what is short. A change in detail alone is not worth a write.
	headline, detail string
	// note is one of the notes, or empty.
	note string
	// nominated is written with the condition, so that the mark and a nomination never stand together.
	nominated string
}

// The notes say how a pod stands to reservations. They name nobody, since the other pod may be another tenant's.
const (
	reservesQuota = " It is first in line, and reserves the quota that frees up."
	reservesRoom  = " It is first in line, and reserves the room that frees up on a node."
	gathersRoom   = " Its gang is first in line, and reserves the room that frees up on the nodes that it needs."
	keepsNodes    = " The nodes that have come are kept for its gang."
	keepsQuota    = " Its quota is reserved for it."
	behindQuota   = " It is behind a reservation: the quota that frees up is kept for a pod that is ahead of it."
	behindRoom    = " It is behind a reservation: room that frees up is kept for a pod that is ahead of it."
)

var notes = []string{reservesQuota, reservesRoom, gathersRoom, keepsNodes, keepsQuota, behindQuota, behindRoom}

func noteOf(message string) string {
	for _, note := range notes {
		if strings.HasSuffix(message, note) {
			return note
		}
	}
	return ""
}

func noteFor(attempt *state.Attempt, denied bool) string {
	reserves := ptr.Deref(attempt.Reserves, state.Reservation{})
	switch {
	case denied && len(reserves.Quota) > 0:
		return reservesQuota
	case denied && attempt.Behind.Quota != "":
		return behindQuota
	case denied:
		return ""
	case reserves.Early:
		return keepsNodes
	case len(reserves.Room) > 0 && attempt.Gang != nil:
		return gathersRoom
	case len(reserves.Room) > 0:
		return reservesRoom
	case len(reserves.Quota) > 0:
		return keepsQuota
	case attempt.Behind.Room != "":
		return behindRoom
	default:
		return ""
	}
}

func (v verdict) message() string { return v.headline + v.detail + v.note }

// isShownBy compares the pod with what would be written. It learns nothing else from the message.
func (v verdict) isShownBy(pod *cluster.Pod) bool {
	return pod.Condition.Reason == string(v.reason) && strings.HasPrefix(pod.Condition.Message, v.headline) &&
		noteOf(pod.Condition.Message) == v.note && pod.Nominated == v.nominated
}

var reasonsOfProspects = map[state.Prospect]schemas.Reason{
	state.AtMaximum: schemas.ReasonPoolAtMaximum, state.NodeJoined: schemas.ReasonWaitingForNode,
}

// verdictFor applies the rule. It reports false where the records give no answer, and the pod is
// then left as it is: a missing attempt or grant changes no mark.
func (s *Signaler) verdictFor(a *ask) (verdict, bool) {
	switch {
	case a.pod.Terminating:
		// Karpenter buys a node even for a pod that a finalizer keeps from going.
		return verdict{reason: schemas.ReasonBlocked, headline: "This pod is being deleted."}, a.pod.Marked()
	case a.pod.Gated() || a.attempt == nil:
		return verdict{}, false
	case a.attempt.Outcome == state.Blocked:
		return verdict{reason: schemas.ReasonBlocked, headline: a.attempt.Message}, true
	case a.attempt.Outcome == state.WaitingForGang:
		return verdict{reason: schemas.ReasonWaitingForGang, headline: a.attempt.Message}, true
	case a.attempt.Outcome == state.BudgetExhausted:
		return verdict{reason: schemas.ReasonBudgetExhausted, headline: a.attempt.Message}, true
	case a.attempt.Outcome == state.QueueHeld:
		return verdict{reason: schemas.ReasonQueueHeld, headline: a.attempt.Message}, true
	case a.attempt.Outcome == state.NoMatchingPool:
		return verdict{reason: schemas.ReasonNoMatchingPool, headline: a.attempt.Message}, true
	case a.attempt.Outcome == state.Preempting:
		return verdict{reason: schemas.ReasonWaitingForPreemption, headline: a.attempt.Message, nominated: a.attempt.Node}, true
	case a.attempt.Outcome == state.Attaching:
		return verdict{reason: schemas.ReasonWaitingForDevice, headline: a.attempt.Message, nominated: a.attempt.Node}, true
	case a.attempt.Outcome == state.Provisioning:
		// The nomination shows Cluster Autoscaler that the seat is taken. A pod that fits gets no condition, but one that it already has is no longer true.
		if a.pod.Condition.Reason == "" {
			return verdict{nominated: a.attempt.Node}, true
		}
		return verdict{reason: schemas.ReasonWaitingForVolume, headline: a.attempt.Message, nominated: a.attempt.Node}, true
	case a.attempt.Outcome != state.Waiting || !s.hasDecision(a):
		return verdict{}, false
	}
	v, known := verdictOfWaiting(a)
	if !a.grant.Never {
		v.note = noteFor(a.attempt, a.grant.Decision == state.Denied)
	}
	return v, known
}

// hasDecision reports whether the ask has a grant that rests on its attempt and on the configuration in force.
func (s *Signaler) hasDecision(a *ask) bool {
	return a.grant != nil && a.grant.Attempt == a.attempt.ID && a.grant.Config == s.config
}

func verdictOfWaiting(a *ask) (verdict, bool) {
	if reason, settled := reasonsOfProspects[a.attempt.Prospect]; settled && a.grant.Decision != state.Denied {
		return verdict{reason: reason, headline: a.attempt.Message}, true
	}
	subject := "This pod"
	if a.attempt.Gang != nil {
		subject = "This pod's gang"
	}
	if a.grant.Never {
		return verdict{
			reason:   schemas.ReasonQuotaExceeded,
			headline: subject + " can never run: it asks for more " + moreOf(a.grant.Resource) + " than the whole quota of " + a.grant.Limit.String() + ".",
			detail:   " Waiting will not help; a smaller request, another queue or a higher limit would.",
		}, true
	}
	switch a.grant.Decision {
	case state.Granted: // the mark
		if a.share != nil && !a.share.marks {
			return verdict{reason: schemas.ReasonWaitingForNode, headline: state.SharesCard, detail: " " + a.attempt.Message}, true
		}
		if a.attempt.Gang != nil {
			return verdict{reason: schemas.ReasonUnschedulable, headline: a.attempt.Message, detail: " The whole gang is within its quota, so new nodes would let it run."}, true
		}
		return verdict{reason: schemas.ReasonUnschedulable, headline: a.attempt.Message, detail: " It is within its quota, so a new node would let it run."}, true
	case state.SignalOff:
		return verdict{reason: schemas.ReasonAutoscalingDisabled, headline: a.attempt.Message, detail: " Asking for nodes is turned off for its queue."}, true
	case state.Denied:
		return verdict{reason: schemas.ReasonQuotaExceeded, headline: state.QuotaHeadline(a.grant.Limit), detail: quotaDetail(a.grant.Resource, a.attempt.Gang != nil)}, true
	default:
		return verdict{}, false
	}
}

func moreOf(resource string) string {
	if resources.IsFlavor(resource) {
		return "of " + resources.Describe(resource)
	}
	return resources.Describe(resource)
}

func quotaDetail(resource string, forGang bool) string {
	resource = resources.Describe(resource)
	if resource == quota.Applications {
		resource = "application slots (maxapplications)"
	}
	if forGang {
		resource += " for the whole of its gang"
	}
	return " it ran short of " + resource + ". A new node would not help; other pods ending, or a higher limit, would."
}
