package ledger

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/redisclient"
)

func figures(table *Table) map[Key]map[Column]float64 {
	all := map[Key]map[Column]float64{}
	for key, row := range table.All() {
		all[key] = maps.Collect(row.All())
	}
	return all
}

func TestATableComesBackAsItWasPacked(t *testing.T) {
	for seed := range uint64(50) {
		random, table := rand.New(rand.NewPCG(seed, 1)), &Table{}
		name := func() string { return []string{"", "a", "é\x00", "=1+1", "\xff"}[random.IntN(5)] }
		for range random.IntN(40) {
			table.Row(Key{Kind(name()), name(), name(), name(), name(), name(), name()}).Add(Column{Measure(random.IntN(9)), name()}, random.NormFloat64())
		}
		unpacked, err := Unpack(table.Pack())
		require.NoError(t, err)
		require.Equal(t, figures(table), figures(unpacked))
		// Its rows share one array, and must not grow into one another.
		for _, each := range []*Table{table, unpacked} {
			for key := range each.All() {
				each.Row(key).Add(Column{Used, "more"}, 1)
			}
		}
		assert.Equal(t, figures(table), figures(unpacked))
	}
}

func FuzzUnpack(f *testing.F) {
	plain, _ := decompressor.DecodeAll(steady(backedUp.Start, backedUp.End)[0].Packed, nil)
	f.Add(plain)
	f.Fuzz(func(_ *testing.T, plain []byte) {
		if table, err := Unpack(compressor.EncodeAll(plain, nil)); err == nil {
			new(Table).Fold(table, 1, nil)
		}
	})
}

// BenchmarkSize gives the bytes of a closed table of 10,000 users in which no two figures are alike, which is the worst case.
// Each user has a row on a pool and one for waiting. Every tenth has a GPU, and all have a guarantee and idle time.
func BenchmarkSize(b *testing.B) {
	random, table := rand.New(rand.NewPCG(1, 1)), &Table{}
	for user := range 10_000 {
		key := Key{Kind: Pods, Queue: fmt.Sprint("root.dept", user/100), User: fmt.Sprintf("u%08x", random.Uint32()), Namespace: "hub"}
		table.Row(key).Add(Column{Measure: Waiting}, random.Float64()*100)
		key.Pool = "general"
		names := []string{"cpu", "memory", "pods"}
		if user%10 == 0 {
			key.Pool, key.Model, names = "gpu", "a100", append(names, "nvidia.com/gpu")
		}
		row := table.Row(key)
		for _, name := range names {
			row.Add(Column{Used, name}, random.Float64()*3600)
			row.Add(Column{Idle, name}, random.Float64()*3600)
			if name != "pods" {
				row.Add(Column{Guaranteed, name}, random.Float64()*3600)
			}
		}
		row.Add(Column{NodeTime, "m.large"}, random.Float64()*3600)
		row.Add(Column{Measure: Starts}, float64(1+random.IntN(3)))
	}
	table.round()
	var packed []byte
	for b.Loop() {
		packed = table.Pack()
	}
	b.ReportMetric(float64(len(packed)), "bytes/table")
	if url := os.Getenv("BENCH_REDIS_URL"); url != "" {
		reportMemory(b, url, packed)
	}
}

// reportMemory has a Redis hold a year of such tables, under a key of its own.
func reportMemory(b *testing.B, url string, packed []byte) {
	const key = "tidemark:benchmark"
	client, _, err := redisclient.New(url)
	require.NoError(b, err)
	defer client.Close()
	defer client.Del(b.Context(), key)
	for table := range (HoursKeptDays+1)*24 + 365 {
		require.NoError(b, client.HSet(b.Context(), key, table, packed).Err())
	}
	used, err := client.MemoryUsage(b.Context(), key, 0).Result()
	require.NoError(b, err)
	b.ReportMetric(float64(used)/(1<<20), "MiB/year")
}
