package trim

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// promotedAt starts the condition's message. The time follows in full, since lastTransitionTime is cut to seconds.
const promotedAt = "Put first in its queue at "

// PromotionCondition returns what Pod reads back as Pod.Promoted.
func PromotionCondition(at time.Time) corev1.PodCondition {
	return corev1.PodCondition{
		Type: cluster.PromotedCondition, Status: corev1.ConditionTrue, Reason: "Promoted",
		LastTransitionTime: metav1.NewTime(at), Message: promotedAt + at.UTC().Format(time.RFC3339Nano),
	}
}

// promotionOf also reads a condition that another tool wrote, with any message or no time.
func promotionOf(pod *corev1.Pod) time.Time {
	for _, condition := range pod.Status.Conditions {
		if condition.Type != cluster.PromotedCondition || condition.Status != corev1.ConditionTrue {
			continue
		}
		at := condition.LastTransitionTime.Time
		if exact, err := time.Parse(time.RFC3339Nano, strings.TrimPrefix(condition.Message, promotedAt)); err == nil && exact.Unix() == at.Unix() {
			at = exact
		}
		// A year that JSON cannot hold would cost the pod its record.
		if at.IsZero() || at.UTC().Year() < 1 || at.UTC().Year() > 9999 {
			at = pod.CreationTimestamp.Time
		}
		return at.UTC()
	}
	return time.Time{}
}
