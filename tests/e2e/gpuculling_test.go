package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func TestOnlyAServerWhoseGPUIsSeenIdleIsStopped(t *testing.T) {
	c := labtest.New(t)
	metrics := c.StartGPUMetrics()
	hub, err := c.StartHub()
	require.NoError(t, err)
	c.Create(lab.Node("n0").CPU(16).Offer("nvidia.com/gpu", "8"), lab.Config().Settings(metrics.Settings()+"\n"+hub.Settings("gpuTimeout: 2s, every: 200ms")))
	up := c.StartUp()
	events := c.Subscribe(up.NATS)
	for _, user := range []string{"typing", "training", "computing", "unmeasured"} {
		require.NoError(t, hub.Spawn(t.Context(), lab.Server(user).Request("nvidia.com/gpu", "1")))
	}
	hub.Set(lab.Computing, "computing")
	c.Create(lab.Pod("job").Request("nvidia.com/gpu", "1"))
	for pod, percent := range map[string]float64{"jhub/jupyter-typing": 0, "jhub/jupyter-training": 80, "jhub/jupyter-computing": 0, "default/job": 0} {
		metrics.Set(pod, percent)
	}

	_, culled := awaitCulled(t, c, events, "typing")
	assert.Equal(t, schemas.CulledIdleGPU, culled.Cause)
	c.Await("status names the server without samples", func() bool {
		output, err := command(t, c, up, "status").Output()
		return err != nil && strings.Contains(string(output), "jhub/jupyter-unmeasured")
	})
	c.Stays("the others run on", 2*moment, func() bool { return slices.Equal(hub.Stopped(), []string{"typing"}) && c.State("job") == lab.Bound })
}
