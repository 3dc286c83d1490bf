package signaling

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

type seconds = map[schemas.Reason]float64

// wait gives a pod the mark and takes it back in turn, a minute apart. It returns the pod and its signal after each.
func (r *rig) wait(t *testing.T, reasons int) (pods []cluster.Pod, signals []*state.Signal) {
	t.Helper()
	pod := cluster.Pod{UID: "p", Name: "p", Managed: true, Version: "1", Created: r.clock}
	r.show(pod)
	for i := range reasons {
		r.PatchEnded(r.write(t, &pod, []state.Decision{state.Granted, state.Denied}[i%2], time.Minute), pod.Version, r.clock)
		r.look(pod)
		pods, signals = append(pods, pod), append(signals, r.asks["p"].signal)
	}
	return pods, signals
}

func (r *rig) wipe(past *state.Signal) {
	r.restart(nil)
	r.ids, r.waits = nil, nil
	r.Restore("p", past)
}

func TestTheStoryOfAWaitIsToldOnce(t *testing.T) {
	for _, node := range []string{"n", ""} {
		r := newRig()
		pods, _ := r.wait(t, 3)
		if pods[2].Node = node; node != "" {
			r.show(pods[2])
		} else {
			r.Apply(state.Record{Kind: state.KindPod, Key: "p"})
		}
		r.step()
		r.Apply(state.Record{Kind: state.KindAttempt, Key: "p"})
		r.step()
		require.Len(t, r.chapters, 1)
		story := r.chapters[0]
		assert.Equal(t, seconds{"Unschedulable": 61, "QuotaExceeded": 60}, story.Seconds)
		assert.Equal(t, []any{2, node, node == "", node != ""}, []any{story.Marks, story.Node, story.Placed.IsZero(), story.Ended.IsZero()})
	}
}

func TestTimeBehindGatesIsInTheStory(t *testing.T) {
	r := newRig()
	r.show(cluster.Pod{UID: "p", Managed: true, Withheld: true, Version: "1", Condition: cluster.Condition{Reason: string(gated), Since: r.clock}})
	r.step()
	r.show(cluster.Pod{UID: "p", Managed: true, Node: "n"})
	r.step()
	assert.Equal(t, seconds{gated: 2}, r.chapters[0].Seconds)
	assert.Empty(t, r.waits)
}

func TestARestoredSignalIsHistoryAndThePodWins(t *testing.T) {
	for name, c := range map[string]struct {
		pod, past int
		spent     seconds
		previous  schemas.Reason
	}{
		"current":           {3, 3, seconds{"Unschedulable": 120, "QuotaExceeded": 60}, "Unschedulable"},
		"one reason behind": {3, 2, seconds{"Unschedulable": 120, "QuotaExceeded": 60}, "Unschedulable"},
		"far behind":        {4, 1, seconds{"Unschedulable": 60}, ""},
		"ahead of the pod":  {1, 4, seconds{}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig()
			pods, signals := r.wait(t, 5)
			pod, id := pods[c.pod], r.waits[c.pod].ID
			r.wipe(signals[c.past])
			require.Empty(t, r.look(pod), "nothing is written without an attempt")
			assert.Equal(t, c.pod == c.past, r.asks["p"].signal != nil)
			r.decide("p", inA, []state.Decision{state.Granted, state.Denied}[c.pod%2])
			require.Empty(t, r.step())
			signal := r.asks["p"].signal
			assert.Equal(t, c.spent, signal.Spent(signal.Since))
			assert.Equal(t, []any{pod.Marks, pod.Marked(), "root.a"}, []any{signal.Marks, signal.ScaleUpTriggered, signal.Ask.Queue})
			require.Len(t, r.waits, 1)
			assert.Equal(t, []any{id, c.previous}, []any{r.waits[0].ID, r.waits[0].Data.(schemas.AskWaiting).PreviousReason})
		})
	}
}

func TestAPodWithoutAnnotationsGetsItsCountsBack(t *testing.T) {
	r := newRig()
	pods, signals := r.wait(t, 3)
	id := r.waits[2].ID
	pods[2].Marks, pods[2].Reasons = 0, 0
	r.wipe(signals[2])
	r.look(pods[2])
	assert.Equal(t, []string{"p.scaleup.requested.2"}, r.ids)
	assert.Equal(t, id, r.waits[0].ID)
}

func TestARestoredSignalOfAPodThatNoLongerWaitsIsOnlyAStory(t *testing.T) {
	r := newRig()
	pods, signals := r.wait(t, 3)
	r.wipe(signals[2])
	r.step()
	bound := pods[2]
	bound.Node, bound.Scheduled = "n", r.clock
	r.wipe(signals[2])
	r.show(bound)
	effects := r.Step(r.clock)
	assert.Equal(t, Effects{Chapters: effects.Chapters}, effects)
	assert.Equal(t, seconds{"Unschedulable": 60, "QuotaExceeded": 60}, r.chapters[0].Seconds)
	assert.Equal(t, seconds{"Unschedulable": 61, "QuotaExceeded": 60}, effects.Chapters[0].Seconds)
}
