package service

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGarbageIsAFixedAmountThenAShare(t *testing.T) {
	for live, want := range map[uint64]int{0: 1200, 24 << 20: 200, 96 << 20: 50, 1 << 30: 20} {
		assert.Equal(t, want, collectionPercent(live), "%d bytes live", live)
	}
}
