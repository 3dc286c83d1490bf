package trim

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func TestAPromotionIsReadAsTheAPIServerKeepsIt(t *testing.T) {
	created := time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)
	second := created.Add(time.Hour)
	exact := second.Add(123456789)
	for name, c := range map[string]struct {
		edit func(*corev1.PodCondition)
		want time.Time
	}{
		"as written":      {func(*corev1.PodCondition) {}, exact},
		"another message": {func(c *corev1.PodCondition) { c.Message = "urgent" }, second},
		"a later time":    {func(c *corev1.PodCondition) { c.LastTransitionTime.Time = second.Add(time.Hour) }, second.Add(time.Hour)},
		"no time":         {func(c *corev1.PodCondition) { c.LastTransitionTime = metav1.Time{} }, created},
		"false":           {func(c *corev1.PodCondition) { c.Status = corev1.ConditionFalse }, time.Time{}},
	} {
		condition := PromotionCondition(exact.In(time.FixedZone("east", 3600)))
		c.edit(&condition)
		stored, err := json.Marshal(condition)
		require.NoError(t, err)
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(created)}, Spec: corev1.PodSpec{SchedulerName: cluster.SchedulerName}}
		pod.Status.Conditions = make([]corev1.PodCondition, 1)
		require.NoError(t, json.Unmarshal(stored, &pod.Status.Conditions[0]))
		assert.Equal(t, c.want, Pod(&pod).Promoted, name)
	}
}
