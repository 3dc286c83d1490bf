package packing

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func mixOf(times int, asks ...Ask) *Mix {
	m := &Mix{}
	for _, ask := range slices.Repeat(asks, times) {
		m.Start(ask)
	}
	return m
}

func share(thousandths int64) Ask { return Ask{Cards: 1, Share: thousandths} }

func TestWhatIsStranded(t *testing.T) {
	one, eight := Ask{CPU: 8, Memory: 32, Cards: 1, Share: Card}, Ask{CPU: 64, Memory: 256, Cards: 8, Share: Card}
	for name, c := range map[string]struct {
		asks []Ask
		room Room
		want float64
	}{
		"nothing, while no ask is known": {nil, Room{Whole: 4}, 0},
		"nothing, beside enough of all":  {[]Ask{one}, Room{CPU: 32, Memory: 128, Whole: 4}, 0},
		"cards without CPU":              {[]Ask{one}, Room{CPU: 8, Memory: 128, Whole: 4}, 3000},
		"cards without memory":           {[]Ask{one}, Room{CPU: 32, Memory: 64, Whole: 4}, 2000},
		"all, where no ask fits":         {[]Ask{one}, Room{CPU: 7, Memory: 128, Whole: 4}, 4000},
		"too few cards":                  {[]Ask{eight}, Room{CPU: 64, Memory: 256, Whole: 7}, 7000},
		"parts, where none is asked for": {[]Ask{one}, Room{CPU: 32, Memory: 128, Whole: 1, Parts: []int64{900}}, 900},
		"what shares leave over":         {[]Ask{share(300)}, Room{Parts: []int64{299, 300, 700}}, 399},
	} {
		assert.InDelta(t, c.want, mixOf(10, c.asks...).Gauge().Stranded(&c.room), 0.01, name)
	}
}

func TestAShareGoesWhereItsRestCanBeUsed(t *testing.T) {
	learned := mixOf(10, share(300), share(500)).Gauge()
	assert.Less(t, learned.Waste(800, 300), learned.Waste(500, 300), "500 is left, and not 200")
	assert.Less(t, learned.Waste(500, 500), learned.Waste(700, 500))
	for _, unlearned := range []*Gauge{nil, {}} {
		assert.Less(t, unlearned.Waste(500, 300), unlearned.Waste(800, 300), "the tightest")
		assert.True(t, math.IsInf(unlearned.Waste(299, 300), 1))
	}
}

func TestTheMixFollowsTheRecentAsks(t *testing.T) {
	m, room := mixOf(5000, share(Card)), &Room{Parts: []int64{500}}
	require.InDelta(t, 500, m.Gauge().Stranded(room), 0.01)
	for range 5000 {
		m.Start(share(500))
	}
	assert.Less(t, m.Gauge().Stranded(room), 75.0, "about 300 if nothing faded")
}

func TestANodeIsWorthEmptyingOnlyWhilePodsEnd(t *testing.T) {
	m := mixOf(100, share(Card))
	fuller, emptier := Candidate{Fullness: 1.5}, Candidate{Fullness: 0.5}
	assert.Equal(t, m.Charges(fuller, 1), m.Charges(emptier, 1))
	for range 1000 {
		m.End(share(Card))
	}
	assert.Equal(t, m.Charges(fuller, 1)+emptyingWorth, m.Charges(emptier, 1))
	for range 1000 {
		m.Start(share(Card))
	}
	assert.Less(t, m.Turnover(), 0.01)
}

func TestOpeningANodeCostsASmallClusterMore(t *testing.T) {
	idle := Candidate{Opens: 8 * Card}
	assert.EqualValues(t, 4*Card, new(Mix).Charges(idle, 2))
	assert.EqualValues(t, 8, new(Mix).Charges(idle, 1000))
}

func TestAnyAsksLeaveTheMixBoundedAndItsMeasureSound(t *testing.T) {
	for seed := range uint64(5) {
		random, m, twin := rand.New(rand.NewPCG(seed, 1)), &Mix{}, &Mix{}
		amount := func() int64 { return random.Int64N(1<<(1+random.IntN(45))) - 1 }
		for range 1000 {
			ask := Ask{amount(), amount(), random.Int64N(4), min(Card, random.Int64N(1500))}
			if random.IntN(50) == 0 {
				ask.Cards, ask.Share = amount(), amount()
			}
			m.Start(ask)
			twin.Start(ask)
			room := Room{CPU: amount() + 1, Memory: amount() + 1}
			var free int64
			for range random.IntN(24) {
				card := min(Card, random.Int64N(1200))
				room.Include(card)
				free += card
			}
			stranded := m.Gauge().Stranded(&room)
			require.True(t, stranded > -1e-6 && stranded < float64(free)+1e-6, "%v of %d", stranded, free)
			require.Equal(t, stranded, twin.Gauge().Stranded(&room))
			roomier := Room{room.CPU * 2, room.Memory * 2, room.Whole, room.Parts}
			require.LessOrEqual(t, m.Gauge().Stranded(&roomier), stranded+1e-6)

			if ask.wantsCards() && room.Holds(ask) {
				parts := slices.Clone(room.Parts)
				after := m.Gauge().StrandedAfter(&room, ask)
				require.Equal(t, parts, room.Parts)
				require.InDelta(t, m.Gauge().Stranded(placed(m.Gauge(), room, ask)), after, 1e-6)
			}
		}
		require.Len(t, m.index, maxKinds)
		require.Len(t, m.gauge.typical, typicalKinds)
	}
}

// placed gives the ask the first cards in the order of Waste, as the allocator does.
func placed(g *Gauge, room Room, ask Ask) *Room {
	cards := slices.Concat(room.Parts, slices.Repeat([]int64{Card}, int(room.Whole)))
	slices.SortStableFunc(cards, func(a, b int64) int {
		if g.Waste(a, ask.Share) < g.Waste(b, ask.Share) {
			return -1
		}
		return 0
	})
	after := &Room{CPU: room.CPU - ask.CPU, Memory: room.Memory - ask.Memory}
	for i, free := range cards {
		if int64(i) < ask.Cards {
			free -= ask.Share
		}
		after.Include(free)
	}
	return after
}
