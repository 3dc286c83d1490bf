package world

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

var (
	comparedSeeds = flag.String("forecast-seeds", "", "compare the forecast with fixed buffers on these comma-separated seeds")
	comparesFixed = flag.Bool("forecast-fixed", true, "search for the fixed buffers too, which takes most of the time")
)

// fixedSizes are the buffers that are tried. A larger one is taken to seat no fewer people, and to cost no less.
var fixedSizes = []int{0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 120, 128, 136, 144, 152, 160, 176, 192, 208, 240}

const (
	// The clocks change on the day before the measured week.
	thirdWeek, firstWeek = "start: 2027-10-18\nwarmUp: 337h\n", "start: 2027-11-01\n"
	// A fixed buffer learns nothing, so a day's warm-up gives it the same week.
	thirdWeekAlone = "start: 2027-10-31\nwarmUp: 25h\n"

	forecasting = "replicas: 16\n      forecast: {max: 300, timezone: Europe/Berlin}"
	noReserve   = "replicas: 16\n      forecast: {max: 300, timezone: Europe/Berlin, maxReserve: 0}"
	// timetable has each class with all who are enrolled, as a department would write it.
	timetable = forecasting + `
      schedule:
        - {cron: "0 9 * * MON,WED", seats: 180, for: 20m, timezone: Europe/Berlin}
        - {cron: "0 11 * * TUE,THU", seats: 240, for: 20m, timezone: Europe/Berlin}
        - {cron: "0 14 * * MON,THU", seats: 90, for: 20m, timezone: Europe/Berlin}
        - {cron: "30 10 * * FRI", seats: 120, for: 20m, timezone: Europe/Berlin}`
)

// TestCompareTheForecast prints the table of docs/comparison.md.
func TestCompareTheForecast(t *testing.T) {
	if *comparedSeeds == "" {
		t.Skip("it takes minutes: give -forecast-seeds")
	}
	example, err := os.ReadFile("../../../../examples/simulate/classroom.yaml")
	require.NoError(t, err)
	classroom := regexp.MustCompile(`(?m)^(start|warmUp): .*\n`).ReplaceAllString(string(example), "")
	require.Contains(t, classroom, forecasting)
	top, _, _ := strings.Cut(classroom, "workload:")
	late := strings.ReplaceAll(classroom, ", users:", ", shift: 3h, users:")
	anyTime := strings.ReplaceAll(classroom, "0, over: 1", "0, shift: 24h, over: 1")
	fixed := map[string]Result{}
	for _, c := range []struct {
		name, load, week, buffer string
		imports, bursts          bool
	}{
		{name: "regular", load: classroom, week: thirdWeek, buffer: forecasting},
		{name: "holidays", load: classroom + "  holidays: [2027-10-25, 2027-11-04]\n", week: thirdWeek, buffer: forecasting},
		{name: "first-from-nothing", load: classroom, week: firstWeek, buffer: forecasting, bursts: true},
		{name: "first-no-reserve", load: classroom, week: firstWeek, buffer: noReserve},
		{name: "first-from-timetable", load: classroom, week: firstWeek, buffer: timetable},
		{name: "first-from-import", load: classroom, week: firstWeek, buffer: forecasting, imports: true},
		{name: "late", load: late, week: thirdWeek, buffer: forecasting, bursts: true},
		{name: "late-no-reserve", load: late, week: thirdWeek, buffer: noReserve},
		{name: "any-time", load: anyTime, week: thirdWeek, buffer: forecasting, bursts: true},
		{name: "slow-no-reserve", load: regexp.MustCompile(`over: 1.m`).ReplaceAllString(anyTime, "over: 1h"), week: firstWeek, buffer: noReserve},
		{name: "office", week: thirdWeek, buffer: forecasting,
			load: top + `workload: {officeHours: [{name: a, cron: "0 8 * * MON-FRI", users: 25, over: 10h, stay: 1h, forgotten: 0, requests: *seat}]}`},
		{name: "steady", week: thirdWeek, buffer: forecasting,
			load: top + `workload: {officeHours: [{name: a, cron: "0 * * * *", users: 20, over: 2h, stay: 90m, requests: *seat}]}`},
	} {
		for field := range strings.SplitSeq(*comparedSeeds, ",") {
			seed, err := strconv.Atoi(field)
			require.NoError(t, err)
			t.Run(fmt.Sprint(c.name, "/", seed), func(t *testing.T) {
				with := func(week, buffer string) string {
					return fmt.Sprintf("seed: %d\n%s%s\n", seed, week, strings.Replace(c.load, forecasting, buffer, 1))
				}
				text, alone := with(c.week, c.buffer), strings.Replace(c.week, thirdWeek, thirdWeekAlone, 1)
				if c.imports {
					text += fmt.Sprintf("history: {weeks: 2, seed: %d}\n", seed+1000)
				}
				forecast := play(t, "tidemark", text, "")
				line := fmt.Sprintf("%-26s %s", strings.TrimPrefix(t.Name(), "TestCompareTheForecast/"), figures(forecast))
				for _, share := range []float64{forecast.OnTime, min(0.95, forecast.OnTime)} {
					if !*comparesFixed {
						break
					}
					playFixed := func(i int) Result {
						text := with(alone, fmt.Sprint("replicas: ", fixedSizes[i]))
						if _, played := fixed[text]; !played {
							fixed[text] = play(t, "tidemark", text, "")
						}
						require.Equal(t, forecast.Pods, fixed[text].Pods)
						return fixed[text]
					}
					i := sort.Search(len(fixedSizes)-1, func(i int) bool { return playFixed(i).OnTime >= share })
					line += fmt.Sprintf(" | fixed %3d: %s", fixedSizes[i], figures(playFixed(i)))
				}
				if c.bursts {
					line += " | told at once: " + figures(play(t, "tidemark", with(alone, toldAtOnce(t, with(alone, forecasting))), ""))
				}
				fmt.Println(line)
			})
		}
	}
}

func figures(r Result) string {
	return fmt.Sprintf("%6.2f%% in time, mean wait %3.0f s, %4.0f node-hours", 100*r.OnTime, r.WaitsByDevices[0].Total/float64(r.Pods), r.NodeHours)
}

// toldAtOnce is the best that a reaction could do: a buffer of 16 that is told how large each class
// is in the minute in which its first person comes, and has seats to spare for the others who come meanwhile.
func toldAtOnce(t *testing.T, text string) string {
	s, _ := scenario.Read("s.yaml", []byte(text))
	jobs, err := workload.Build(s, workload.File{}, func(string) {})
	require.NoError(t, err)
	type class struct {
		name  string
		first time.Time
	}
	sizes, latest := map[class]int{}, map[string]class{}
	for _, job := range jobs {
		if !slices.ContainsFunc(s.Workload.Classes, func(p scenario.People) bool { return p.Name == job.Name }) {
			continue
		}
		if job.Arrives.Sub(latest[job.Name].first) > time.Hour {
			latest[job.Name] = class{job.Name, job.Arrives.UTC()}
		}
		sizes[latest[job.Name]]++
	}
	buffer := "replicas: 16\n      lead: 0s\n      timezone: UTC\n      schedule:"
	for _, c := range slices.SortedFunc(maps.Keys(sizes), func(a, b class) int { return a.first.Compare(b.first) }) {
		buffer += fmt.Sprintf("\n        - {cron: %q, seats: %d, for: 20m}", c.first.Format("4 15 2 1 *"), sizes[c]+32)
	}
	return buffer
}
