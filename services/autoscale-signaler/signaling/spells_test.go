package signaling

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

var inA = cluster.Account{Queue: "root.a"}

// write has a decision written to the pod as the API server would keep it. The signaler is not told.
func (r *rig) write(t *testing.T, pod *cluster.Pod, decision state.Decision, after time.Duration) Patch {
	t.Helper()
	r.decide(pod.UID, inA, decision)
	r.clock = r.clock.Add(after - time.Second)
	require.Len(t, r.step(), 1)
	patch := r.inFlight[len(r.inFlight)-1]
	version, _ := strconv.Atoi(pod.Version)
	pod.Version, pod.Condition, pod.Marks, pod.Reasons = strconv.Itoa(version+1), patch.Condition, max(pod.Marks, patch.Marks), patch.Reasons
	pod.Condition.Since = pod.Condition.Since.Truncate(time.Second)
	return patch
}

// look steps without letting time pass.
func (r *rig) look(pod cluster.Pod) []string {
	r.show(pod)
	r.clock = r.clock.Add(-time.Second)
	return r.step()
}

func (r *rig) restart(records []state.Record) {
	r.Signaler = New()
	for _, record := range records {
		r.Apply(record)
	}
}

func TestEachReasonHasOneIDOfItsOwn(t *testing.T) {
	for _, fault := range []string{"none", "reply lost", "crash", "wipe", "annotation refused"} {
		t.Run(fault, func(t *testing.T) {
			r, pod := newRig(), cluster.Pod{UID: "p", Managed: true, Version: "1", Placeholder: true}
			r.show(pod)
			for i := range 4 {
				decision := []state.Decision{state.Granted, state.Denied}[i%2]
				patch := r.write(t, &pod, decision, time.Millisecond)
				switch fault {
				case "reply lost":
					r.PatchEnded(patch, "", r.clock)
				case "crash":
					r.restart(r.records)
					r.decide("p", inA, decision)
				case "annotation refused":
					pod.Marks, pod.Reasons = 0, 0
					fallthrough
				default:
					r.PatchEnded(patch, pod.Version, r.clock)
				}
				require.Empty(t, r.look(pod))
				require.Len(t, r.waits, i+1)
				waiting := r.waits[i].Data.(schemas.AskWaiting)
				assert.Equal(t, "p.ask.waiting."+strconv.Itoa(i+1)+".1894003200", r.waits[i].ID)
				assert.EqualValues(t, []any{schemas.Reason(pod.Condition.Reason), pod.Condition.Message, true}, []any{waiting.Reason, waiting.Message, waiting.Placeholder})
				if i > 0 {
					assert.Equal(t, r.waits[i-1].Data.(schemas.AskWaiting).Reason, waiting.PreviousReason)
				}
				if fault == "wipe" {
					r.restart(nil)
					r.decide("p", inA, decision)
					require.Empty(t, r.look(pod))
					assert.Equal(t, r.waits[i].ID, r.waits[i+1].ID)
					r.waits = r.waits[:i+1]
				}
			}
		})
	}
}

func TestTimeInEachReasonIsSummedBeyondTheReasonsThatAreKept(t *testing.T) {
	r, pod := newRig(), cluster.Pod{UID: "p", Managed: true, Version: "1"}
	r.show(pod)
	for i := range 3 * state.MaxEarlier {
		patch := r.write(t, &pod, []state.Decision{state.Granted, state.Denied}[i%2], []time.Duration{time.Minute, time.Second}[i%2])
		r.PatchEnded(patch, pod.Version, r.clock)
		r.look(pod)
	}
	signal := r.asks["p"].signal
	assert.Len(t, signal.Earlier, state.MaxEarlier)
	assert.Equal(t, map[schemas.Reason]float64{schemas.ReasonUnschedulable: 24, schemas.ReasonQuotaExceeded: 24 * 60}, signal.Spent(r.clock.Add(time.Minute)))
}
