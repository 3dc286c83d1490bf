package bus

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyABusyPublisherWaits(t *testing.T) {
	var p pace
	now := time.Unix(1e9, 0)
	publishForASecond := func(records int) (batches int, longest time.Duration) {
		gap := time.Second / time.Duration(records)
		for end := now.Add(time.Second); now.Before(end); batches++ {
			now = now.Add(gap)
			delay := max(0, p.delay(now))
			now, longest = now.Add(delay), max(longest, delay)
			p.sent(1+int(delay/gap), now)
		}
		return batches, longest
	}
	_, longest := publishForASecond(400)
	assert.Zero(t, longest)

	publishForASecond(1000)
	batches, longest := publishForASecond(1000)
	assert.InDelta(t, time.Second/gatherFor, batches, 1)
	assert.LessOrEqual(t, longest, gatherFor)

	publishForASecond(400)
	_, longest = publishForASecond(400)
	assert.Zero(t, longest, "once the burst is over")
}
