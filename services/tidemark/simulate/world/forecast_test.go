package world

import (
	"fmt"
	"os"
	"regexp"
	"sort"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAForecastSeatsTheSecondWeeksClassAndSitsOutAHoliday(t *testing.T) {
	const text = `warmUp: 168h
duration: 24h
autoscaler: {scanInterval: 1m}
pools: [{name: p, allocatable: {cpu: 8}}]
tidemark: {buffers: [{name: b, requests: {cpu: 1}, forecast: {max: 100}}]}
workload:
  classes: [{name: c, cron: "0 9,11,13,15 * * MON", users: 40, attendance: 1, over: 10m, stay: 30m, forgotten: 0, requests: {cpu: 1}}]
  batches: [{name: tiny, cron: "0 23 * * *", jobs: 1, runFor: 1m, requests: {cpu: 10m}}]
`
	assert.Greater(t, play(t, "tidemark", text, "").OnTime, 0.9)
	cold, holiday := play(t, "mark-all", text, ""), play(t, "tidemark", text+"  holidays: [2027-01-11]", "")
	assert.Less(t, cold.OnTime, 0.2)
	assert.Less(t, holiday.NodeHours, cold.NodeHours/2)
}

// BenchmarkForecast compares the forecast with the smallest fixed buffer, in steps of eight seats,
// that seats 95% on time, or as many as the forecast where that is fewer.
func BenchmarkForecast(b *testing.B) {
	example, err := os.ReadFile("../../../../examples/simulate/classroom.yaml")
	require.NoError(b, err)
	// The clocks change on the day before the measured week.
	autumn := strings.Replace(string(example), "2027-01-18", "2027-10-18", 1)
	top, _, _ := strings.Cut(autumn, "workload:")
	for _, c := range []struct{ name, text string }{
		{"classroom", autumn},
		{"holiday", autumn + "  holidays: [2027-10-25, 2027-11-04]\n"},
		{"irregular", strings.ReplaceAll(autumn, ", users:", ", shift: 3h, users:")},
		{"steady", top + `workload: {officeHours: [{name: a, cron: "0 * * * *", users: 20, over: 2h, stay: 90m, requests: *seat}]}`},
		{"scattered", top + `workload: {officeHours: [{name: a, cron: "0 8 * * MON-FRI", users: 25, over: 10h, stay: 1h, forgotten: 0, requests: *seat}]}`},
		{"first-week", strings.NewReplacer("2027-10-18", "2027-10-31", "warmUp: 336h", "warmUp: 24h").Replace(autumn)},
	} {
		for seed := 301; seed <= 303; seed++ {
			b.Run(fmt.Sprint(c.name, "/", seed), func(b *testing.B) {
				text := fmt.Sprintf("seed: %d\n%s", seed, c.text)
				// A fixed buffer learns nothing, so a day's warm-up gives it the same week.
				short := strings.NewReplacer("2027-10-18", "2027-10-31", "warmUp: 336h", "warmUp: 24h").Replace(text)
				for b.Loop() {
					forecast, fixed := play(b, "tidemark", text, ""), map[int]Result{}
					seats := 8 * sort.Search(31, func(i int) bool {
						fixed[8*i] = play(b, "tidemark", regexp.MustCompile(`replicas: 16\s+forecast: .*`).ReplaceAllString(short, fmt.Sprint("replicas: ", 8*i)), "")
						return fixed[8*i].OnTime >= min(0.95, forecast.OnTime)
					})
					require.Equal(b, forecast.Pods, fixed[seats].Pods)
					b.ReportMetric(100*forecast.OnTime, "%on-time")
					b.ReportMetric(forecast.Idle, "idle-hours")
					b.ReportMetric(float64(seats), "fixed-seats")
					b.ReportMetric(fixed[seats].Idle, "fixed-idle-hours")
				}
			})
		}
	}
}
