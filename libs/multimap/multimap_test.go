package multimap

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAKeyGoesWithItsLastValue(t *testing.T) {
	sets, lists, counts := Sets[string, int]{}, Lists[string, int]{}, map[string]int{}
	assert.Equal(t, []bool{true, false}, []bool{sets.Add("k", 1), sets.Add("k", 1)})
	for _, value := range []int{1, 2, 1} {
		lists.Add("k", value)
	}
	lists.Remove("k", 1)
	assert.Equal(t, []int{2, 1}, lists["k"])
	assert.Equal(t, 2, Count(counts, "k", 2))

	sets.Remove("k", 1)
	lists.Remove("k", 1)
	lists.Remove("k", 2)
	Count(counts, "k", -2)
	assert.Empty(t, sets)
	assert.Empty(t, lists)
	assert.Empty(t, counts)
}
