package telemetry

import (
	"fmt"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTableIsBoundedAndForgets(t *testing.T) {
	registry, column := prometheus.NewPedanticRegistry(), prometheus.NewDesc("used", "Used.", []string{"queue"}, nil)
	table := NewTable(registry, "queue", column)
	scrape := func() map[string]float64 {
		families, err := registry.Gather()
		require.NoError(t, err)
		values := map[string]float64{}
		for _, family := range families {
			for _, metric := range family.GetMetric() {
				values[metric.GetLabel()[0].GetValue()] = metric.GetGauge().GetValue()
			}
		}
		return values
	}
	for i := range MaxRows {
		table.Set(fmt.Sprintf("root.z.%03d", i), Cell{Column: column, Value: 1})
	}
	table.Set("root.z", Cell{Column: column, Value: 7})
	last, values := fmt.Sprintf("root.z.%03d", MaxRows-1), scrape()
	assert.Len(t, values, MaxRows+1)
	assert.EqualValues(t, 7, values["root.z"], "a parent comes before its children")
	assert.EqualValues(t, 1, values["queue"], "one is omitted")
	assert.NotContains(t, values, last)

	table.Set("root.z")
	assert.Contains(t, scrape(), last)

	table.Reset()
	table.Set("\xff", Cell{Column: column})
	assert.Equal(t, map[string]float64{"queue": 0}, scrape())
}
