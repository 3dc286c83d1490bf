package signaling

import (
	"fmt"
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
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

func TestASignalHasThePodsChargeAndNamesItsModel(t *testing.T) {
	const model = resources.FlavorPrefix + "a100"
	r := newRig()
	charge := func(value int64) resources.List {
		amounts := resources.List{{Name: model, Value: value}, {Name: cluster.DefaultGPU, Value: value}}
		r.Apply(state.Record{Kind: state.KindCharge, Key: "p", Value: &state.Charge{Amounts: amounts}})
		return amounts
	}
	last := func() *state.Signal { return state.ValueOf[state.Signal](r.records[len(r.records)-1]) }
	quarter := charge(250)
	r.show(cluster.Pod{UID: "p", Managed: true, Version: "1"})
	r.decide("p", cluster.Account{Queue: "root.a"}, state.Denied)
	r.Apply(state.Record{Kind: state.KindGrant, Key: "p", Value: &state.Grant{Attempt: 1, Decision: state.Denied, Resource: model}})
	r.step()
	r.land()
	assert.Contains(t, last().Message, "it ran short of the model a100 (flavor.tidemark.dev/a100).")
	assert.Equal(t, quarter, last().Wanted())
	assert.EqualValues(t, 1, last().Ask.Requests[cluster.DefaultGPU], "events have whole GPUs")

	two := charge(2000)
	assert.Empty(t, r.step(), "the pod is not rewritten for it")
	assert.Equal(t, two, last().Wanted())
}
