package cores

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func (a *apiServer) spending() *cluster.Spending {
	spending, _ := a.objects[subject{state.KindSpending, state.Only}].(*cluster.Spending)
	return cmp.Or(spending, &cluster.Spending{})
}

// spend stores how many hours of each resource of a budget are used in its present period. The options are the hours, and then the users.
func (w *world) spend(name, options string) {
	parsed, problems := config.Parse(w.api.config().Queues, w.api.config().Settings)
	require.NotNil(w.t, parsed, "%v", problems)
	at := slices.IndexFunc(parsed.Settings.Budgets, func(b config.Budget) bool { return b.Name == name })
	require.GreaterOrEqual(w.t, at, 0, "no budget %s", name)
	budget, words := &parsed.Settings.Budgets[at], strings.Fields(options)
	hours, err := strconv.ParseFloat(words[0], 64)
	require.NoError(w.t, err)
	seconds := map[string]float64{}
	for _, user := range words[1:] {
		seconds[user] = hours * 3600
	}
	if !budget.PerUser() {
		seconds = map[string]float64{"": hours * 3600}
	}
	period, _ := budget.PeriodAt(w.now, parsed.Settings.Ledger.Zone())
	stored := slices.DeleteFunc(slices.Clone(w.api.spending().Budgets), func(b cluster.BudgetSpending) bool { return b.Name == name })
	for _, resource := range slices.Sorted(maps.Keys(budget.Hours)) {
		stored = append(stored, cluster.BudgetSpending{
			Name: name, Queue: budget.Queue, PerUser: budget.PerUser(), Resource: resource, Start: period.Start, End: period.End, Seconds: seconds,
		})
	}
	w.api.set(state.KindSpending, state.Only, &cluster.Spending{Budgets: stored})
}

// publishRecentUse does the part of the accountant's shell. It is given items such as "lab ada cpu=4", separated by commas.
func (w *world) publishRecentUse(items string) {
	page := &state.RecentUse{}
	for item := range strings.SplitSeq(items, ",") {
		words := strings.Fields(item)
		page.Items = append(page.Items, state.UserUse{Queue: "root." + words[0], User: words[1], Mean: w.parseOptions(strings.Join(words[2:], " "), nil, nil)})
	}
	record := state.Record{Kind: state.KindRecentUse, Key: "0", Value: page}
	w.stream.publish(record)
	w.readers[state.Accountant].apply(record)
}
