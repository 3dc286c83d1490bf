package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

func holding(r *records) *API {
	s := &API{mirror: newMirror()}
	s.mirror.records = r
	return s
}

func answerTo[T any](t *testing.T, route handler, query string) T {
	t.Helper()
	body, err := route(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/?"+query, nil))
	require.NoError(t, err)
	return body.(T)
}

func TestFullQueuesAreFoundAmongHundreds(t *testing.T) {
	r := newRecords()
	add := func(name string, standing state.Standing) {
		r.queues[name] = &state.QueueStatus{Name: name, Standing: standing}
	}
	for i := range 400 {
		add(fmt.Sprintf("root.a%03d", i), state.Standing{Max: cores(8), Share: state.Share{Used: cores(1)}})
	}
	add("root.w", state.Standing{Max: cores(0)})
	add("root.x", state.Standing{MaxApplications: 2, Applications: 2, Holders: []state.Holder{{User: "Ada"}}})
	add("root.y", state.Standing{Max: cores(8), Share: state.Share{Used: cores(6), Granted: cores(2)}})
	add("root.z", state.Standing{Max: cores(8), Share: state.Share{Used: cores(6)}})
	r.signals["p"], r.grants["p"] = denied("p", schemas.Limit{}, 0), &state.Grant{Decision: state.Denied, Limit: schemas.Limit{Queue: "root.z"}}
	listed := func(query string) (names []string) {
		for _, queue := range answerTo[api.List[*api.Queue]](t, holding(r).queues, query).Items {
			names = append(names, fmt.Sprint(queue.Name, queue.Full, queue.Denied))
		}
		return names
	}
	assert.Equal(t, []string{"root.z[] 1", "root.x[applications] 0", "root.y[cpu] 0", "root.a000[] 0"}, listed("order=fullest&limit=4"))
	assert.Equal(t, []string{"root.a398[] 0", "root.a399[] 0"}, listed("q=A39&offset=8"))
	assert.Equal(t, []string{"root.x[applications] 0"}, listed("q=ada"))
	assert.Len(t, listed(""), 404)
	assert.Len(t, listed("_=1798759000"), 404, "a program's own parameter is ignored")
	answerTo[api.List[api.Notebook]](t, holding(r).notebooks, "_=1798759000")
}

func TestPlaceholdersDoNotCountAsWaiting(t *testing.T) {
	seat := signal("seat", "")
	seat.Value.(*state.Signal).Ask.Placeholder = true
	s := holding(recordsWith("", signal("real", "ada"), seat))
	status := answerTo[api.Status](t, s.status, "")
	assert.Equal(t, []int{1, 1}, []int{status.Asks["Unschedulable"], status.Placeholders["Unschedulable"]})
	assert.Equal(t, map[string]int{"Unschedulable": 1}, answerTo[api.Asks](t, s.listAsks, "").Reasons)
	assert.Equal(t, 2, answerTo[api.Asks](t, s.listAsks, "placeholders=true").Total)
	assert.Equal(t, &api.Line{Place: 1, Length: 1}, s.mirror.records.factsOf(s.mirror.records.signals["real"]).Line)
}

func TestWhoHoldsTheQuotaIsNotToldToThePodsOwnUser(t *testing.T) {
	limit := schemas.Limit{Queue: "root.a"}
	r := recordsWith("",
		state.Record{Kind: state.KindSignal, Key: "p", Value: denied("p", limit, 0)},
		state.Record{Kind: state.KindGrant, Key: "p", Value: &state.Grant{Decision: state.Denied, Limit: limit}},
		state.Record{Kind: state.KindQueue, Key: "root.a", Value: &state.QueueStatus{Name: "root.a", Standing: state.Standing{
			Max: cores(4), Share: state.Share{Used: cores(3)}, Users: 3, Holders: []state.Holder{{User: "grace"}},
		}}})
	assert.Equal(t, "Queue root.a has 1 of 4 cpu left; grace and 2 others hold it.", answerTo[api.Asks](t, holding(r).listAsks, "").Items[0].Why)
	assert.NotContains(t, fmt.Sprintf("%+v", r.waitOf(r.signals["p"], noon)), "grace")
}

func TestWhatNeedsAttentionIsListedFirst(t *testing.T) {
	server := func(user string, server state.Server) state.Record {
		server.User = user
		return state.Record{Kind: state.KindServer, Key: user, Value: &server}
	}
	s := holding(recordsWith("",
		server("ada", state.Server{}), server("bo", state.Server{Stops: noon.Add(1)}), server("cy", state.Server{Stops: noon, Warned: noon}),
		state.Record{Kind: state.KindResourceClaim, Key: "ns/a", Value: &cluster.ResourceClaim{Allocation: new(resourcev1.AllocationResult)}},
		state.Record{Kind: state.KindResourceClaim, Key: "ns/b", Value: &cluster.ResourceClaim{}},
		signal("first", "ada"), state.Record{Kind: state.KindAttempt, Key: "first", Value: &state.Attempt{Reserves: &state.Reservation{Since: noon}}},
		signal("behind", "bo"), state.Record{Kind: state.KindAttempt, Key: "behind", Value: &state.Attempt{Behind: state.Behind{Room: "first"}}}))
	servers := answerTo[api.List[api.Notebook]](t, s.notebooks, "order=stops").Items
	assert.Equal(t, []any{"cy", true, "bo", "ada"}, []any{servers[0].User, servers[0].Warned, servers[1].User, servers[2].User})
	claims := answerTo[api.List[api.ListedClaim]](t, s.listClaims, "limit=1")
	assert.Equal(t, []any{"ns", "b", 2, 1}, []any{claims.Items[0].Namespace, claims.Items[0].Name, claims.Total, claims.Next})
	reservers := answerTo[api.List[api.Reserver]](t, s.listReservations, "")
	assert.Equal(t, []any{1, "first"}, []any{reservers.Total, reservers.Items[0].Pod.Name})
}

func TestACalendarIsListedWithoutItsURL(t *testing.T) {
	r := recordsWith(`buffers: [{name: labs, requests: {cpu: 1}, schedule: [{calendar: "https://calendar.example/secret.ics"}]}]`)
	r.apply(state.Record{Kind: state.KindCalendar, Key: r.config.Settings.Calendars()[0].Source.Key(), Value: &state.Calendar{Failure: "status 503"}})
	calendar := answerTo[api.List[api.Calendar]](t, holding(r).listCalendars, "").Items[0]
	assert.Equal(t, []any{[]string{"labs"}, false, "status 503"}, []any{calendar.Buffers, calendar.Read, calendar.Failure})
	assert.Regexp(t, `^feed/\w+ at calendar.example$`, calendar.Name)
}

func TestAPromotedPodIsFirstInItsLineAndAHeldOneIsToldWhy(t *testing.T) {
	limit, r := schemas.Limit{Queue: "root.a"}, newRecords()
	r.queues["root.a"] = &state.QueueStatus{Name: "root.a", Standing: state.Standing{Max: cores(4)}}
	for name, priority := range map[string]int32{"important": 9, "promoted": 0} {
		r.signals[name], r.grants[name] = denied(name, limit, priority), &state.Grant{Decision: state.Denied, Limit: limit}
	}
	r.noteAttempt("promoted", &state.Attempt{Promotion: state.Promotion{At: noon, Priority: 9}})
	e := r.factsOf(r.signals["promoted"]).Explain(noon.Add(time.Hour))
	assert.Equal(t, &api.Line{Place: 1, Length: 2}, e.Line)
	assert.Contains(t, e.Details[len(e.Details)-1], "An operator promoted it 60m ago")
	assert.Equal(t, noon, answerTo[api.Asks](t, holding(r).listAsks, "name=promoted").Items[0].Promoted)
	r.noteAttempt("promoted", new(state.Attempt))
	assert.Equal(t, 2, r.factsOf(r.signals["promoted"]).Line.Place)

	r.queues["root.a.x"] = &state.QueueStatus{Name: "root.a.x", HeldBy: "root.a", Hold: "disk swap"}
	r.signals["important"].Reason = schemas.ReasonQueueHeld
	assert.Equal(t, "Queue root.a is held: disk swap", r.gistOf(r.signals["important"], noon))
}

func TestAQueueNamesItsObjectAndRefusedObjectsComeFirst(t *testing.T) {
	good := new(cluster.Queue)
	good.Spec.Path = "root.a"
	s := holding(recordsWith("",
		state.Record{Kind: state.KindQueue, Key: "root.a", Value: &state.QueueStatus{Name: "root.a"}},
		state.Record{Kind: state.KindQueueObject, Key: "a", Value: &state.QueueObject{Name: "a", LastGood: good, InForce: true, Reason: state.QueueAccepted}},
		state.Record{Kind: state.KindQueueObject, Key: "b", Value: &state.QueueObject{Name: "b", Live: good, Reason: state.QueueNameTaken}}))
	assert.Equal(t, "a", answerTo[api.List[*api.Queue]](t, s.queues, "").Items[0].Object)
	assert.Equal(t, []api.QueueObject{{Name: "b", Reason: state.QueueNameTaken}, {Name: "a", Queue: "root.a", Reason: state.QueueAccepted}},
		answerTo[api.List[api.QueueObject]](t, s.listQueueObjects, "").Items)
}
