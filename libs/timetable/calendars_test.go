package timetable

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// monday is 4 January 2027.
var monday = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

// bufferOf gives every calendar the same events, each of which has | between its lines.
func bufferOf(t testing.TB, keys string, events ...string) Plan {
	text := "BEGIN:VCALENDAR\n"
	for _, e := range events {
		text += "BEGIN:VEVENT\n" + strings.ReplaceAll(e, "|", "\n") + "\nEND:VEVENT\n"
	}
	_, parsed, problems := config.Examine("file", []byte("buffers: [{name: b, requests: {cpu: 1}, "+keys+"}]"),
		config.Circumstances{Beside: func(string) ([]byte, error) { return []byte(text + "END:VCALENDAR"), nil }})
	require.Empty(t, problems.Errors())
	return Plan{Buffer: &parsed.Settings.Buffers[0], Calendars: CalendarsOf(parsed.Calendars)}
}

func TestWindowsKeepTheirBuffersZoneAndHolidays(t *testing.T) {
	plan := bufferOf(t, `timezone: Pacific/Auckland, holidays: [2027-01-05..2027-01-06], holidayCalendar: h.ics, schedule: [
  {cron: "0 8 * * MON-FRI", for: 1h, seats: 1, until: 2027-01-08},
  {cron: "0 8 * * MON-FRI", for: 1h, seats: 1, until: 2027-01-08, timezone: UTC},
  {at: 2027-01-07 12:00, for: 1h, seats: 1}, {at: "2027-01-05T12:00:00+01:00", for: 1h, seats: 1},
  {calendar: h.ics, from: 2027-01-04, until: 2027-01-09, except: [2027-01-08]}]`,
		"DTSTART;VALUE=DATE:20270107", "DTSTART:20270101T100000|DURATION:PT1H|RRULE:FREQ=DAILY|DESCRIPTION:seats: 1")
	assert.Equal(t, []string{
		"Jan 3 19:00", "Jan 3 21:00", "Jan 4 08:00", "Jan 5 11:00", "Jan 6 23:00", "Jan 7 19:00", "Jan 8 08:00", "Jan 8 21:00",
	}, starts(plan, "2027-01-03", 30))
}

func TestEndlessHolidaysEndTheSearch(t *testing.T) {
	plan := bufferOf(t, `holidayCalendar: h.ics, schedule: [{cron: "0 * * * *", for: 1h, seats: 1}]`, "DTSTART;VALUE=DATE:20270101|RRULE:FREQ=DAILY")
	for window := range plan.Windows(plan.Buffer.Schedule[0], monday) {
		t.Fatal(window)
	}
}

func TestACalendarIsSearchedOnlyWhereItCanGiveAWindow(t *testing.T) {
	const hourly = "DTSTART:20260101T000000Z|RRULE:FREQ=HOURLY"
	for keys, want := range map[string]int{"seats: 1, until: 2026-12-01": 0, "seats: 1, from: 2028-06-01, until: 2028-06-01": 24, "for: 1h": 0} {
		plan := bufferOf(t, "schedule: [{calendar: c.ics, "+keys+"}]", hourly)
		work := testing.AllocsPerRun(1, func() {
			assert.Len(t, slices.Collect(plan.Windows(plan.Buffer.Schedule[0], monday)), want, keys)
		})
		assert.Less(t, work, 500.0, keys)
	}
}

func TestALessonOutlastsItsEntrysLastDay(t *testing.T) {
	plan := bufferOf(t, "schedule: [{calendar: c.ics, seats: 1, until: 2027-01-04}]", "DTSTART:20270104T090000Z|DURATION:P1W")
	assert.Equal(t, []string{"Jan 4 09:00"}, starts(plan, "2027-01-09", 1))
}

func TestAnEntrysDaysAreThoseOfEachLessonsZone(t *testing.T) {
	plan := bufferOf(t, "schedule: [{calendar: c.ics, seats: 1, from: 2027-02-01, until: 2027-02-01}]",
		"DTSTART;TZID=Pacific/Auckland:20270101T000000|RRULE:FREQ=DAILY", "DTSTART;TZID=Pacific/Honolulu:20270101T233000|RRULE:FREQ=DAILY")
	assert.Equal(t, []string{"Jan 31 11:00", "Feb 2 09:30"}, starts(plan, "2027-01-03", 60))
}

func TestAnEntryGivesEventsWhatTheyLack(t *testing.T) {
	plan := bufferOf(t, `lead: 5m, pool: p, schedule: [{calendar: c.ics, seats: 20, for: 45m}]`,
		"SUMMARY:bare|DTSTART:20270104T090000Z", "SUMMARY:Reading week|DTSTART:20270104", "SUMMARY:off|DTSTART:20270104T100000Z|DESCRIPTION:seats: 0",
		"SUMMARY:big|DTSTART;TZID=Europe/Rome:20270105T090000|DURATION:PT2H|DESCRIPTION:nodes: 2", "SUMMARY:all day|DTSTART:20270106|DESCRIPTION:replicas: 4")
	plan.SeatsPerNode = 7
	at := func(hours float64) time.Time { return monday.Add(time.Duration(hours * float64(time.Hour))) }
	window := func(start, end float64, zone string, seats int, refilled bool, event string) state.Window {
		return state.Window{WarmFrom: at(start).Add(-5 * time.Minute), Start: at(start), End: at(end), Timezone: zone, Seats: seats, Refilled: refilled, Event: event}
	}
	want := []state.Window{window(9, 9.75, "UTC", 20, false, "bare"), window(32, 34, "Europe/Rome", 14, true, "big"), window(48, 72, "UTC", 4, true, "all day")}
	assert.Equal(t, want, plan.Between(monday, at(100)))
	assert.Equal(t, want, plan.Between(at(9.5), at(48)), "one that is under way, and one that only warms")
}

func TestEachLessonComesOnceWheneverItIsAskedFor(t *testing.T) {
	plan := bufferOf(t, `lead: 0s, schedule: [{calendar: c.ics, seats: 1}]`,
		"DTSTART;TZID=America/Denver:20261001T230000|DURATION:PT50H|RRULE:FREQ=DAILY;INTERVAL=3", "DTSTART:20270301T000000Z|RRULE:FREQ=WEEKLY")
	year := plan.Between(monday, monday.AddDate(1, 0, 0))
	require.Len(t, year, 123+44)
	for seed := range uint64(50) {
		from := monday.Add(time.Duration(rand.New(rand.NewPCG(seed, 0)).IntN(200*24)) * time.Hour)
		var want []state.Window
		for _, window := range year {
			if window.End.After(from) && window.Start.Before(from.Add(90*day)) {
				want = append(want, window)
			}
		}
		require.Equal(t, want, plan.Between(from, from.Add(90*day)), "seed %d", seed)
	}
}

func TestATermEndsWithItsLastLessonAndCountsWholeNodes(t *testing.T) {
	plan := bufferOf(t, `lead: 30m, replicas: 1, timezone: Europe/Oslo, schedule: [{calendar: c.ics}]`,
		"DTSTART:20270105T090000|DURATION:PT90M|RRULE:FREQ=WEEKLY;COUNT=12|DESCRIPTION:seats: 25")
	plan.SeatsPerNode = 10
	term := plan.Term(Days{First: monday}, monday.Add(-100*day))
	// There are 79 days with one node, and two more nodes for two hours a week.
	assert.Equal(t, Load{
		From: monday.Add(-time.Hour), Until: monday.Add(79*day - time.Hour),
		Opened: 12, PeakSeats: 25, SeatHours: 79*24 + 12*2*24, PeakNodes: 3, NodeHours: 79*24 + 12*2*2,
	}, term.Load)
	require.Len(t, term.Weeks, 12)
	assert.InDelta(t, 168+4, term.Weeks[3].NodeHours, 0)
}

func TestATermWithoutAnEndIsBounded(t *testing.T) {
	hourly := bufferOf(t, `lead: 0s, schedule: [{cron: "@hourly", for: 30m, seats: 2}]`).Term(Days{}, monday)
	assert.Equal(t, []int{16 * 168, 16 * 168}, []int{hourly.Opened, int(hourly.SeatHours)})
	busy := bufferOf(t, `lead: 0s, schedule: [{cron: "* * * * *", for: 1m, seats: 1}]`).Term(Days{}, monday)
	assert.True(t, busy.Cut)
	assert.InDelta(t, busy.Until.Sub(busy.From).Hours(), busy.SeatHours, 1e-6)
}

func TestATermsHoursAreThoseThatWouldBeWanted(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var entries []string
		for range 5 {
			entries = append(entries, fmt.Sprintf(`{cron: "0 %d * * *", for: %dh, %s: %d}`,
				random.IntN(24), 1+random.IntN(30), []string{"seats", "replicas"}[random.IntN(2)], 1+random.IntN(40)))
		}
		plan, want := bufferOf(t, "lead: 1h, replicas: 6, schedule: ["+strings.Join(entries, ", ")+"]"), 0
		for at := monday; at.Before(monday.Add(2 * day)); at = at.Add(time.Hour) {
			want += Wanted(plan.Spare(), plan.Between(at, at.Add(time.Second)), 0)
		}
		require.InDelta(t, want, plan.Term(Days{monday, monday.Add(day)}, monday).SeatHours, 0, "seed %d", seed)
	}
}

func TestTheDaysOfAPreviewAreChecked(t *testing.T) {
	for days, want := range map[[2]string]string{{"4/1/2027", ""}: "a day cannot be", {"", "2026-12-01"}: "before the first", {"2027-01-01", "2029-01-01"}: "at most a year"} {
		_, err := ParseDays(days[0], days[1], monday)
		assert.ErrorContains(t, err, want)
	}
}

// The calendar has as many events as one may, and a tenth of them are weekly.
func BenchmarkAnHourOfALargeCalendar(b *testing.B) {
	var events []string
	for i := range 10_000 {
		events = append(events, "DTSTART;TZID=Europe/Rome:"+monday.Add(time.Duration(i-9000)*5*time.Hour).Format("20060102T150405")+"|DURATION:PT1H")
		if i%10 == 0 {
			events[i] += "|RRULE:FREQ=WEEKLY"
		}
	}
	plan := bufferOf(b, `schedule: [{calendar: c.ics, seats: 1}]`, events...)
	for b.Loop() {
		plan.Between(monday, monday.Add(time.Hour))
	}
}
