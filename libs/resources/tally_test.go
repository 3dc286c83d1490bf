package resources

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSumsStopAtTheMostAndDoNotWrap(t *testing.T) {
	var sum, difference List
	for range 20 {
		sum, difference = sum.Plus(List{{Memory, MaxValue}}), difference.Minus(List{{Memory, MaxValue}})
	}
	assert.Equal(t, []int64{MaxValue, -MaxValue}, []int64{sum.Get(Memory), difference.Get(Memory)})
	assert.Equal(t, MaxRequest, List{{"a.io/x", MaxValue}, {"a.io/y", MaxValue}}.Devices())
}

func TestATallyComesBackExactlyFromBeyondTheMost(t *testing.T) {
	const unit = MaxValue / 2
	random := rand.New(rand.NewPCG(1, 2))
	var tally Tally
	var units int64
	for range 5000 {
		before, copied := tally.Get(Memory), tally.Clone()
		step := random.Int64N(3)
		if random.Int64N(400)-200 > units {
			tally.Add(List{{Memory, step * unit}})
			units += step
		} else {
			tally.Subtract(List{{Memory, step * unit}})
			units -= step
		}
		require.Equal(t, max(-2, min(2, units))*unit, tally.Get(Memory))
		require.Equal(t, before, copied.Get(Memory))
		copied.Add(List{{Memory, unit}})
	}
}

func TestATallyForgetsNamesThatCameAndWent(t *testing.T) {
	var tally Tally
	tally.Add(List{{CPU, 1}})
	for i := range 1000 {
		list := List{{fmt.Sprint("a.io/r", i), 1}}
		tally.Add(list)
		tally.Subtract(list)
	}
	assert.Less(t, len(tally.View()), 100)
	assert.EqualValues(t, 1, tally.Get(CPU))
}

func TestLongListsAgreeWithMaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var tally Tally
	want := map[string]int64{}
	for range 100 {
		values := map[string]int64{}
		for range random.IntN(40) {
			values[fmt.Sprint("a.io/r", random.IntN(500))] = 1 + random.Int64N(5)
		}
		tally.Add(FromMap(values))
		for name, value := range values {
			want[name] += value
			require.Equal(t, want[name], tally.Get(name))
		}
		require.Equal(t, FromMap(want), tally.View())
		require.Zero(t, tally.Get("a.io/r2x"))
	}
}
