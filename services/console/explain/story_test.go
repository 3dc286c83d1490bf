package explain

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

func TestWhatBecameOfAPod(t *testing.T) {
	start := time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	at := func(minutes time.Duration) time.Time { return start.Add(minutes * time.Minute) }
	reasons, seconds := []state.EarlierReason{{Reason: "QuotaExceeded", Since: start}}, map[schemas.Reason]float64{"QuotaExceeded": 240, "Unschedulable": 360}
	for want, story := range map[string]state.Story{
		"It was placed on node n at once.": {Node: "n", Placed: start},
		"It was placed on node n after 10m. It waited 6m for a new node (Unschedulable). It waited 4m for quota (QuotaExceeded).": {
			Node: "n", Placed: at(10), Reasons: reasons, Seconds: seconds,
		},
		"It was placed on node n after 10m. No reason is on record for 10m of its wait: Tidemark was busy or away, or that part of the story is no longer kept.": {
			Node: "n", Placed: at(10),
		},
		"It finished or was deleted 40m ago. It had been placed on node n at once. It had its node for 20m.": {Node: "n", Placed: start, Ended: at(20)},
		"It was preempted 45m ago: another queue took back what it is guaranteed. It made way for the pod with the UID u. It had been placed on node n.": {
			Node: "n", Ended: at(20), Preemption: &state.Preemption{At: at(15), Cause: schemas.PreemptedByGuarantee, By: "u"},
		},
		"It was deleted 56m ago, after waiting 4m. It never had a node. It waited 4m for quota (QuotaExceeded). It was last told: No.": {
			Ended: at(4), Reasons: reasons, Seconds: map[schemas.Reason]float64{"QuotaExceeded": 240}, Message: "No.",
		},
		"It went while Tidemark was away. When last seen, it was waiting.": {Reasons: reasons},
	} {
		story.Created = start
		e := Past{Story: &story}.Explain(at(60))
		assert.Equal(t, want, strings.Join(append([]string{e.Summary}, e.Details...), " "))
	}
}
