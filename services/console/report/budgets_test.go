package report

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

func TestBudgets(t *testing.T) {
	// The ledger has Sunday, and ten hours of Monday.
	r := newRig(t, `budgets:
- {name: each, queue: root.physics, per: user, period: week, hours: {nvidia.com/gpu: 70}}
- {name: grant, queue: root.bio, from: 2026-11-01, until: 2026-11-20, hours: {nvidia.com/gpu: 100, memory: 10Gi}}
- {name: later, queue: root.bio, from: 2026-12-01, period: day, hours: {cpu: 1}}`).fill(0, 34, threeGroups())
	spending := &cluster.Spending{Budgets: []cluster.BudgetSpending{
		{Queue: "root.physics", PerUser: true, Resource: gpu, Start: hour(24), Seconds: map[string]float64{"ada": 56 * 3600, "cy": 75 * 3600}},
		{Queue: "root.bio", Resource: gpu, Start: hour(-24), Seconds: map[string]float64{"": 100 * 3600}},
	}}
	lines := func(answer api.Budgets) (all []string) {
		for _, row := range LayBudgets(&answer).Rows {
			all = append(all, strings.Join(row[2:], "|"))
		}
		return all
	}
	tally := NewTally(r.settings, r.now)
	unreadable := tally.Budgets(BudgetQuery{Users: []string{"ada", "bo"}}, spending, errors.New("Redis is away"), r.now)
	assert.Equal(t, []string{
		"ada|week, renews Mon 9 Nov|NearlySpent (last known)|GPU-hours|70.00|56.00|14.00",
		"bo|week, renews Mon 9 Nov|Unknown|GPU-hours|70.00|?|?",
	}, lines(unreadable)[:2])
	assert.Contains(t, unreadable.Notes[0], "Redis is away")

	require.NoError(t, tally.Fill(func(query ledger.Query, visit func(ledger.Period, *ledger.Table)) (ledger.Coverage, error) {
		return r.store.Read(t.Context(), query, visit)
	}))
	answer := tally.Budgets(BudgetQuery{Limit: 2}, spending, nil, r.now)
	assert.Equal(t, []string{
		"cy|week, renews Mon 9 Nov|Spent (last known)|GPU-hours|70.00|75.00|0",
		"ada|week, renews Mon 9 Nov|NearlySpent|GPU-hours|70.00|60.00|10.00",
		"(the queue)|through Fri 20 Nov 2026|Open|GiB-hours|10.00|0|10.00",
		"(the queue)|through Fri 20 Nov 2026|Open|GPU-hours|100.0|68.0|32.0",
	}, lines(answer))
	assert.Equal(t, []int{3, 1}, []int{answer.Items[0].Users, answer.Items[0].SpentUsers})
	assert.Empty(t, answer.Notes)
	assert.Equal(t, "new|week, renews Mon 9 Nov|Open|GPU-hours|70.00|0|70.00", lines(tally.Budgets(BudgetQuery{Users: []string{"new"}}, nil, nil, r.now))[0])
}
