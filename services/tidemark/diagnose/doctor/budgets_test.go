package doctor

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

func withOnlyABudget(s *snapshot.Snapshot) {
	s.Config, _ = config.Parse([]byte(config.UnlimitedQueues), []byte("budgets: [{name: gpus, queue: root, per: user, period: week, hours: {nvidia.com/gpu: 20}}]"))
}

func TestABudgetIsALimitToo(t *testing.T) {
	report := examine(t, func(c *campus) {
		faults[FailureLimit](c)
		c.then(withOnlyABudget)
		c.then(withDevices)
	})
	assert.Subset(t, codesOf(report), []Code{FailureLimit, UncountedDevices})
}

func TestASpentBudgetIsANote(t *testing.T) {
	report := examine(t, planting(func(s *snapshot.Snapshot) {
		pod := newPod("ml", "train", "", nil, "cpu", "1")
		pod.Spec.SchedulerName = cluster.SchedulerName
		add(s, pod)
		s.Pods[len(s.Pods)-1].Condition = cluster.Condition{Reason: string(schemas.ReasonBudgetExhausted), Message: "It renews."}
	}))
	assert.Empty(t, report.Findings)
	assert.Contains(t, strings.Join(report.Notes, "\n"), "keeps 1 pod waiting, and no node would help. The oldest, ml/train, says: It renews.")
}
