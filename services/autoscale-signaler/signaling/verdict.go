package signaling

import (
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// verdict is what a pod's PodScheduled condition should say.
type verdict struct {
	reason schemas.Reason
	// headline names what is short. A change in detail alone is not worth a write.
	headline, detail string
	// nominated is written with the condition, so that the mark and a nomination never stand together.
	nominated string
}

func (v verdict) message() string { return v.headline + v.detail }

// isShownBy compares the pod with what would be written. It learns nothing else from the message.
func (v verdict) isShownBy(pod *cluster.Pod) bool {
	return pod.Condition.Reason == string(v.reason) && strings.HasPrefix(pod.Condition.Message, v.headline) && pod.Nominated == v.nominated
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
	case a.pod.Gated || a.attempt == nil:
		return verdict{}, false
	case a.attempt.Outcome == state.Blocked:
		return verdict{reason: schemas.ReasonBlocked, headline: a.attempt.Message}, true
	case a.attempt.Outcome == state.NoMatchingPool:
		return verdict{reason: schemas.ReasonNoMatchingPool, headline: a.attempt.Message}, true
	case a.attempt.Outcome == state.Preempting:
		return verdict{reason: schemas.ReasonWaitingForPreemption, headline: a.attempt.Message, nominated: a.attempt.Node}, true
	case a.attempt.Outcome == state.Provisioning:
		// A pod that fits gets no condition, but one that it already has is no longer true.
		return verdict{reason: schemas.ReasonWaitingForVolume, headline: a.attempt.Message}, a.pod.Condition.Reason != ""
	case a.attempt.Outcome != state.Waiting || a.grant == nil || a.grant.Attempt != a.attempt.ID || a.grant.Config != s.config:
		return verdict{}, false
	}
	if reason, settled := reasonsOfProspects[a.attempt.Prospect]; settled && a.grant.Decision != state.Denied {
		return verdict{reason: reason, headline: a.attempt.Message}, true
	}
	switch a.grant.Decision {
	case state.Granted: // the mark
		return verdict{reason: schemas.ReasonUnschedulable, headline: a.attempt.Message, detail: " It is within its quota, so a new node would let it run."}, true
	case state.SignalOff:
		return verdict{reason: schemas.ReasonAutoscalingDisabled, headline: a.attempt.Message, detail: " Asking for nodes is turned off for its queue, so it waits for room."}, true
	case state.Denied:
		return verdict{reason: schemas.ReasonQuotaExceeded, headline: state.QuotaHeadline(a.grant.Limit), detail: quotaDetail(a.grant.Resource)}, true
	default:
		return verdict{}, false
	}
}

func quotaDetail(resource string) string {
	if resource == quota.Applications {
		resource = "application slots (maxapplications)"
	}
	return " it ran short of " + resource + ". A new node would not help; other pods ending, or a higher limit, would."
}
