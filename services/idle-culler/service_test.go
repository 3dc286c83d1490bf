package culler

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestPodsAreReadOnlyWhereCullingNeedsThem(t *testing.T) {
	reads := func(culling config.Culling) []state.Kind {
		return (&worker{settings: settings{Culling: culling}}).Reads()
	}
	assert.Equal(t, []state.Kind{state.KindConfig}, reads(config.Culling{}))
	assert.Equal(t, []state.Kind{state.KindConfig}, reads(config.Culling{Hubs: []config.Hub{{}}}))
	assert.Equal(t, []state.Kind{state.KindConfig, state.KindPod, state.KindCharge}, reads(config.Culling{Hubs: []config.Hub{{Namespace: "hub"}}}))
	assert.Equal(t, []state.Kind{state.KindConfig, state.KindNotebook, state.KindPod, state.KindCharge}, reads(config.Culling{Notebooks: &config.Notebooks{}}))
	assert.Contains(t, reads(config.Culling{Notebooks: &config.Notebooks{NodeSelector: map[string]string{"pool": "a"}}}), state.KindNode)
	byGPU := config.CullPolicy{Overrides: []config.CullOverride{{GPU: new(true)}}}
	assert.Contains(t, reads(config.Culling{Notebooks: &config.Notebooks{CullPolicy: byGPU}}), state.KindResourceClaim)
	assert.Contains(t, reads(config.Culling{Notebooks: &config.Notebooks{CullPolicy: config.CullPolicy{GPUTimeout: 1}}}), state.KindResourceClaim)
}
