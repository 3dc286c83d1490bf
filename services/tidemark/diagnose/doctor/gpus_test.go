package doctor

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

func withIdleGPUs(pods ...state.IdleGPUPod) func(*campus) {
	return func(c *campus) {
		c.then(func(s *snapshot.Snapshot) {
			s.Config.Settings.GPUUse, s.Reported = &config.GPUUse{}, []state.Problem{}
			s.IdleGPUs = &state.IdleGPUs{Held: 16, Measured: 12, Idle: 4, Pods: pods, Total: len(pods)}
		})
	}
}

func gpuProblem(code Code) func(*campus) {
	return func(c *campus) {
		withIdleGPUs()(c)
		c.then(func(s *snapshot.Snapshot) {
			s.Reported = []state.Problem{{Code: string(code), Message: "cause", Fix: "fix"}}
		})
	}
}

func TestIdleGPUsAreNamedWithTheirHours(t *testing.T) {
	long := state.IdleGPUPod{Pod: schemas.Pod{Namespace: "ml", Name: "train"}, Queue: "root.ml", User: "ada", GPUs: 4, Idle: 3, Seconds: 4 * 3600, GPUSeconds: 12 * 3600}
	brief := state.IdleGPUPod{Pod: schemas.Pod{Namespace: "web", Name: "serve"}, GPUs: 1, Idle: 1, Seconds: 180, GPUSeconds: 180}
	const briefly = "web/serve (another scheduler's): 0.05 idle GPU-hours in 3m, with 1 of 1 idle now."
	assert.Contains(t, only(t, examine(t, withIdleGPUs(long, brief)), IdleGPU, Warning),
		"4 of the 12 that are measured.\nml/train (ada in root.ml): 12 idle GPU-hours in 4h, with 3 of 4 idle now.\n"+briefly)
	assert.Contains(t, only(t, examine(t, withIdleGPUs(slices.Repeat([]state.IdleGPUPod{long}, 23)...)), IdleGPU, Warning), "And 3 further pods.")

	c := fixedCampus()
	withIdleGPUs(brief)(c)
	s := c.snapshot(t)
	assert.Equal(t, Healthy, Examine(s, Options{}).Status)
	assert.Contains(t, Examine(s, Options{}).Notes, briefly)
	only(t, Examine(s, Options{IdleGPU: time.Minute}), IdleGPU, Warning)
	s.IdleGPUs = nil
	assert.Equal(t, Incomplete, Examine(s, Options{}).Status, "no sample is no sign of health")
}
