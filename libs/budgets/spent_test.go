package budgets

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

var (
	monday  = time.Date(2030, 1, 7, 0, 0, 0, 0, time.UTC)
	oneCore = resources.List{{Name: resources.CPU, Value: resources.Thousandths}}
)

func settingsOf(t *testing.T, text string) *config.Settings {
	parsed, problems := config.ParseEdit(nil, []byte(text))
	require.NotNil(t, parsed, "%v", problems)
	return &parsed.Settings
}

func TestFiguresApplyToWhatTheyMeasured(t *testing.T) {
	settings := settingsOf(t, "budgets: [{name: b, queue: root.Lab, per: user, period: week, hours: {cpu: 2}}]")
	for name, test := range map[string]struct {
		edit  func(*cluster.BudgetSpending, *cluster.Account)
		stops bool
	}{
		"as stored":         {func(*cluster.BudgetSpending, *cluster.Account) {}, true},
		"renamed":           {func(b *cluster.BudgetSpending, _ *cluster.Account) { b.Name = "old" }, true},
		"a second short":    {func(b *cluster.BudgetSpending, _ *cluster.Account) { b.Seconds["ada"]-- }, false},
		"last week":         {func(b *cluster.BudgetSpending, _ *cluster.Account) { b.Start = monday.AddDate(0, 0, -7) }, false},
		"another resource":  {func(b *cluster.BudgetSpending, _ *cluster.Account) { b.Resource = resources.Memory }, false},
		"of a whole queue":  {func(b *cluster.BudgetSpending, _ *cluster.Account) { b.PerUser = false }, false},
		"of the parent":     {func(b *cluster.BudgetSpending, _ *cluster.Account) { b.Queue = "root" }, false},
		"another user":      {func(_ *cluster.BudgetSpending, a *cluster.Account) { a.User = "Ada" }, false},
		"a like queue name": {func(_ *cluster.BudgetSpending, a *cluster.Account) { a.Queue = "root.labs" }, false},
	} {
		stored := cluster.BudgetSpending{Name: "b", Queue: "root.lab", PerUser: true, Resource: resources.CPU, Start: monday, Seconds: map[string]float64{"ada": 7200}}
		account := cluster.Account{Queue: "root.lab.x", User: "ada"}
		test.edit(&stored, &account)
		spending, budget := &cluster.Spending{Budgets: []cluster.BudgetSpending{stored}}, &settings.Budgets[0]
		assert.Equal(t, test.stops, SpentAt(settings, spending, monday.Add(time.Hour)).Stopping(account, oneCore) != nil, name)
		period, _ := budget.PeriodAt(monday, time.UTC)
		assert.Equal(t, test.stops, Covers(budget, account.Queue) && Reached(Seconds(spending, budget, resources.CPU, period, account.User), 2), name)
	}
}

func TestTheDifferenceBearsOnThoseWhoseBudgetChanged(t *testing.T) {
	settings := settingsOf(t, "budgets: [{name: b, queue: root, per: user, period: day, hours: {cpu: 1}}]")
	spentBy := func(seconds map[string]float64) Spent {
		return SpentAt(settings, &cluster.Spending{Budgets: []cluster.BudgetSpending{{Queue: "root", PerUser: true, Resource: resources.CPU, Start: monday, Seconds: seconds}}}, monday)
	}
	before := spentBy(map[string]float64{"ada": 3600, "bo": 3600})
	assert.Empty(t, Difference(before, spentBy(map[string]float64{"ada": 9000, "bo": 3600, "cy": 3000})))
	news := Difference(before, spentBy(map[string]float64{"ada": 3600, "cy": 3600}))
	for user, changed := range map[string]bool{"ada": false, "bo": true, "cy": true, "di": false} {
		assert.Equal(t, changed, news.Bears(cluster.Account{Queue: "root.a", User: user}), user)
	}
}

// Some of these zones change their clocks at midnight.
func TestNothingChangesBeforeTheNextChange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, zone := range []string{"UTC", "Europe/Berlin", "America/Santiago", "America/Havana", "Asia/Beirut", "Australia/Lord_Howe"} {
		settings := settingsOf(t, fmt.Sprintf("{ledger: {timezone: %s}, budgets: [{name: b, queue: root, period: day, hours: {cpu: 1}}]}", zone))
		for now := monday; now.Year() == 2030; now = now.Add(time.Duration(random.Int64N(int64(3 * time.Hour)))) {
			period, _ := settings.Budgets[0].PeriodAt(now, settings.Ledger.Zone())
			next := NextChange(settings, now)
			require.True(t, next.After(now) && next.Equal(period.End), "%s at %v: %v, but the day ends at %v", zone, now, next, period.End)
		}
	}
	assert.Zero(t, NextChange(settingsOf(t, "{}"), monday))
}
