package signaler

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/signaling"
)

func TestTheWatcherReadsBackWhatAPatchWrites(t *testing.T) {
	pod := corev1.Pod{Spec: corev1.PodSpec{SchedulerName: cluster.SchedulerName}}
	since := time.Date(2030, 1, 7, 8, 0, 0, 0, time.UTC)
	for _, patch := range []signaling.Patch{
		{Condition: cluster.Condition{Reason: "QuotaExceeded", Message: "No headroom.", Since: since, DeniedBy: "root.lab/ada/"}},
		{Condition: cluster.Condition{Reason: "Unschedulable", Message: "No room.", Since: since}, Marks: 1},
	} {
		body, err := json.Marshal(statusPatch(patch))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(body, &pod))
		assert.Equal(t, patch.Condition, trim.Pod(&pod).Condition)
		assert.Equal(t, patch.Marks, trim.Pod(&pod).Marks)
	}
}
