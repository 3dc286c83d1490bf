package report

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/ledger"
)

const measuring = prices + "\ngpuUse: {prometheus: 'http://prometheus'}"

func measuredGroups() *ledger.Table {
	table, others := threeGroups(), ledger.Key{Kind: ledger.Others, Pool: "gpu"}
	table.Fold(tableOf(use{Key: others, gpus: 1}), 1, nil)
	for key := range table.All() {
		if hours, measured := map[string][2]float64{"root.physics.theory": {4, 3}, "root.physics.lab": {2, 0}}[key.Queue]; measured || key == others {
			if !measured {
				hours = [2]float64{1, 1}
			}
			table.Row(key).Add(ledger.Column{Measure: ledger.GPUMeasured, Name: gpu}, hours[0]*3600)
			table.Row(key).Add(ledger.Column{Measure: ledger.GPUIdle, Name: gpu}, hours[1]*3600)
		}
	}
	return table
}

func TestEveryFormatTellsIdleFromBusyFromNotMeasured(t *testing.T) {
	r := newRig(t, measuring).fill(0, 1, measuredGroups()).report("by=queue")
	layout := Lay(r, Narrow, MaxRows)
	assert.Equal(t, []Heading{{"measured", true}, {"GPU idle", true}}, layout.Use.Header[4:6])
	assert.Equal(t, []string{"6.00", "3.00"}, layout.Use.Total[4:6])
	assert.Subset(t, layout.Summary, []string{
		"Pods left 3.00 of 6.00 measured GPU-hours idle (50%). Another 4.00 were not measured.", "Other schedulers' pods left 1.00 of 1.00 measured GPU-hours idle (100%).",
	})
	sheet, focus := records(t, File{Format: CSV, Separator: ','}, r), records(t, File{Format: FOCUS, Separator: ','}, r)
	require.Len(t, r.Items, 3)
	for at, row := range r.Items {
		inJSON, err := json.Marshal(row.GPUIdleSeconds)
		require.NoError(t, err)
		assert.Equal(t, map[string][]string{
			"root.physics.theory": {"4.00", "3.00", "4", "3", `{"nvidia.com/gpu":3}`, `{"nvidia.com/gpu":10800}`},
			"root.physics.lab":    {"2.00", "0", "2", "0", `{"nvidia.com/gpu":0}`, `{"nvidia.com/gpu":0}`},
			"root.bio":            {"0", "?", "0", "", "", "null"},
		}[*row.Queue], []string{
			layout.Use.Rows[at][4], layout.Use.Rows[at][5], sheet[at]["GPU-hours measured"], sheet[at]["GPU-hours measured idle"], focus[at]["x_GpuIdleHours"], string(inJSON),
		})
	}
	page := written(t, File{Format: HTML}, r)
	assert.Contains(t, page, "50% of the 6.00 that were measured")
	assert.Contains(t, page, "3.00 of 4.00")
}

func TestAPeriodWithoutMeasurementsHasNoIdleGPUFigure(t *testing.T) {
	for settings, noted := range map[string]bool{prices: false, measuring: true} {
		r := newRig(t, settings).fill(0, 1, threeGroups()).report("by=queue&from=2026-11-01T00:00&to=2026-11-01T01:00")
		assert.Equal(t, noted, strings.Contains(strings.Join(r.Notes, ""), "The use of GPUs was not measured"))
		assert.True(t, r.Complete)
		assert.NotContains(t, written(t, File{Format: HTML}, r), "GPU idle")
		assert.NotContains(t, written(t, File{Format: CSV, Separator: ','}, r), "measured idle")
	}
}
