package server

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

func TestANameMeansThePodThatHasItOrElseTheLast(t *testing.T) {
	s := &API{mirror: newMirror(), asks: new(askstore.Memory)}
	s.mirror.staleReason, s.mirror.asOf = "", time.Now().Add(time.Hour)
	for _, kind := range state.Heartbeats {
		s.mirror.heard[kind] = s.mirror.asOf
	}
	tell := func(kind state.ChapterKind, uid, name string, story state.Story) {
		story.Ask.Pod, story.Node = schemas.Pod{Namespace: "ns", Name: name, UID: uid}, "n"
		s.asks.Tell(state.Chapter{Kind: kind, Story: story})
	}
	show := func(uid, node string) {
		s.mirror.records.apply(state.Record{Kind: state.KindPod, Key: uid, Value: &cluster.Pod{Namespace: "ns", Name: "p", UID: uid, Node: node}})
	}
	request := httptest.NewRequestWithContext(t.Context(), "GET", "/", nil)
	for key, value := range map[string]string{"namespace": "ns", "name": "p", "uid": "first"} {
		request.SetPathValue(key, value)
	}
	answer := func(route handler) api.Explanation {
		body, err := route(request)
		require.NoError(t, err)
		return body.(api.Explanation)
	}
	tell(state.PlacementChapter, "first", "p", state.Story{Created: noon})
	tell(state.PlacementChapter, "urgent", "q", state.Story{Created: noon})
	tell(state.PreemptionChapter, "first", "p", state.Story{Preemption: &state.Preemption{By: "urgent"}})
	e := answer(s.explain)
	assert.Equal(t, []any{api.Preempted, "q"}, []any{e.Fate, e.PreemptedBy.Name})

	for node, want := range map[string]string{"": "no waiting pod", "n": "placed on node n"} {
		show("second", node)
		_, err := s.explain(request)
		require.ErrorContains(t, err, want, "the pod that exists has no story yet")
	}
	show("second", "n")
	tell(state.PlacementChapter, "second", "p", state.Story{Created: noon.Add(time.Hour)})
	assert.Equal(t, api.Placed, answer(s.explain).Fate)
	s.mirror.records.apply(state.Record{Kind: state.KindPod, Key: "second"})
	e = answer(s.explain)
	assert.Equal(t, []any{api.Ended, "second"}, []any{e.Fate, e.Pod.UID})
	assert.Equal(t, newLivePods(), s.mirror.records.pods)

	assert.Equal(t, api.Preempted, answer(s.explainByUID).Fate)
	ask, err := s.ask(request)
	require.NoError(t, err)
	assert.Equal(t, "n", ask.(api.Ask).Story.Node)
}
