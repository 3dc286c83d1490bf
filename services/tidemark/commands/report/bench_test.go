package report

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/ledger"
)

// busyTable has a row for each of 10,000 users, whose figures are random so that they do not compress.
func busyTable(length time.Duration) []byte {
	var table ledger.Table
	random := rand.New(rand.NewPCG(1, 0))
	for n := range 10_000 {
		pool := fmt.Sprint("pool-", n%5)
		row := table.Row(ledger.Key{
			Kind: ledger.Pods, Queue: fmt.Sprintf("root.group-%d.team-%d", n%10, n%200), User: fmt.Sprintf("user-%05d@example.edu", n),
			Group: fmt.Sprint("class-", n%50), Namespace: fmt.Sprint("hub-", n%20), Pool: pool, Model: "a100",
		})
		seconds := length.Seconds() * random.Float64()
		for resource, amount := range map[string]float64{"cpu": 2, "memory": 8 << 30, "pods": 1, gpu: 1} {
			for _, measure := range []ledger.Measure{ledger.Used, ledger.Guaranteed, ledger.Idle} {
				row.Add(ledger.Column{Measure: measure, Name: resource}, amount*seconds/float64(measure))
			}
		}
		row.Add(ledger.Column{Measure: ledger.NodeTime, Name: "large"}, seconds/8)
		row.Add(ledger.Column{Measure: ledger.Waiting}, 30*random.Float64())
		row.Add(ledger.Column{Measure: ledger.Starts}, 1)
		table.Row(ledger.Key{Kind: ledger.Unrequested, Pool: pool}).Add(ledger.Column{Measure: ledger.NodeTime, Name: "large"}, (length.Seconds()-seconds)/8)
	}
	return table.Pack()
}

// processorTime is that of the command and the API together. It says more than the clock on a machine that is busy.
func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkMonth runs the command against the API. The ledger is in a file, or in the empty Redis that BENCH_REDIS_URL names.
func BenchmarkMonth(b *testing.B) {
	store := ledger.OpenDir(b.TempDir())
	if url := os.Getenv("BENCH_REDIS_URL"); url != "" {
		var err error
		store, err = ledger.OpenRedis(url)
		require.NoError(b, err)
	}
	b.Cleanup(store.Close)
	head, err := store.Head(b.Context())
	require.NoError(b, err)
	require.False(b, head.Begun(), "%s has a ledger already", store)
	// Only the days at the month's two ends are read by the hour, so storing the hours of the rest would just take minutes.
	hour, day := busyTable(time.Hour), busyTable(24*time.Hour)
	fill(b, store, -1, 0, time.Hour, hour)
	fill(b, store, 0, 29, 24*time.Hour, day)
	fill(b, store, 29, 30, time.Hour, hour)
	address := serve(b, store, "prices: [{pricePerHour: 12.34}]")
	const tokyo = "--timezone Asia/Tokyo "
	for _, test := range [][2]string{
		{"text", tokyo + "--by user"}, {"json", tokyo + "--by user -o json"}, {"yaml", tokyo + "--by user -o yaml"}, {"csv", tokyo + "--by user -o csv"},
		{"focus", tokyo + "--by user -o focus"}, {"html", tokyo + "--by user -o html"},
		{"six-names", tokyo + "--by queue,user,group,namespace,pool,model -o csv"}, {"own-zone", "--by user"},
		{"days", "--by day,queue"},
	} {
		b.Run(test[0], func(b *testing.B) {
			before := processorTime(b)
			for b.Loop() {
				_, err := execute(b, Command(), io.Discard, "--server "+address+" --month 2025-11 "+test[1])
				require.NoError(b, err)
			}
			b.ReportMetric((processorTime(b)-before).Seconds()/float64(b.N), "cpu-s/op")
		})
	}
}
