package culling

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Each test here is a way in which cullers are known to fail their operators.

// https://github.com/jupyterhub/jupyterhub-idle-culler/issues/55
func TestASilentCellKeepsItsServerAndItsResultsOutliveIt(t *testing.T) {
	for _, reach := range []Reach{ReachProxy, ReachDirect, ReachOpen} {
		r := newRig(t, "timeout: 2h")
		ada := r.add("ada", reach, 3*time.Hour)
		ada.Busy = true
		r.run(5 * time.Hour)
		require.Empty(t, r.stopped)
		require.Empty(t, r.events)
		assert.Equal(t, 1, r.summary.Statuses[state.ServerBusy])
		if reach != ReachProxy {
			assert.Equal(t, "a kernel is busy", r.record("ada").Why)
		}

		ada.Busy, ada.Worked = false, r.now
		r.run(5 * time.Hour)
		assert.Equal(t, 7*time.Hour, r.stopped["ada"], "reach %d", reach)
	}
}

// https://github.com/jupyterhub/jupyterhub/issues/3099
func TestAnOpenTabIsActivityOnlyByChoice(t *testing.T) {
	for _, reach := range []Reach{ReachProxy, ReachDirect, ReachOpen} {
		for activity, stopped := range map[string]bool{"hub": false, "kernels": true} {
			r := newRig(t, "activity: "+activity)
			ada := r.add("ada", reach, 9*time.Hour)
			r.run(3*time.Hour, func() { ada.LastActivity, ada.Touched = r.now.Add(-20*time.Second), r.now.Add(-20*time.Second) })
			if stopped {
				assert.Equal(t, []schemas.Name{schemas.NameNotebookIdle, schemas.NameNotebookCulled}, r.eventNames())
			} else {
				assert.Empty(t, r.events)
			}
		}
	}
}

// https://github.com/kubeflow/kubeflow/issues/7186
func TestWorkInATerminalIsSeen(t *testing.T) {
	r := newRig(t, "activity: kernels").withMetrics()
	typing, training := r.add("typing", ReachOpen, 3*time.Hour), r.add("training", ReachOpen, 3*time.Hour)
	r.add("gone", ReachOpen, 3*time.Hour).cores = 0.01
	training.cores = 3
	r.run(4*time.Hour, func() { typing.Worked = r.now.Add(-2 * time.Minute) })
	assert.Equal(t, map[string]time.Duration{"gone": time.Hour}, r.stopped, "it may have computed until the first sample")
	assert.Equal(t, "its pod is using CPU", r.record("training").Why)

	training.cores = 0
	r.run(2 * time.Hour)
	assert.Equal(t, 5*time.Hour, r.stopped["training"])
}

// https://github.com/StatCan/aaw/issues/1375
func TestAFailedQuestionIsUnknownAndNeverIdle(t *testing.T) {
	for _, reach := range []Reach{ReachProxy, ReachDirect, ReachOpen} {
		r := newRig(t, "timeout: 5m")
		ada := r.add("ada", reach, time.Hour)
		ada.err = errForbidden
		r.run(3 * time.Hour)
		assert.Empty(t, r.events)
		assert.Equal(t, 1, r.summary.Unknown)
		assert.Contains(t, r.summary.Doubt, "403")
		assert.Less(t, ada.asked, 30, "it backs off")

		ada.err = nil
		r.run(12 * time.Minute)
		assert.Contains(t, r.stopped, "ada", "the failed questions were no activity")
	}
}

// https://github.com/jupyterhub/zero-to-jupyterhub-k8s/issues/2848
func TestADryRunNamesTheStorageAtRiskOnce(t *testing.T) {
	r := newRig(t, "dryRun: true, removeNamedServers: true, removeAfter: 90m")
	named := r.add("ada", ReachDirect, 2*time.Hour)
	named.Name, named.Pod.Constraints = "gpu", &cluster.Constraints{Claims: []cluster.ClaimUse{{Name: "claim-ada--gpu"}}}
	plain := r.add("bob", ReachProxy, 2*time.Hour)
	r.run(5 * time.Hour)

	assert.Contains(t, r.stops["ada"].Message, "claim-ada--gpu")
	assert.NotContains(t, r.stops["bob"].Message, "storage")
	assert.Equal(t, []schemas.Name{schemas.NameNotebookIdle, schemas.NameNotebookIdle}, r.eventNames())
	assert.Empty(t, r.notices)
	assert.Equal(t, start, plain.LastActivity, "asking again would keep it from another culler")
}
