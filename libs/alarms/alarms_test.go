package alarms

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAlarmsRingOnceInOrder(t *testing.T) {
	var set Set[string]
	assert.Zero(t, set.Next())
	set.Set("moved", time.Unix(1, 0))
	set.Set("first", time.Unix(2, 0))
	set.Set("moved", time.Unix(2, 0))
	set.Set("cleared", time.Unix(1, 0))
	set.Set("later", time.Unix(9, 0))
	set.Clear("cleared")

	assert.Equal(t, []string{"first", "moved"}, slices.Collect(set.Due(time.Unix(2, 0))))
	assert.False(t, set.Has("first"))
	assert.Equal(t, time.Unix(9, 0), Earliest(time.Time{}, set.Next(), time.Unix(10, 0)))
}

func TestBackoffIsBounded(t *testing.T) {
	for failures, want := range map[int]time.Duration{1: time.Second, 3: 4 * time.Second, 1000: time.Minute} {
		assert.Equal(t, want, Backoff(failures, time.Second, time.Minute))
	}
}
