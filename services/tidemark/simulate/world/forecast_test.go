package world

import (
	"testing"

	"github.com/stretchr/testify/assert"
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
