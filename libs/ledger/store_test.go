package ledger

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/config"
)

var (
	gpuSeconds = Column{Used, "nvidia.com/gpu"}
	ada        = Key{Kind: Pods, Queue: "root.users.ada_dot_l", User: "ada.l", Group: "ada.l,vision", Namespace: "home-ada", Pool: "gpu", Model: "a100"}
	bob        = Key{Kind: Pods, Queue: "root.speech", User: "bob", Namespace: "ada.l"}
	always     = Period{time.Unix(0, 0), time.Unix(1<<32, 0)}
)

func at(text string) time.Time {
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return parsed.UTC()
}

func zone(t *testing.T, name string) *time.Location {
	loaded, err := time.LoadLocation(name)
	require.NoError(t, err)
	return loaded
}

func inMiniredis(t *testing.T) *Store {
	store, err := OpenRedis("redis://" + miniredis.RunT(t).Addr())
	require.NoError(t, err)
	t.Cleanup(store.Close)
	return store
}

func onEachMedium(t *testing.T, test func(t *testing.T, open func() *Store)) {
	t.Run("redis", func(t *testing.T) { test(t, func() *Store { return inMiniredis(t) }) })
	t.Run("file", func(t *testing.T) { test(t, func() *Store { return OpenDir(t.TempDir() + "/new") }) })
}

// steady has ada hold one GPU, and bob two, for a period.
func steady(start, end time.Time) (entries []Entry) {
	for start.Before(end) {
		period := Period{start, start.Truncate(Quarter).Add(Quarter)}.Within(Period{start, end})
		var table Table
		table.Row(ada).Add(gpuSeconds, period.Duration().Seconds())
		table.Row(bob).Add(gpuSeconds, 2*period.Duration().Seconds())
		entries, start = append(entries, Entry{Period: period, Packed: table.Pack()}), period.End
	}
	return entries
}

func add(t *testing.T, store *Store, zone *time.Location, entries []Entry) {
	head, err := store.Head(t.Context())
	require.NoError(t, err)
	_, err = store.Append(t.Context(), head, Batch{Zone: zone, Entries: entries})
	require.NoError(t, err)
}

func read(t *testing.T, store *Store, query Query) (map[Key]float64, Coverage) {
	sums, last := map[Key]float64{}, time.Time{}
	coverage, err := store.Read(t.Context(), query, func(period Period, table *Table) {
		assert.False(t, period.Start.Before(last), "tables overlap")
		last = period.End
		for key, row := range table.All() {
			sums[key] += row.Get(gpuSeconds)
		}
	})
	require.NoError(t, err)
	return sums, coverage
}

func TestNoSecondCountsTwiceHoweverItIsSent(t *testing.T) {
	onEachMedium(t, func(t *testing.T, open func() *Store) {
		store, random, start := open(), rand.New(rand.NewPCG(1, 1)), at("2026-10-31T23:20:00Z")
		through := start
		for range 30 {
			from := alarms.Latest(start, through.Add(-time.Duration(random.IntN(600))*time.Second))
			to := from.Add(time.Duration(1+random.IntN(900)) * time.Second)
			add(t, store, time.UTC, steady(from, to))
			through = alarms.Latest(through, to)
		}
		for _, hourly := range []bool{false, true} {
			sums, coverage := read(t, store, Query{Period{start, always.End}, hourly})
			assert.InDelta(t, through.Sub(start).Seconds(), sums[ada], 0.01)
			assert.Empty(t, coverage.Gaps)
		}
	})
}

func TestAWriteOnAnOldHeadChangesNothing(t *testing.T) {
	onEachMedium(t, func(t *testing.T, open func() *Store) {
		store, start := open(), at("2026-11-02T10:00:00Z")
		old, err := store.Head(t.Context())
		require.NoError(t, err)
		add(t, store, time.UTC, steady(start, start.Add(time.Minute)))
		_, err = store.Append(t.Context(), old, Batch{Zone: time.UTC, Entries: steady(start, start.Add(time.Hour)), Runs: map[string]*Run{"p": {}}})
		require.ErrorIs(t, err, ErrChanged)
		sums, _ := read(t, store, Query{Period: always})
		assert.Equal(t, map[Key]float64{ada: 60, bob: 120}, sums)
		runs, err := store.Runs(t.Context())
		require.NoError(t, err)
		assert.Empty(t, runs)
	})
}

func TestADayIsAsLongAsItsZoneSays(t *testing.T) {
	for _, c := range []struct {
		zone, day string
		hours     float64
	}{
		{"Europe/Berlin", "2026-10-25", 25}, {"Europe/Berlin", "2026-03-29", 23}, {"Asia/Kathmandu", "2026-05-01", 24},
		{"Australia/Lord_Howe", "2026-10-04", 23.5}, {"America/Santiago", "2026-09-06", 23}, {"America/Havana", "2026-11-01", 25},
	} {
		store, in, noon := inMiniredis(t), zone(t, c.zone), at(c.day+"T12:00:00Z")
		add(t, store, in, steady(noon.Add(-30*time.Hour), noon.Add(30*time.Hour)))
		day := Period{config.Midnight(noon.Year(), noon.Month(), noon.Day(), in), config.Midnight(noon.Year(), noon.Month(), noon.Day()+1, in)}
		for _, hourly := range []bool{false, true} {
			sums, coverage := read(t, store, Query{day, hourly})
			assert.InDelta(t, c.hours*3600, sums[ada], 0.01, c)
			assert.Equal(t, day, coverage.Period, c)
			assert.Empty(t, coverage.Gaps, c)
		}
	}
}

func TestPeriodsThatTouchShareNothingAndMissNothing(t *testing.T) {
	store, random, start := inMiniredis(t), rand.New(rand.NewPCG(2, 1)), at("2026-10-23T07:03:10Z")
	end := start
	for _, name := range []string{"UTC", "Asia/Kolkata", "America/Los_Angeles", "Europe/Berlin"} {
		add(t, store, zone(t, name), steady(end, end.Add(29*time.Hour)))
		end = end.Add(29 * time.Hour)
	}
	for range 20 {
		split := start.Add(time.Duration(random.Int64N(int64(end.Sub(start)))))
		before, first := read(t, store, Query{Period: Period{start, split}})
		after, second := read(t, store, Query{Period: Period{split, end}})
		assert.InDelta(t, end.Sub(start).Seconds(), before[ada]+after[ada], 0.1)
		assert.InDelta(t, first.Duration().Seconds(), before[ada], 0.1, "the coverage is what was read")
		assert.Equal(t, first.End, second.Start)
		assert.LessOrEqual(t, first.End.Sub(split).Abs(), 30*time.Minute)
		assert.Empty(t, append(first.Gaps, second.Gaps...))
	}
}

func TestHoursAndDaysAreKeptAsLongAsPromised(t *testing.T) {
	store, start := inMiniredis(t), at("2026-01-01T00:00:00Z")
	daily := func(days ...int) {
		for _, day := range days {
			noon := start.AddDate(0, 0, day).Add(12 * time.Hour)
			add(t, store, time.UTC, steady(noon, noon.Add(time.Minute)))
		}
	}
	kept := func(in section) time.Time {
		periods, err := store.periods(t.Context(), in)
		require.NoError(t, err)
		return periods[0].Start.Truncate(24 * time.Hour)
	}
	daily(0, 1, 2, 3, 4, 5, 6, 7, 35)
	assert.Equal(t, start, kept(hours))
	daily(36)
	assert.Equal(t, start.AddDate(0, 0, 1), kept(hours))
	sums, _ := read(t, store, Query{Period{start.Add(time.Hour), start.Add(23 * time.Hour)}, true})
	assert.InDelta(t, 60, sums[ada], 0, "the day answers where its hours are gone")

	daily(761)
	assert.Equal(t, start, kept(days))
	daily(762)
	assert.Equal(t, start.AddDate(0, 0, 1), kept(days))
	_, coverage := read(t, store, Query{Period: Period{start, start.AddDate(0, 0, 1)}})
	assert.Equal(t, []Gap{{Period: coverage.Period, Cause: NotKept}}, coverage.Gaps)

	daily(9000)
	assert.Equal(t, start.AddDate(0, 0, 1+maxExpired), kept(days), "a clock that jumps takes little with it")
}

func TestWhatIsMissingIsAGap(t *testing.T) {
	store, start := inMiniredis(t), at("2026-11-02T10:00:00Z")
	after := func(hours int) time.Time { return start.Add(time.Duration(hours) * time.Hour) }
	query := Query{Period{after(-1), after(9)}, true}
	_, coverage := read(t, store, query)
	assert.Equal(t, []Gap{{Period: query.Period, Cause: NotKept}}, coverage.Gaps)

	vanished := Gap{Period: Period{after(5), after(6)}, Cause: Vanished, Pods: 2}
	late := steady(after(5), after(7))
	late[4].Gaps = []Gap{vanished}
	add(t, store, time.UTC, append(steady(start, after(3)), late...))
	require.NoError(t, store.update(t.Context(), func(*Head) ([]change, error) {
		return []change{{hours, Period{after(1), after(2)}.field(), []byte("damaged")}}, nil
	}))
	sums, coverage := read(t, store, query)
	assert.InDelta(t, 4*3600, sums[ada], 0)
	assert.Equal(t, []Gap{
		{Period: Period{after(-1), start}, Cause: NotKept}, {Period: Period{after(1), after(2)}, Cause: Dropped},
		{Period: Period{after(3), after(5)}, Cause: Dropped}, vanished,
	}, coverage.Gaps)
}

func TestALedgerOfAnotherFormatIsLeftAlone(t *testing.T) {
	store := inMiniredis(t)
	require.NoError(t, store.medium.swap(t.Context(), nil, []change{{heads, headField, []byte(`{"format": 2}`)}}))
	_, err := store.Head(t.Context())
	assert.ErrorContains(t, err, "format version 2, and this release reads 1")
	_, err = store.Read(t.Context(), Query{Period: always}, nil)
	assert.Error(t, err)
}

func TestErasingAUserKeepsTheTotals(t *testing.T) {
	onEachMedium(t, func(t *testing.T, open func() *Store) {
		store, start := open(), at("2026-11-02T23:00:00Z")
		add(t, store, time.UTC, steady(start, start.Add(90*time.Minute)))
		count, err := store.Erase(t.Context(), Erasure{User: "ada.l", Names: []string{"home-ada"}})
		require.NoError(t, err)
		assert.Equal(t, 4, count)
		nobody := Key{Kind: Pods, Queue: "root.users.(erased)", User: Erased, Group: "(erased),vision", Namespace: Erased, Pool: "gpu", Model: "a100"}
		for _, hourly := range []bool{false, true} {
			sums, _ := read(t, store, Query{always, hourly})
			assert.Equal(t, map[Key]float64{nobody: 5400, bob: 10800}, sums)
		}
	})
}
