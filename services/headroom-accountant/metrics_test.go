package accountant

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestADynamicQueueIsNamedOnlyOnRequest(t *testing.T) {
	for _, requested := range []bool{false, true} {
		registry := prometheus.NewRegistry()
		newMetrics(registry, requested).follow(
			state.Record{Kind: state.KindQueue, Key: "root.users", Value: &state.QueueStatus{}},
			state.Record{Kind: state.KindQueue, Key: "root.users.ada", Value: &state.QueueStatus{Dynamic: true}},
		)
		families, err := registry.Gather()
		require.NoError(t, err)
		assert.Contains(t, fmt.Sprint(families), `"root.users"`)
		assert.Equal(t, requested, strings.Contains(fmt.Sprint(families), `"root.users.ada"`))
	}
}

func TestUseByModelIsExportedWithOrWithoutAMaximum(t *testing.T) {
	const a100, t4 = resources.FlavorPrefix + "a100", resources.FlavorPrefix + "t4"
	var queue state.QueueStatus
	queue.Max = resources.List{resources.Whole(a100, 4)}
	queue.Used = resources.FromValues(map[string]int64{a100: 2000, t4: 250, "nvidia.com/gpu": 2250, "example.com/anything": 1})
	used := map[string]float64{}
	for _, cell := range newMetrics(prometheus.NewRegistry(), false).queueCells(&queue) {
		if cell.Column == queueUsed {
			used[cell.Labels[0]] += cell.Value
		}
	}
	assert.Equal(t, map[string]float64{a100: 2, t4: 0.25, "nvidia.com/gpu": 2.25, "cpu": 0, "memory": 0}, used)
}
