package scheduling_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
)

// stored is what a core has left on STATE.
type stored map[string]state.Record

// step requires that each bind is in the journal by the time that it is sent.
func (s stored) step(r *rig) scheduling.Effects {
	effects := r.Step(r.now)
	for _, record := range effects.Records {
		s[string(record.Kind)+record.Key] = record
	}
	for _, bind := range effects.Binds {
		require.True(r.t, bind.DryRun || s.journal()[bind.Pod.UID] == bind.Node, "%s is not in the journal", bind.Pod.UID)
	}
	return effects
}

func (s stored) journal() map[string]string {
	nodes := map[string]string{}
	for _, record := range s {
		if page := state.ValueOf[state.JournalPage](record); page != nil {
			for _, entry := range page.Binds {
				nodes[entry.Pod] = entry.Node
			}
		}
	}
	return nodes
}

func (s stored) successor(t *testing.T, nodes int) *rig {
	r := newRig(t, nodes)
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if record := s[key]; record.Value != nil && slices.Contains(scheduling.Reads, record.Kind) {
			r.apply(record.Kind, record.Key, record.Value)
		}
	}
	return r
}

func destinations(binds []scheduling.Bind) map[string]string {
	nodes := map[string]string{}
	for _, bind := range binds {
		nodes[bind.Pod.UID] = bind.Node
	}
	return nodes
}

func on(node string) func(*cluster.Pod) { return func(pod *cluster.Pod) { pod.Node = node } }

func urgent(pod *cluster.Pod) { pod.Priority, pod.NeverPreempts = 9, true }

func TestSuccessorHoldsBackOnlyWhatABindInFlightMayTouch(t *testing.T) {
	stream, first := stored{}, newRig(t, 1)
	first.pod("in-flight", "other", 6000, nil)
	require.True(t, stream.step(first).Journaled)

	second := stream.successor(t, 1)
	second.pod("in-flight", "other", 6000, nil)
	second.pod("rival", "other", 6000, urgent)
	second.pod("small", "other", 1000, nil)
	binds := stream.step(second).Binds
	assert.Equal(t, map[string]string{"in-flight": "n0", "small": "n0"}, destinations(binds))

	second.pod("in-flight", "other", 6000, on("n0"))
	second.pod("small", "other", 1000, on("n0"))
	assert.Empty(t, stream.step(second).Binds)
	assert.Empty(t, stream.journal())
}

func TestSuccessorOutwaitsABindThatWouldNowBeWrong(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"the node is gone": func(r *rig) { r.apply(state.KindNode, "n0", nil) },
		"the node is full": func(r *rig) {
			r.pod("foreign", "other", 6000, func(pod *cluster.Pod) { pod.Node, pod.Managed = "n0", false })
		},
	} {
		stream, first := stored{}, newRig(t, 1)
		first.pod("in-flight", "other", 6000, nil)
		stream.step(first)

		second := stream.successor(t, 2)
		second.pod("in-flight", "other", 6000, nil)
		change(second)
		effects := stream.step(second)
		assert.Empty(t, effects.Binds, name)
		assert.Greater(t, effects.Next.Sub(second.now), state.PatientTimeout, name)
		second.now = effects.Next
		assert.Equal(t, map[string]string{"in-flight": "n1"}, destinations(append(stream.step(second).Binds, stream.step(second).Binds...)), name)
	}
}

func TestSuccessorRepeatsBindsThatRestOnOneAnother(t *testing.T) {
	app := cluster.LabelsOf(map[string]string{"app": "a"})
	stream := stored{"page": {Kind: state.KindJournalPage, Key: "1", Value: &state.JournalPage{Binds: []state.JournalEntry{
		{Pod: "follower", Node: "n0", Account: cluster.Account{Queue: "root.other", User: "nobody"}},
		{Pod: "anchor", Node: "n0", Account: cluster.Account{Queue: "root.other", User: "nobody"}},
	}}}}
	r := stream.successor(t, 1)
	r.pod("anchor", "other", 1000, func(pod *cluster.Pod) { pod.Labels = app })
	r.pod("follower", "other", 1000, func(pod *cluster.Pod) {
		pod.Constraints = &cluster.Constraints{Affinity: []cluster.PodTerm{
			{TopologyKey: "zone", Selector: &metav1.LabelSelector{MatchLabels: app.Map()}},
		}}
	})
	assert.Len(t, stream.step(r).Binds, 2)
}

func TestBindInDoubtIsNotRepeatedOnACordonedNode(t *testing.T) {
	stream, r := stored{}, newRig(t, 1)
	r.pod("p", "other", 1000, nil)
	r.BindEnded(stream.step(r).Binds[0], state.Unknown, "timeout", r.now)
	r.apply(state.KindNode, "n0", &cluster.Node{Name: "n0", Cordoned: true})
	r.now = r.now.Add(time.Second)
	assert.Empty(t, stream.step(r).Binds)
	assert.Len(t, stream.journal(), 1)
}

func TestPatientBindThatIsCutOffStaysInDoubtForAllItsTime(t *testing.T) {
	stream, r := stored{}, newRig(t, 1)
	r.pod("p", "other", 1000, nil)
	for range 2 {
		bind := stream.step(r).Binds[0]
		bind.Took = state.PromptTimeout
		r.BindEnded(bind, state.Unknown, "cut off", r.now)
		r.now = r.now.Add(10 * time.Second)
	}
	bind := stream.step(r).Binds[0]
	r.SeenUnbound(bind, r.now)
	r.BindEnded(bind, state.Refused, "no", r.now)
	stream.step(r)
	assert.Len(t, stream.journal(), 1)
}

func TestRefusedBindLeavesTheJournal(t *testing.T) {
	stream, r := stored{}, newRig(t, 1)
	r.pod("refused", "other", 1000, nil)
	r.pod("slow", "other", 1000, nil)
	r.BindEnded(stream.step(r).Binds[0], state.Refused, "no", r.now)
	stream.step(r)
	assert.Equal(t, map[string]string{"slow": "n0"}, stream.journal())
}

func TestSuccessorStopsNobodyInPlaceOfAVictimThatIsNotYetSeenLeaving(t *testing.T) {
	preemptor := func(pod *cluster.Pod) { pod.Priority = 9 }
	stream, first := stored{}, newRig(t, 1)
	first.pod("victim", "other", 8000, func(pod *cluster.Pod) { pod.Node, pod.Priority = "n0", 1 })
	first.pod("preemptor", "other", 8000, preemptor)
	require.Len(t, stream.step(first).Evictions, 1)

	second := stream.successor(t, 2)
	second.pod("victim", "other", 8000, func(pod *cluster.Pod) { pod.Node, pod.Priority = "n0", 1 })
	second.pod("cheaper", "other", 8000, on("n1"))
	second.pod("preemptor", "other", 8000, preemptor)
	effects := stream.step(second)
	assert.Empty(t, effects.Evictions)

	// The delete never shows, so it was not sent.
	second.now = effects.Next
	evictions := stream.step(second).Evictions
	require.Len(t, evictions, 1)
	assert.Equal(t, "cheaper", evictions[0].Pod.UID)
}

func TestHungBindsHoldUpOnlyPodsLikeThem(t *testing.T) {
	stream, r := stored{}, newRig(t, 10)
	r.apply(state.KindNamespace, "elsewhere", &cluster.Namespace{Name: "elsewhere"})
	for i := range 600 {
		r.pod(fmt.Sprint("covered", i), "other", 1, func(pod *cluster.Pod) {
			pod.Labels = cluster.LabelsOf(map[string]string{"app": "covered", "batch.kubernetes.io/job-completion-index": fmt.Sprint(i)})
		})
	}
	hung := stream.step(r).Binds
	require.Len(t, hung, 64)

	r.pod("other-namespace", "other", 1, func(pod *cluster.Pod) { pod.Namespace = "elsewhere" })
	r.pod("other-labels", "other", 1, nil)
	assert.Equal(t, []string{"other-namespace"}, slices.Collect(maps.Keys(destinations(stream.step(r).Binds))))

	r.now = r.now.Add(state.PromptTimeout)
	for _, bind := range hung {
		bind.Took = state.PromptTimeout
		r.BindEnded(bind, state.Unknown, "timeout", r.now)
	}
	binds := stream.step(r).Binds
	assert.Len(t, binds, 33)
	assert.Contains(t, destinations(binds), "other-labels")
	for _, bind := range binds {
		assert.Equal(t, bind.Pod.UID != "other-labels", bind.Patient, bind.Pod.UID)
	}
}

func TestRefusalAfterALostReplyIsBelievedOnceThePodIsSeenUnbound(t *testing.T) {
	stream, r := stored{}, newRig(t, 1)
	r.pod("p", "other", 1000, nil)
	r.BindEnded(stream.step(r).Binds[0], state.Unknown, "timeout", r.now)
	refuseAfter := func(pause time.Duration, read bool) (blocked bool) {
		r.now = r.now.Add(pause)
		bind := stream.step(r).Binds[0]
		require.True(t, bind.Repeats)
		if read {
			r.SeenUnbound(bind, r.now)
		}
		r.BindEnded(bind, state.Refused, "no", r.now)
		stream.step(r)
		return len(stream.journal()) == 0
	}
	assert.False(t, refuseAfter(time.Second, true), "the first try may still land")
	assert.False(t, refuseAfter(10*time.Second, false), "it may have landed")
	assert.True(t, refuseAfter(time.Second, true))
}
