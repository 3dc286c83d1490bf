package report

import (
	"io"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/bustest"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/console/server"
)

const gpu = "nvidia.com/gpu"

var november = time.Date(2025, 11, 1, 0, 0, 0, 0, time.UTC)

// serve returns the address of the real API, once that has the settings.
func serve(t testing.TB, store *ledger.Store, settings string) string {
	nats, quiet := bus.Server{URL: bustest.Start(t).ClientURL()}, slog.New(slog.DiscardHandler)
	conn, err := bus.Dial(nats, "test")
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	watcher, err := conn.Open(t.Context(), bus.Options{Publisher: state.Watcher, Replicas: 1, Log: quiet, Metrics: bus.NewMetrics(prometheus.NewRegistry())})
	require.NoError(t, err)
	t.Cleanup(watcher.Close)
	watcher.Publish(state.Record{Kind: state.KindConfig, Key: state.Only, Value: &state.Config{Version: "1", Settings: []byte(settings)}})
	reader := server.Start(server.Options{NATS: nats, Ledger: store, Listen: "127.0.0.1:0", Log: quiet})
	t.Cleanup(reader.Close)
	web := httptest.NewServer(reader)
	t.Cleanup(web.Close)
	require.Eventually(t, func() bool {
		status, err := api.Get[api.Status](t.Context(), api.Client{URL: web.URL}, "/status")
		return err == nil && status.Config == "1"
	}, 30*time.Second, 10*time.Millisecond)
	return web.URL
}

// fill stores a table for each step of some days, which count from the first of November.
func fill(t testing.TB, store *ledger.Store, fromDay, toDay int, step time.Duration, packed []byte) {
	head, err := store.Head(t.Context())
	require.NoError(t, err)
	for day := fromDay; day < toDay; day++ {
		batch := ledger.Batch{Zone: time.UTC}
		for start := november.AddDate(0, 0, day); start.Before(november.AddDate(0, 0, day+1)); start = start.Add(step) {
			batch.Entries = append(batch.Entries, ledger.Entry{Period: ledger.Period{Start: start, End: start.Add(step)}, Packed: packed})
		}
		head, err = store.Append(t.Context(), head, batch)
		require.NoError(t, err)
	}
}

func execute(t testing.TB, command *cobra.Command, out io.Writer, arguments string) (warnings string, err error) {
	var stderr strings.Builder
	command.SetArgs(strings.Fields(arguments))
	command.SetOut(out)
	command.SetErr(&stderr)
	command.SilenceUsage, command.SilenceErrors = true, true
	err = command.ExecuteContext(t.Context())
	return stderr.String(), err
}

func TestTheCommands(t *testing.T) {
	t.Setenv(api.TokenVariable, "")
	var table ledger.Table
	for key, gpus := range map[ledger.Key]float64{
		{Kind: ledger.Pods, Queue: "root.physics.a", User: "ada", Pool: "gpu"}:  50,
		{Kind: ledger.Pods, Queue: "root.bio", User: "\x1b[2Jeve", Pool: "gpu"}: 10,
		{Kind: ledger.Unrequested, Pool: "gpu"}:                                 20,
	} {
		row := table.Row(key)
		row.Add(ledger.Column{Measure: ledger.Used, Name: gpu}, gpus*3600)
		row.Add(ledger.Column{Measure: ledger.Guaranteed, Name: gpu}, 10*3600)
		row.Add(ledger.Column{Measure: ledger.NodeTime}, gpus/8*3600)
	}
	store := ledger.OpenDir(t.TempDir())
	fill(t, store, 0, 1, time.Hour, table.Pack())
	address := serve(t, store, "prices: [{pricePerHour: 8}]\nbudgets: [{name: none, queue: root.bio, per: user, period: day, hours: {cpu: 0}}]")
	run := func(command *cobra.Command, arguments string) (string, string, error) {
		var out strings.Builder
		warnings, err := execute(t, command, &out, "--server "+address+" "+arguments)
		return out.String(), warnings, err
	}

	out, _, err := run(Command(), "--from 2025-11-01 --to 2025-11-01 --by queue,user --depth 1")
	require.NoError(t, err)
	assert.Equal(t, `Usage, 1 November 2025. Times are in UTC.

QUEUE          USER         GPU-HOURS   BORROWED   IDLE   CORE-HOURS   BORROWED   IDLE   GIB-HOURS   HOURS WAITED   COST USD   IDLE SHARE
root.physics   ada            1,200.0      960.0      0            0          0      0           0              0   1,600.00       400.00
root.bio       \x1b[2Jeve       240.0          0      0            0          0      0           0              0     320.00        80.00
Total                         1,440.0      960.0      0            0          0      0           0              0   1,920.00       480.00

OVERHEAD      POOL   GPU-HOURS   CORE-HOURS   GIB-HOURS   NODE-HOURS   COST USD   NOT SHARED
unrequested   gpu        480.0            0           0        60.00     480.00         0.00

0 pods started, and pods waited 0 hours in all. None was preempted.
The nodes cost 1,920.00 USD: 1,440.00 USD for what pods requested, 480.00 USD as their idle share, and 0.00 USD in pools that nobody used.
`, out)
	for format, want := range map[string]string{"wide": "PREEMPTED", "json": `"total": 1600.00`, "yaml": "user: ada", "csv": "pods,ada,", "focus": "1600.00,tidemark,", "html": "<bdi>ada</bdi>"} {
		out, warnings, err := run(Command(), "--month 2025-11 --by user -o "+format)
		require.NoError(t, err, format)
		assert.Contains(t, out, want)
		assert.Contains(t, out, "is not counted yet")
		assert.Equal(t, format != "wide", strings.Contains(warnings, "is not counted yet"), format)
		assert.NotContains(t, out, "\x1b")
	}
	for arguments, want := range map[string]string{
		"--month 2025-10": "nothing is known", "--month soon": "month cannot be", "-o xls": "-o cannot be", "--separator semicolon": "only for -o csv",
	} {
		_, _, err := run(Command(), arguments)
		assert.ErrorContains(t, err, want)
	}

	out, _, err = run(Budgets(), "--user ada")
	require.NoError(t, err)
	assert.Regexp(t, `none +root.bio +ada +day, renews .* Spent +core-hours +0 +0 +0\n`, out)
	_, _, err = run(Budgets(), "other")
	assert.ErrorContains(t, err, `no budget "other" is in force`)
}
