package accountant

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
