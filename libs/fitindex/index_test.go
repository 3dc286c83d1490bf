package fitindex

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIndexAgreesWithASortedList(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		anySize := func() Size { return Size{random.Int64N(9), random.Int64N(9), random.Int64N(2), 1} }
		index := New(cmp.Compare[int])
		entries, sizes := map[int]*Entry[int]{}, map[int]Size{}
		for range 300 {
			switch key := random.IntN(60); {
			case entries[key] == nil:
				sizes[key] = anySize()
				entries[key] = index.Insert(key, sizes[key])
			case random.IntN(2) == 0:
				sizes[key] = anySize()
				entries[key].Update(sizes[key])
			default:
				entries[key].Remove()
				entries[key].Remove()
				delete(entries, key)
				delete(sizes, key)
			}

			keys, limit, least := slices.Sorted(maps.Keys(sizes)), anySize(), Unlimited
			var fitting []int
			for _, key := range keys {
				least = least.Min(sizes[key])
				if sizes[key].Within(limit) {
					fitting = append(fitting, key)
				}
			}
			require.Equal(t, fitting, slices.Collect(index.Within(limit)), "seed %d", seed)
			require.Equal(t, least, index.Least())
			require.Equal(t, len(keys), index.Len())
			if len(keys) > 0 {
				require.Equal(t, keys[0], index.First())
			}
			slices.Reverse(keys)
			require.Equal(t, keys, slices.Collect(index.Backward()))
		}
	}
}
