package config

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBudgetsAndPricesThatCannotBeMeantAreRefused(t *testing.T) {
	budget := func(keys string) string { return "budgets: [{name: b, queue: root.a, " + keys + "}]" }
	for settings, want := range map[string]string{
		budget("hours: {cpu: 1}"):                                          "does not say for how long",
		budget("from: 2027-01-01, hours: {cpu: 1}"):                        "does not say for how long",
		budget("from: 2027-01-01, until: 2030-01-01, hours: {cpu: 1}"):     "over two years",
		budget("from: 2027-02-01, until: 2027-01-01, hours: {cpu: 1}"):     "before the first",
		budget("period: weekly, hours: {cpu: 1}"):                          `did you mean "week"`,
		budget("period: day, hours: {}"):                                   "has no hours",
		budget("period: day, hours: {gpu: 1}"):                             "such as nvidia.com/gpu",
		budget("period: day, hours: {cpu: 20h}"):                           "without a unit",
		budget("period: day, hours: {cpu: 30m}"):                           "without a unit",
		budget("period: day, hours: {cpu: -1}"):                            "without a unit",
		budget("period: day, hours: {memory: 100}"):                        "one GiB for 100 hours",
		"prices: [{pool: a, pricePerHour: 1}, {pool: a, pricePerHour: 2}]": "two prices",
		"prices: [{pool: a, pricePerHour: $3}]":                            "write a number",
		"ledger: {timezone: Berlin}":                                       "unknown time zone",
		"ledger: {currency: €}":                                            "three letters",
	} {
		config, problems := ParseEdit(nil, []byte(settings))
		assert.Nil(t, config, settings)
		assert.Contains(t, problems.String(), want, settings)
	}
	assert.Equal(t, "EUR", parseClean(t, "", "ledger: {currency: eur}").Settings.Ledger.Currency)
	assert.Equal(t, Hours{"cpu": 0.5, "memory": 100 << 30, "nvidia.com/gpu": 0},
		parseClean(t, "", budget("period: Day, hours: {vcore: 0.5, memory: 100Gi, nvidia.com/gpu: 0}")).Settings.Budgets[0].Hours)
}

func TestABudgetsPeriodsFollowOneAnother(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, name := range []string{"UTC", "Europe/Berlin", "America/Santiago", "Pacific/Kiritimati"} {
		for period, count := range map[string]int{"day": 365, "week": 53, "month": 13, `""`: 1} {
			settings := parseClean(t, "", "ledger: {timezone: "+name+"}\nbudgets: [{name: b, queue: root.a, from: 2026-01-15, until: 2027-01-14, hours: {cpu: 1}, period: "+period+"}]").Settings
			budget, zone := settings.Budgets[0], settings.Ledger.Zone()
			at := Midnight(2026, time.January, 15, zone)
			_, holds := budget.PeriodAt(at.Add(-time.Second), zone)
			assert.False(t, holds)
			for i := range count {
				first, _ := budget.PeriodAt(at, zone)
				require.Equal(t, BudgetPeriod{at, first.End, i+1 < count}, first, "%s, %s", name, period)
				within, _ := budget.PeriodAt(at.Add(time.Duration(random.Int64N(int64(first.End.Sub(at))))), zone)
				require.Equal(t, first, within)
				if at = first.End; period == "week" && first.Renews {
					assert.Equal(t, time.Monday, at.In(zone).Weekday())
				}
			}
			_, holds = budget.PeriodAt(at, zone)
			assert.False(t, holds)
		}
	}
}

func TestANodeHasTheNarrowestPriceOfItsDay(t *testing.T) {
	settings := parseClean(t, "", `
ledger: {timezone: Europe/Berlin}
prices:
  - {pool: gpu, pricePerHour: 4, from: 2027-01-01}
  - {pool: gpu, pricePerHour: 3}
  - {instanceType: big, pricePerHour: 7}
  - {pool: gpu, instanceType: big, pricePerHour: 0, from: 2027-01-01}
`).Settings
	newYear := time.Date(2026, 12, 31, 23, 0, 0, 0, time.UTC)
	price := func(pool, instanceType string, at time.Time) float64 {
		if perHour, known := settings.PriceOf(pool, instanceType, at); known {
			return perHour
		}
		return -1
	}
	before := newYear.Add(-time.Second)
	assert.Equal(t, []float64{3, 4, 7, 0, 7, -1}, []float64{
		price("gpu", "", before), price("gpu", "small", newYear), price("gpu", "big", before), price("gpu", "big", newYear), price("", "big", newYear), price("cpu", "", newYear),
	})
}
