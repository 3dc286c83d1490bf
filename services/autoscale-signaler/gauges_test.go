package signaler

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestWarmRequestsShareOneSeriesThatNamesNone(t *testing.T) {
	registry := prometheus.NewRegistry()
	g := newGauges(registry)
	g.beginTerm()
	wanted := func() map[string]float64 {
		families, err := registry.Gather()
		require.NoError(t, err)
		seats := map[string]float64{}
		for _, family := range families {
			for _, series := range family.GetMetric() {
				if family.GetName() == "tidemark_buffer_wanted_seats" {
					seats[series.GetLabel()[0].GetValue()] = series.GetGauge().GetValue()
				}
			}
		}
		return seats
	}
	for name, seats := range map[string]int{"notebooks": 1, "warm.search-ranker": 2, "warm.ada-training": 4} {
		g.follow(state.Record{Kind: state.KindBufferStatus, Key: name, Value: &state.BufferStatus{Wanted: seats}})
	}
	assert.Equal(t, map[string]float64{"notebooks": 1, "warm.*": 6}, wanted())
	g.follow(state.Record{Kind: state.KindBufferStatus, Key: "warm.search-ranker"})
	assert.Equal(t, map[string]float64{"notebooks": 1, "warm.*": 4}, wanted())
	g.follow(state.Record{Kind: state.KindBufferStatus, Key: "warm.ada-training"})
	assert.Equal(t, map[string]float64{"notebooks": 1}, wanted())
}
