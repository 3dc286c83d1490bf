package world

import (
	"fmt"
	"strings"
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

const firstDay = `duration: 14h
autoscaler: {scanInterval: 1m}
pools: [{name: p, allocatable: {cpu: 8}}]
tidemark: {buffers: [{name: b, requests: {cpu: 1}, forecast: {max: 100}}]}
workload:
  classes: [{name: c, cron: "0 9,11,13 * * MON", users: 30, attendance: 1, over: 6m, stay: 30m, forgotten: 0, requests: {cpu: 1}}]
`

func TestAForecastSeatsItsFirstDayByWhatItIsGiven(t *testing.T) {
	withBuffer := func(keys string) Result {
		return play(t, "tidemark", strings.Replace(firstDay, "forecast: {max: 100}", keys, 1), "")
	}
	nothing, noReserve := play(t, "tidemark", firstDay, ""), withBuffer("forecast: {max: 100, maxReserve: 0}")
	assert.Greater(t, nothing.OnTime, 0.55, "all but the first class")
	assert.Less(t, noReserve.OnTime, 0.3)
	timetable := withBuffer(`forecast: {max: 100}, schedule: [{cron: "0 9,11,13 * * MON", seats: 30, for: 20m}]`)
	imported := play(t, "tidemark", firstDay+"history: {weeks: 1, seed: 2}", "")
	for name, r := range map[string]Result{"timetable": timetable, "imported": imported} {
		assert.Greater(t, r.OnTime, 0.95, name)
		assert.Less(t, r.NodeHours, nothing.NodeHours*0.75, name)
	}
}

func TestUnderASteadyLoadAForecastCostsWhatNoBufferDoes(t *testing.T) {
	const text = `warmUp: 32h
duration: 12h
autoscaler: {scanInterval: 1m}
pools: [{name: p, allocatable: {cpu: 32}}]
tidemark: {buffers: [{name: b, requests: {cpu: 1}, %s}]}
workload: {officeHours: [{name: a, cron: "0 * * * *", users: 20, over: 2h, stay: 90m, forgotten: 0, requests: {cpu: 1}}]}
`
	forecast, none := play(t, "tidemark", fmt.Sprintf(text, "forecast: {max: 100}"), ""), play(t, "tidemark", fmt.Sprintf(text, "replicas: 0"), "")
	assert.Equal(t, none.NodeHours, forecast.NodeHours)
	assert.Greater(t, forecast.OnTime, 0.95)
}
