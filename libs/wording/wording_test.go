package wording

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDurationDropsZeroUnitsAndReadsBack(t *testing.T) {
	for _, text := range []string{"0s", "10s", "10m", "4m30s", "2h", "1h30m", "1h0m5s", "250ms"} {
		d, err := time.ParseDuration(text)
		require.NoError(t, err)
		assert.Equal(t, text, Duration(d))
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		d := time.Duration(random.IntN(2000)) * 10 * time.Second
		back, err := time.ParseDuration(Duration(d))
		require.NoError(t, err)
		assert.Equal(t, d, back)
	}
}

func TestCount(t *testing.T) {
	assert.Equal(t, []string{"0 pods", "1 pod", "2 pods"}, []string{Count(0, "pod"), Count(1, "pod"), Count(2, "pod")})
}
