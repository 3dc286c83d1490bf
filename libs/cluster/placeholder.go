package cluster

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	// BufferLabel names the buffer whose seat a pod in Tidemark's namespace holds.
	BufferLabel = "tidemark.dev/buffer"
	// RevisionLabel is a digest of what a placeholder was made from.
	RevisionLabel = "tidemark.dev/revision"
	// PlaceholderPriorityClass is given to Tidemark's placeholders where it exists.
	PlaceholderPriorityClass = "tidemark-placeholder"
)

// Hindrance says what keeps a placeholder from getting warm, unless it ends by itself as a boot does.
func (p *Pod) Hindrance() string {
	switch schemas.Reason(p.Condition.Reason) {
	case "", corev1.PodReasonUnschedulable, schemas.ReasonWaitingForNode, schemas.ReasonWaitingForPreemption:
		return p.Stuck
	default:
		return p.Condition.Reason + ": " + p.Condition.Message
	}
}
