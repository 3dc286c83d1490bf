package e2e

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/gpuuse"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func TestGPUUseIsReadFromARealPrometheus(t *testing.T) {
	ctx := t.Context()
	metrics, err := lab.StartGPUMetrics(ctx, t.TempDir(),
		`{job_name: honoured, honor_labels: true, static_configs: [{targets: ["TARGET"], labels: {namespace: gpu-operator, pod: nvidia-dcgm-exporter-x7k2p}}]}`)
	labtest.Need(t, err)
	t.Cleanup(metrics.Close)
	parsed, problems := config.Parse(nil, []byte(metrics.Settings()))
	require.Empty(t, problems)
	settings := *parsed.Settings.GPUUse
	await := func(over time.Duration, want map[string]gpuuse.Use) {
		t.Helper()
		require.NoError(t, lab.Until(ctx, func() error {
			if got, err := gpuuse.New(settings).Sample(ctx, over); err != nil || !maps.Equal(got, want) {
				return fmt.Errorf("got %v and the error %w, want %v", got, err, want)
			}
			return nil
		}))
	}

	metrics.Set("a/half", 0, 97)
	metrics.Set("a/burst", 100)
	metrics.Set("a/blank", 0, 0x7ffffff2)
	metrics.SetLines("a/nan", `DCGM_FI_DEV_GPU_UTIL{UUID="GPU-n",namespace="a",pod="nan"} NaN`)
	metrics.SetLines("a/old", `DCGM_FI_DEV_GPU_UTIL{uuid="GPU-o",pod_namespace="a",pod_name="old"} 0`)
	metrics.SetLines("b/mig",
		`DCGM_FI_PROF_GR_ENGINE_ACTIVE{UUID="GPU-m",GPU_I_ID="1",namespace="b",pod="mig"} 0.4`,
		`DCGM_FI_PROF_GR_ENGINE_ACTIVE{UUID="GPU-m",GPU_I_ID="2",namespace="b",pod="mig"} 0.00002`)
	metrics.SetLines("b/both",
		`DCGM_FI_DEV_GPU_UTIL{UUID="GPU-b",namespace="b",pod="both"} 0`,
		`DCGM_FI_PROF_GR_ENGINE_ACTIVE{UUID="GPU-b",namespace="b",pod="both"} 0.2`)
	before := map[string]gpuuse.Use{"a/half": {GPUs: 2, Idle: 1}, "a/burst": {GPUs: 1}, "a/old": {GPUs: 1, Idle: 1}, "b/mig": {GPUs: 2, Idle: 1}, "b/both": {GPUs: 1}}
	await(0, before)

	metrics.Set("a/burst", 0)
	metrics.Remove("a/old")
	after := maps.Clone(before)
	after["a/burst"] = gpuuse.Use{GPUs: 1, Idle: 1}
	delete(after, "a/old")
	await(0, after)
	await(time.Hour, before)

	settings.Series = []config.GPUSeries{{Selector: `DCGM_FI_DEV_GPU_UTIL{job="honoured",pod="half"}`, FullScale: 100}}
	await(0, map[string]gpuuse.Use{"a/half": {GPUs: 2, Idle: 1}})
	settings.Series[0].Selector = "DCGM_FI_DEV_GPU_UTIL{job=honoured}"
	_, err = gpuuse.New(settings).Sample(ctx, 0)
	assert.ErrorContains(t, err, "is refused by Prometheus")
	settings.Prometheus += "/graph"
	_, err = gpuuse.New(settings).Sample(ctx, 0)
	assert.ErrorContains(t, err, "404 Not Found, is not that of Prometheus' API")
}
