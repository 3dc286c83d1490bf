package signaling

import (
	"fmt"
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestMarksAreCountedThoughTheirAnnotationIsNotWritten(t *testing.T) {
	for name, c := range map[string]struct {
		// created is the count that the pod is created with, and kept what it shows once it is written to.
		created, kept       int
		replyLost, restarts bool
	}{
		"refused":                        {},
		"refused, replies lost":          {replyLost: true},
		"refused, the writers die":       {restarts: true},
		"stuck at a value":               {created: 9, kept: 9},
		"stuck at a value, replies lost": {created: 9, kept: 9, replyLost: true},
		"too large to be read back":      {created: math.MaxInt32},
	} {
		t.Run(name, func(t *testing.T) {
			r, account := newRig(), cluster.Account{Queue: "root.a"}
			pod := cluster.Pod{UID: "p", Managed: true, Version: "1", Marks: c.created}
			r.show(pod)
			var want []string
			for i := range 6 {
				decision := []state.Decision{state.Granted, state.Denied}[i%2]
				want = append(want, fmt.Sprintf("p.scaleup.%s.%d", []string{"requested", "retracted"}[i%2], c.created+1+i/2))
				r.decide("p", account, decision)
				require.Len(t, r.step(), 1)
				patch := r.inFlight[i]
				pod.Version, pod.Condition, pod.Marks = strconv.Itoa(i+2), patch.Condition, c.kept
				switch {
				case c.restarts:
					r.Signaler = New()
					for _, record := range r.records {
						r.Apply(record)
					}
					r.decide("p", account, decision)
				case c.replyLost:
					r.PatchEnded(patch, "", r.clock)
				default:
					r.PatchEnded(patch, pod.Version, r.clock)
				}
				r.show(pod)
				require.Empty(t, r.step())
			}
			assert.Equal(t, want, r.ids)
		})
	}
}
