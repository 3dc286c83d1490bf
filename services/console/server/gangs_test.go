package server

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

func gangRecord(gang state.Gang, name string) state.Record {
	gang.GangID = cluster.GangID{Namespace: "ns", Form: cluster.FormTidemark, Name: name}
	return state.Record{Kind: state.KindGang, Key: gang.Key(), Value: &gang}
}

func memberRecord(pod cluster.Pod, uid, gang string) state.Record {
	pod.UID, pod.Namespace, pod.Withheld = uid, "ns", pod.Node == ""
	pod.Member = &cluster.Member{Form: cluster.FormTidemark, Gang: gang, Gated: uid == "gated"}
	return state.Record{Kind: state.KindPod, Key: uid, Value: &pod}
}

// withGangs has a gang of 1,000 that lacks quota, with an older member beyond its minimum, and two gangs that have started.
func withGangs() *API {
	s := &API{mirror: newMirror()}
	apply, limit := s.mirror.records.apply, schemas.Limit{Queue: "root.a"}
	wait := func(signal *state.Signal) {
		apply(state.Record{Kind: state.KindSignal, Key: signal.Ask.Pod.UID, Value: signal})
		if signal.Reason == schemas.ReasonQuotaExceeded {
			apply(state.Record{Kind: state.KindGrant, Key: signal.Ask.Pod.UID, Value: &state.Grant{Decision: state.Denied, Limit: limit}})
		}
	}
	apply(state.Record{Kind: state.KindLimit, Key: state.LimitKey(limit), Value: &state.LimitStatus{
		Limit: limit, Standing: state.Standing{Max: cores(4000), Share: state.Share{Used: cores(1500)}},
	}})
	apply(gangRecord(state.Gang{Phase: schemas.GangWaiting, Since: noon, Size: 1000, Account: cluster.Account{Queue: "root.a.x"}}, "big"))
	for i := range 1000 {
		uid := fmt.Sprintf("m%03d", i)
		signal, attempt := denied(uid, limit, 0), &state.Attempt{Gang: &state.GangAsk{Lead: "m000"}}
		if signal.Ask.Gang = "big"; i == 0 {
			attempt.Gang.Requests, attempt.Reserves = cores(3000), &state.Reservation{Since: noon}
			for node := range 8 {
				attempt.Reserves.Room = append(attempt.Reserves.Room, state.ReservedRoom{Node: fmt.Sprint("n", node), Requests: cores(6)})
			}
		}
		apply(memberRecord(cluster.Pod{}, uid, "big"))
		apply(state.Record{Kind: state.KindAttempt, Key: uid, Value: attempt})
		wait(signal)
	}
	extra := denied("extra", limit, 0)
	extra.Ask.Gang, extra.Reason = "big", schemas.ReasonWaitingForGang
	apply(memberRecord(cluster.Pod{}, "extra", "big"))
	wait(extra)
	wait(denied("alone", limit, 0))
	wait(denied("single", limit, 0))

	apply(gangRecord(state.Gang{Phase: schemas.GangRunning, Since: noon.Add(-time.Hour), Size: 1}, "fine"))
	apply(gangRecord(state.Gang{
		Phase: schemas.GangBroken, Since: noon.Add(time.Minute), Size: 4, Kept: cores(2), StopsAt: noon.Add(time.Hour), Domain: "rack=7", Completed: map[string]int{"": 1},
	}, "torn"))
	for uid, pod := range map[string]cluster.Pod{"runs": {Node: "n"}, "leaves": {Node: "n", Terminating: true}, "gated": {}, "gone": {Node: "n"}} {
		apply(memberRecord(pod, uid, "torn"))
	}
	apply(state.Record{Kind: state.KindPod, Key: "gone"})
	return s
}

func answerOf[T any](t *testing.T, h handler, query string) T {
	answer, err := h(httptest.NewRequestWithContext(t.Context(), "GET", "/?"+query, nil))
	require.NoError(t, err)
	return answer.(T)
}

func TestGangsAreListedWithTheirMembers(t *testing.T) {
	s := withGangs()
	list := answerOf[api.List[*api.Gang]](t, s.listGangs, "limit=2")
	require.Equal(t, []int{3, 2}, []int{list.Total, len(list.Items)})
	big, torn := list.Items[0], list.Items[1]
	assert.Equal(t, []any{"big", 1001, 1001, "m000", schemas.ReasonQuotaExceeded, cores(3000), cores(500)},
		[]any{big.Name, big.Members, big.Waiting, big.Pod.Name, big.Reason, big.Needs, big.Lacks})
	assert.Equal(t, []int{2, 1, 1, 0, 1}, []int{torn.Members, torn.Running, torn.Gated, torn.Waiting, torn.Succeeded})
	for query, want := range map[string]int{"phase=Broken&phase=Running": 2, "queue=root.a": 1, "namespace=other": 0, "name=fine": 1} {
		assert.Equal(t, want, answerOf[api.List[*api.Gang]](t, s.listGangs, query).Total, query)
	}
}

func TestAGangFoldsIntoOneAskForEachReason(t *testing.T) {
	s := withGangs()
	asks := answerOf[api.Asks](t, s.listAsks, "fold=gangs")
	assert.Equal(t, 4, asks.Total)
	assert.Equal(t, map[string]int{"m000": 999}, asks.Folded)
	assert.Equal(t, 1002, asks.Reasons["QuotaExceeded"])
	assert.Equal(t, 1001, answerOf[api.Asks](t, s.listAsks, "gang=big").Total)
	_, err := s.listAsks(httptest.NewRequestWithContext(t.Context(), "GET", "/?fold=users", nil))
	assert.ErrorContains(t, err, "fold must be")
}

func TestAMemberIsExplainedByWhatItsGangNeeds(t *testing.T) {
	r := withGangs().mirror.records
	story := func(name string) string {
		e := r.factsOf(r.signalOf(podName{"ns", name})).Explain(noon.Add(time.Minute))
		return strings.Join(append(e.Details, e.Help...), "\n")
	}
	for _, want := range []string{
		"The gang big has been Waiting for 60s. Its minimum is 1000, and it has 1001 members: 0 running, 1001 waiting.",
		"Its gang asks for 3k cpu.", "until 500 cpu more is free", "Its gang is number 2 of the 3 pods and gangs",
		"Its gang was first in line", "on node n2, and room on other nodes.",
	} {
		assert.Contains(t, story("m500"), want)
	}
	r.reserving["m000"].Reserves.Early = true
	assert.Contains(t, story("m500"), "Its gang has some of the nodes that it asked for")
	assert.Contains(t, story("single"), "It is number 3 of the 3 pods")
	assert.Contains(t, story("extra"), "beyond the gang's minimum")
}
