package timetable

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

func parse(window string) (*config.Config, yamlfile.Problems) {
	return config.Parse(nil, []byte("buffers: [{name: b, requests: {cpu: 1}, schedule: [{for: 1h, "+window+"}]}]"))
}

func planOf(t *testing.T, window string) Plan {
	parsed, problems := parse("seats: 10, " + window)
	require.Empty(t, problems.Errors())
	return Plan{Buffer: &parsed.Settings.Buffers[0]}
}

func starts(plan Plan, from string, days int) (times []string) {
	first, _ := time.Parse(time.DateOnly, from)
	for _, window := range plan.Between(first, first.AddDate(0, 0, days)) {
		times = append(times, window.Start.Format("Jan 2 15:04"))
	}
	return times
}

func TestClockChanges(t *testing.T) {
	for _, test := range []struct {
		name, cron, zone, from string
		want                   []string
	}{
		{"a class keeps its local time", "0 10 * * *", "America/Chicago", "2027-03-13", []string{"Mar 13 16:00", "Mar 14 15:00"}},
		{"a skipped time comes at the change", "30 2 * * *", "America/Chicago", "2027-03-14", []string{"Mar 14 08:00", "Mar 15 07:30"}},
		{"skipped times come once", "10,40 2 14 3 *", "America/Chicago", "2027-03-14", []string{"Mar 14 08:00"}},
		{"a repeated time comes once", "30 1 * * *", "America/Chicago", "2027-11-07", []string{"Nov 7 06:30", "Nov 8 07:30"}},
		{"also east of Greenwich", "30 2 * * *", "Europe/Vienna", "2027-10-31", []string{"Oct 31 00:30", "Nov 1 01:30"}},
		{"a skipped midnight", "0 0 * * *", "America/Santiago", "2026-09-06", []string{"Sep 6 04:00", "Sep 7 03:00"}},
	} {
		assert.Equal(t, test.want, starts(planOf(t, fmt.Sprintf("cron: %q, timezone: %s", test.cron, test.zone)), test.from, 2), test.name)
	}
}

func TestTermDatesAndExceptionsAreLocalDays(t *testing.T) {
	plan := planOf(t, `cron: "0 8 * * MON,WED", timezone: Pacific/Auckland, from: 2027-05-03, until: 2027-05-26,
  except: [2027-05-05, 2027-05-17..2027-05-19]`)
	assert.Equal(t, []string{"May 2 20:00", "May 9 20:00", "May 11 20:00", "May 23 20:00", "May 25 20:00"}, starts(plan, "2027-01-01", 365))
}

func TestTheLeadIsMeasuredUnlessGiven(t *testing.T) {
	plan := planOf(t, `cron: "@daily"`)
	window := plan.Buffer.Schedule[0]
	assert.Equal(t, 10*time.Minute, plan.Lead(window))
	plan.Boot, plan.Buffer.Images = 13*time.Minute, []string{"lab"}
	assert.Equal(t, 18*time.Minute, plan.Lead(window))
	window.Lead = new(time.Duration(0))
	assert.Zero(t, plan.Lead(window))
}

func TestBadWindowsAreRefused(t *testing.T) {
	for keys, want := range map[string]string{
		"seats: 1, from: 03/05/2027":                    "a day cannot be",
		"seats: 1, except: [2027-02-30]":                "a day cannot be",
		"seats: 1, except: [2027-02-03..2027-02-02]":    "the last day is before the first",
		"seats: 1, from: 2027-09-01, until: 2027-01-30": "the last day is before the first",
		"nodes: 2":     "nodes needs the buffer's pool",
		"seats: 10001": "at most 10000 seats",
	} {
		_, problems := parse(`cron: "@daily", ` + keys)
		require.Len(t, problems.Errors(), 1, keys)
		assert.Contains(t, problems.String(), want)
	}
}

func TestSeatsPerNodeIsBoundByTheScarcest(t *testing.T) {
	seat := resources.FromMap(map[string]int64{"cpu": 100, "memory": 3 << 30})
	assert.Equal(t, 21, SeatsPerNode(seat, resources.FromMap(map[string]int64{"cpu": 8000, "memory": 64 << 30})))
	assert.Equal(t, 9, SeatsPerNode(seat, resources.FromMap(map[string]int64{"cpu": 8000, "memory": 64 << 30, "pods": 9})))
	assert.Zero(t, SeatsPerNode(seat, nil))
}

func TestClassesAddUpAndSpareSeatsDoNot(t *testing.T) {
	open := []state.Window{{Seats: 30, Taken: 10}, {Seats: 5}, {Seats: 8, Refilled: true}}
	assert.Equal(t, 25, Wanted(3, open, 0))
	assert.Equal(t, 8, Wanted(3, open, 24))
}

func TestADailyWindowOpensOnceEachDayInEveryZone(t *testing.T) {
	zones := []string{"Europe/Dublin", "America/Havana", "Australia/Lord_Howe", "Africa/Casablanca", "Asia/Kathmandu", "America/Denver"}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		hour, minute, name := random.IntN(4), random.IntN(60), zones[random.IntN(len(zones))]
		window := planOf(t, fmt.Sprintf(`cron: "%d %d * * *", timezone: %s`, minute, hour, name)).Buffer.Schedule[0]
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		last := window.Next(time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC))
		for range 400 {
			next := window.Next(last)
			local := next.In(zone)
			change, _ := local.ZoneBounds()
			nextDay, onTime := local.Weekday() == (last.In(zone).Weekday()+1)%7, local.Hour() == hour && local.Minute() == minute || next.Equal(change)
			askedLater := window.Next(last.Add(time.Duration(random.Int64N(int64(2 * time.Hour)))))
			if !nextDay || !onTime || askedLater != next {
				t.Fatalf("seed %d: after %s comes %s, or %s if asked later", seed, last.In(zone), local, askedLater.In(zone))
			}
			last = next
		}
	}
}
