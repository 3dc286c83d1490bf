package report

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

func TestItemsAreRealPodsAndHaveEveryName(t *testing.T) {
	r := newRig(t, "").fill(0, 10, threeGroups()).report("by=user")
	assert.Equal(t, map[string]float64{"ada": 60, "bo": 20, "": 20}, gpuHours(r.Items, "user"))
	assert.Equal(t, map[string]float64{"gpu": 60, "spare": 0}, gpuHours(r.Overhead, "pool"))
	assert.EqualValues(t, 20*3600, r.Items[0].BorrowedSeconds[gpu])
	assert.Empty(t, r.Overhead[0].BorrowedSeconds)
	assert.True(t, r.Complete)
	assert.Nil(t, r.Bill)
	text, err := json.Marshal(r.Items[1])
	require.NoError(t, err)
	assert.Contains(t, string(text), `{"kind":"pods","user":"","resourceSeconds":{`)
}

func TestFiltersAndDepth(t *testing.T) {
	r := newRig(t, "").fill(0, 1, threeGroups())
	for parameters, want := range map[string]map[string]float64{
		"depth=1":                    {"root.physics": 8, "root.bio": 2},
		"queue=Physics":              {"root.physics.theory": 6, "root.physics.lab": 2},
		"queue=root.phys":            {},
		"group=phd":                  {"root.physics.lab": 2},
		"user=":                      {"root.bio": 2},
		"user=ada&user=bo&queue=bio": {},
	} {
		assert.Equal(t, want, gpuHours(r.report(parameters).Items, "queue"), parameters)
	}
	assert.Contains(t, r.report("user=nobody").Notes, "Nothing in this period matches the filters.")
}

func TestDaysOfAnotherZone(t *testing.T) {
	r := newRig(t, "").fill(0, 96, tableOf(use{Key: pods("root.a", "ada", ""), gpus: 1}))
	tokyo := r.report("by=day&timezone=Asia/Tokyo&from=2026-11-02")
	assert.Equal(t, map[string]float64{"2026-11-02": 24, "2026-11-03": 24, "2026-11-04": 24, "2026-11-05": 9}, gpuHours(tokyo.Items, "day"))
	assert.Empty(t, tokyo.Notes)
	india := strings.Join(r.report("by=day&timezone=Asia/Kolkata&from=2026-11-02&to=2026-11-03").Notes, " ")
	assert.Contains(t, india, "from 1 Nov 2026 23:30 to 3 Nov 2026 23:30")
	assert.Contains(t, india, "up to 30m early or late")
}

func TestWhatIsNotKnownIsNeverZero(t *testing.T) {
	r := newRig(t, prices)
	r.now = hour(5)
	assert.True(t, r.report("").Unknown(), "the ledger has not begun")
	r.fill(24, 48, threeGroups()).fill(96, 100, threeGroups())
	r.now = hour(130)
	for parameters, want := range map[string]string{
		"from=2026-11-01&to=2026-11-01":             "had not begun",
		"from=2026-11-03&to=2026-11-04":             "from 3 Nov 2026 00:00 to 5 Nov 2026 00:00 (2d): they were never stored",
		"from=2026-11-06":                           "since 5 Nov 2026 04:00 is not counted yet",
		"from=2026-11-02T10:05&to=2026-11-02T10:10": "too short",
	} {
		report := r.report(parameters)
		assert.True(t, report.Unknown(), parameters)
		assert.False(t, report.Complete)
		assert.Nil(t, report.Bill)
		assert.ErrorContains(t, CheckFOCUS(report), want)
		for _, file := range []File{{Format: CSV, Separator: ','}, {Format: HTML}} {
			text := written(t, file, report)
			assert.Contains(t, text, want)
			assert.Contains(t, text, "does not mean that nothing was used")
			assert.NotContains(t, text, "Total")
		}
	}
	month := r.report("")
	assert.EqualValues(t, 28*3600, month.CountedSeconds)
	assert.Len(t, month.Notes, 3)
	for _, format := range []string{CSV, FOCUS, HTML} {
		for _, note := range month.Notes {
			assert.Contains(t, written(t, File{Format: format, Separator: ','}, month), note, format)
		}
	}
	assert.True(t, r.report("from=2026-11-02&to=2026-11-02").Complete)
}

func TestManyGapsAreSummedUp(t *testing.T) {
	coverage := ledger.Coverage{Period: ledger.Period{Start: hour(0), End: hour(100)}, Through: hour(100)}
	for n := range 14 {
		coverage.Gaps = append(coverage.Gaps, ledger.Gap{Period: ledger.Period{Start: hour(2 * n), End: hour(2*n + 1)}, Cause: ledger.Vanished, Pods: 2})
	}
	notes := shortfalls(coverage, time.UTC, hour(100))
	require.Len(t, notes, 11)
	assert.Contains(t, notes[0], "2 pods and 0 nodes")
	assert.Contains(t, notes[10], "4 later gaps, 4h in all")
	assert.Equal(t, 100*time.Hour, counted(coverage))
}

func TestRowsCountsThoseOfEveryDay(t *testing.T) {
	query, err := ParseQuery(url.Values{"by": {"day"}}, time.UTC, hour(72))
	require.NoError(t, err)
	builder := NewBuilder(query, nil)
	builder.Add(ledger.Period{Start: hour(0), End: hour(24)}, threeGroups())
	builder.Add(ledger.Period{Start: hour(24), End: hour(48)}, threeGroups())
	assert.Equal(t, 8, builder.Rows())
}

func TestTheBillIsSplit(t *testing.T) {
	r := newRig(t, prices).fill(0, 10, threeGroups()).report("by=user")
	assert.Equal(t, &api.Bill{Currency: "USD", Total: 21000, Unpriced: []api.Unpriced{}}, r.Bill)
	assert.Equal(t, api.Cost{Direct: 7500, IdleShare: 4500, Total: 12000}, *r.Items[0].Cost)
	assert.Equal(t, api.Cost{Direct: 2500, IdleShare: -2500}, *r.Overhead[0].Cost)
	assert.Equal(t, api.Cost{Direct: 1000, Total: 1000}, *r.Overhead[2].Cost, "nobody used that pool")
}

func TestAPriceHoldsFromItsDayAndNoNodeIsFree(t *testing.T) {
	r := newRig(t, `prices: [{instanceType: big, from: 2026-11-02, pricePerHour: 1}, {instanceType: big, from: 2026-11-03, pricePerHour: 2}]`).
		fill(0, 72, tableOf(use{Key: pods("root.a", "ada", "gpu"), nodes: 1, instanceType: "big"}, use{Key: pods("root.a", "bo", ""), nodes: 1})).report("by=user")
	assert.EqualValues(t, 7200, r.Bill.Total)
	assert.False(t, r.Complete)
	assert.Contains(t, r.Notes[0], "nodes in no pool (72.00 node-hours); pool gpu, type big (24.00 node-hours)")
	rows := Lay(r, Narrow, MaxRows).Use.Rows
	assert.Contains(t, rows[0], ">72.00")
	assert.Contains(t, rows[1], "no price")
	assert.Empty(t, records(t, File{Format: CSV, Separator: ','}, r)[1]["cost (USD)"])
}

func TestEveryReportOfAPeriodAgreesToTheCent(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		var uses []use
		bill, perHour := 0.0, []float64{0.37, 31.218, 1.003}
		for range 60 {
			pool := random.IntN(3)
			key := pods(fmt.Sprint("root.q", random.IntN(3)), fmt.Sprint("u", random.IntN(12)), fmt.Sprint("p", pool))
			if pool == 2 || random.IntN(4) == 0 {
				key = ledger.Key{Kind: []ledger.Kind{ledger.Warm, ledger.Others, ledger.Unrequested}[random.IntN(3)], Pool: key.Pool}
			}
			// These survive the ledger's rounding.
			nodes := float64(1+random.IntN(64)) / 1024
			uses, bill = append(uses, use{Key: key, nodes: nodes}), bill+nodes*perHour[pool]*26
		}
		r := newRig(t, `prices: [{pool: p0, pricePerHour: 0.37}, {pool: p1, pricePerHour: 31.218}, {pool: p2, pricePerHour: 1.003}]`).fill(0, 26, tableOf(uses...))
		for _, parameters := range []string{"by=user", "by=pool", "by=day,queue", "by=queue,user,group,namespace,pool,model"} {
			for _, bound := range []int{maxCharges, 5} {
				report := r.report(parameters, func(b *Builder) { b.biller.maxCharges = bound })
				rest := sumOf(report.Overhead, true).Cost
				require.EqualValues(t, math.Round(bill*100), report.Bill.Total, seed)
				require.Equal(t, report.Bill.Total, report.Sum.Cost.Total+rest.Total, seed)
				require.Equal(t, report.Bill.Total, report.Sum.Cost.Direct+rest.Direct, seed)
			}
		}
		for _, row := range r.report("by=user").Items {
			require.Equal(t, []api.ReportRow{row}, r.report("by=user&user="+*row.User).Items, seed)
			require.Equal(t, row.Cost, r.report("by=queue,pool&user="+*row.User).Sum.Cost, seed)
		}
	}
}
