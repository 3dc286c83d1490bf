package devices

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func TestASampleRulesOutOnlyWhatNoNodeOfItsKindHas(t *testing.T) {
	r := newRig()
	r.Advance(r.now)
	sample := Sample([][]*cluster.ResourceSlice{{likeGPUs("n", 2)}, {likeGPUs("m", 2)}})
	require.NotNil(t, sample)
	for expression, fits := range map[string]bool{
		`device.attributes["gpu.example.com"].model == "a100"`:   true,
		`device.attributes["gpu.example.com"].model == "t4"`:     false,
		`device.attributes["gpu.example.com"].uuid == "unheard"`: true,
	} {
		assert.Equal(t, fits, r.Fits(r.demand(request("any", 2, expression)), &cluster.Node{Name: "new", Slices: sample}, Drafted), expression)
	}
	assert.Nil(t, Sample([][]*cluster.ResourceSlice{{likeGPUs("n", 2)}, {likeGPUs("m", 4)}}), "nodes that are not alike")
	assert.Nil(t, Sample([][]*cluster.ResourceSlice{{likeGPUs("n", 1000)}}), "too large")
}
