package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/gpuuse"
	"github.com/tidemark-dev/tidemark/services/console/api"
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
	metrics.SetLines("b/unprofiled", `DCGM_FI_DEV_GPU_UTIL{UUID="GPU-u",GPU_I_ID="1",namespace="b",pod="unprofiled"} 0`)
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

func TestIdleGPUsAreReportedThroughARestartAndNothingIsStopped(t *testing.T) {
	const gpu = "nvidia.com/gpu"
	c := labtest.New(t)
	metrics := c.StartGPUMetrics()
	metrics.Set("default/half", 0, 90)
	metrics.Set("default/busy", 80)
	metrics.Set("default/foreign", 0)
	c.Create(limited(100).Settings(metrics.Settings()), lab.Node("n").CPU(16).Offer(gpu, "8"),
		inA("half", 1).User("ada").Request(gpu, "2"), inA("busy", 1).User("bob").Request(gpu, "1"), inA("unseen", 1).User("cy").Request(gpu, "1"),
		lab.Pod("foreign").Scheduler("other").Request(gpu, "1").On("n"))
	nats, err := lab.NewNATS(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(nats.Kill)
	require.NoError(t, nats.Serve(t.Context()))
	up := c.StartUpWith(lab.Wiring{NATS: nats.URL})
	shows := showing(t, c, up)
	figures := func() map[string]api.Figures {
		var report api.Report
		require.NoError(t, json.Unmarshal([]byte(c.Page(up, "/api/v1/report?by=user&from=yesterday")), &report))
		byUser := map[string]api.Figures{}
		for _, row := range report.Items {
			byUser[*row.User] = row.Figures
		}
		return byUser
	}
	shows("doctor --idle-gpu 1s", "WARNING gpu-idle", "default/half (ada in root.a)", "with 1 of 2 idle now", "default/foreign (another scheduler's)",
		"WARNING gpu-use-missing", "1 pod (default/unseen)")
	shows("report --by user --from yesterday", "MEASURED GPU IDLE", "were not measured", "Other schedulers' pods left")
	require.NoError(t, command(t, c, up, "status").Run(), "one pod without series is only a warning")

	// worst is how long the worst pod has been idle, or 0 while that is not known.
	worst := func() float64 {
		var status api.Status
		require.NoError(t, json.Unmarshal([]byte(c.Page(up, "/api/v1/status")), &status))
		if status.IdleGPUs == nil || len(status.IdleGPUs.Pods) == 0 {
			return 0
		}
		return status.IdleGPUs.Pods[0].Seconds
	}
	c.Await("a pod has been idle for a while", func() bool { return worst() >= 2 })
	before := figures()["ada"].GPUIdleSeconds[gpu]
	c.Stop(up)
	c.Start(up)
	c.AwaitReady(up)
	c.Await("measuring goes on", func() bool {
		seconds := worst()
		require.False(t, seconds > 0 && seconds < 2, "the pod's time has started again")
		return seconds > 0 && figures()["ada"].GPUIdleSeconds[gpu] > before+3
	})
	metrics.Kill()
	shows("status", "Failing: The use of GPUs cannot be read: no connection to Prometheus")
	shows("doctor", "ERROR gpu-use-unreadable")
	assert.Equal(t, 1.0, c.Metric(up, "tidemark_gpu_use_unknown"))
	c.Create(inA("later", 1))
	c.AwaitState("later", lab.Bound)

	users := figures()
	ada := users["ada"]
	assert.InDelta(t, ada.GPUMeasuredSeconds[gpu]/2, ada.GPUIdleSeconds[gpu], 0.01)
	assert.Less(t, ada.GPUMeasuredSeconds[gpu], ada.ResourceSeconds[gpu])
	assert.Equal(t, api.Seconds{gpu: 0}, users["bob"].GPUIdleSeconds)
	assert.Nil(t, users["cy"].GPUIdleSeconds)
	c.AwaitHistory("half", lab.Bound)

	c.Create(limited(100).Settings("formatVersion: 1"))
	c.Await("status passes without gpuUse", func() bool { return command(t, c, up, "status").Run() == nil })
}
