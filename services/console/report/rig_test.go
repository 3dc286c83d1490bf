package report

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

const gpu = "nvidia.com/gpu"

var november = time.Date(2026, 11, 1, 0, 0, 0, 0, time.UTC)

func hour(n int) time.Time { return november.Add(time.Duration(n) * time.Hour) }

// use is what a row holds for an hour.
type use struct {
	ledger.Key
	gpus, guaranteed, nodes float64
	instanceType            string
}

func pods(queue, user, pool string) ledger.Key {
	return ledger.Key{Kind: ledger.Pods, Queue: queue, User: user, Pool: pool}
}

func tableOf(uses ...use) *ledger.Table {
	table := &ledger.Table{}
	for _, u := range uses {
		row := table.Row(u.Key)
		row.Add(ledger.Column{Measure: ledger.Used, Name: gpu}, u.gpus*3600)
		row.Add(ledger.Column{Measure: ledger.Used, Name: "flavor.tidemark.dev/a100"}, u.gpus*3600)
		row.Add(ledger.Column{Measure: ledger.Guaranteed, Name: gpu}, u.guaranteed*3600)
		row.Add(ledger.Column{Measure: ledger.NodeTime, Name: u.instanceType}, u.nodes*3600)
	}
	return table
}

type rig struct {
	t        *testing.T
	store    *ledger.Store
	settings *config.Settings
	now      time.Time
}

func newRig(t *testing.T, settings string) *rig {
	parsed, problems := config.Parse(nil, []byte(settings))
	require.NotNil(t, parsed, "%v", problems)
	return &rig{t: t, store: ledger.OpenDir(t.TempDir()), settings: &parsed.Settings, now: november}
}

// fill stores the same table for each of some hours, and moves the clock to their end.
func (r *rig) fill(from, to int, table *ledger.Table) *rig {
	batch, packed := ledger.Batch{Zone: r.settings.Ledger.Zone()}, table.Pack()
	for n := from; n < to; n++ {
		batch.Entries = append(batch.Entries, ledger.Entry{Period: ledger.Period{Start: hour(n), End: hour(n + 1)}, Packed: packed})
	}
	head, err := r.store.Head(r.t.Context())
	require.NoError(r.t, err)
	_, err = r.store.Append(r.t.Context(), head, batch)
	require.NoError(r.t, err)
	r.now = hour(to)
	return r
}

func (r *rig) report(parameters string, adjust ...func(*Builder)) *api.Report {
	r.t.Helper()
	values, err := url.ParseQuery(parameters)
	require.NoError(r.t, err)
	query, err := ParseQuery(values, r.settings.Ledger.Zone(), r.now)
	require.NoError(r.t, err)
	builder := NewBuilder(query, r.settings)
	for _, change := range adjust {
		change(builder)
	}
	coverage, err := r.store.Read(r.t.Context(), query.Ledger(r.settings.Ledger.Zone()), builder.Add)
	require.NoError(r.t, err)
	return builder.Finish(coverage, r.now)
}

// gpuHours returns those of each row, by one of its names.
func gpuHours(rows []api.ReportRow, dimension string) map[string]float64 {
	hours := map[string]float64{}
	for _, row := range rows {
		hours[nameOf(&row, dimension)] += row.ResourceSeconds[gpu] / 3600
	}
	return hours
}

const prices = `prices: [{pool: gpu, pricePerHour: 10}, {pool: spare, pricePerHour: 1}]`

// threeGroups has two nodes in the pool gpu, and one in spare that nobody uses.
func threeGroups() *ledger.Table {
	grouped := pods("root.physics.lab", "bo", "gpu")
	grouped.Group = "staff,phd"
	return tableOf(
		use{Key: pods("root.physics.theory", "ada", "gpu"), gpus: 6, guaranteed: 4, nodes: 0.75},
		use{Key: grouped, gpus: 2, guaranteed: 2, nodes: 0.25},
		use{Key: pods("root.bio", "", "gpu"), gpus: 2, nodes: 0.25},
		use{Key: ledger.Key{Kind: ledger.Warm, Queue: "root.bio", Pool: "gpu"}, gpus: 2, nodes: 0.25},
		use{Key: ledger.Key{Kind: ledger.Unrequested, Pool: "gpu"}, gpus: 4, nodes: 0.5},
		use{Key: ledger.Key{Kind: ledger.Unrequested, Pool: "spare"}, nodes: 1},
	)
}
