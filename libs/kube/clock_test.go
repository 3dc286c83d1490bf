package kube

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheServersClockIsFoundFromWholeSeconds(t *testing.T) {
	for seed := range uint64(50) {
		random, clock := rand.New(rand.NewPCG(seed, 1)), newServerClock()
		var skew time.Duration
		if seed > 0 {
			skew = time.Duration(random.Int64N(int64(time.Minute))) - 30*time.Second
		}
		truth := clock.origin.Add(skew)
		for asked := time.Duration(0); asked < 5*time.Minute; asked += time.Second + time.Duration(random.Int64N(int64(time.Second))) {
			took, before := time.Duration(random.Int64N(int64(20*time.Millisecond))), clock.origin.Sub(truth).Abs()
			clock.note(truth.Add(asked+took/2).Truncate(time.Second), asked, asked+took)
			assert.LessOrEqual(t, clock.origin.Sub(truth).Abs(), min(before, time.Second+took), "an answer never makes it worse")
		}
		assert.Less(t, clock.origin.Sub(truth).Abs(), 60*time.Millisecond)
	}
}
