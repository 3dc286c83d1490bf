package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/internal/testbed/bustest"
	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

var noon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

func cores(count int64) resources.List { return resources.List{{Name: "cpu", Value: count * 1000}} }

func denied(name string, limit schemas.Limit, priority int32) *state.Signal {
	return &state.Signal{
		Ask: schemas.Ask{
			Pod: schemas.Pod{Namespace: "ns", Name: name, UID: name}, Queue: "root.a.x", User: limit.User, Priority: priority, Requests: cores(3).Map(),
		},
		Reason: schemas.ReasonQuotaExceeded, Message: state.QuotaHeadline(limit) + " it ran short of cpu.", Created: noon, Since: noon,
	}
}

func TestAServerThatStartsLateExplainsWithAndWithoutRedis(t *testing.T) {
	nats, redis := bustest.Start(t), miniredis.RunT(t)
	server := bus.Server{URL: nats.ClientURL()}
	ada := schemas.Limit{Queue: "root.a", User: "ada"}
	// This user's headline starts with that of ada.
	mimic := schemas.Limit{Queue: "root.a", User: "ada in queue root.a has no headroom for this pod:/*.>"}
	watcher, accountant := publisher(t, server, state.Watcher), publisher(t, server, state.Accountant)
	for _, limit := range []schemas.Limit{ada, mimic} {
		accountant.Publish(state.Record{Kind: state.KindLimit, Key: state.LimitKey(limit), Value: &state.LimitStatus{
			Limit: limit, Standing: state.Standing{Max: cores(8), Share: state.Share{Used: cores(4), Granted: cores(2)}},
		}})
	}
	for _, name := range []string{"root.a-b", "root.a.x", "root", "root.a"} {
		accountant.Publish(state.Record{Kind: state.KindQueue, Key: name, Value: &state.QueueStatus{Name: name}})
	}
	accountant.Announce(
		state.Announcement{ID: "cull", Time: time.Now(), Data: schemas.NotebookCulled{Notebook: schemas.Notebook{User: "<b>"}}},
		state.Announcement{ID: "usage", Time: time.Now(), Data: schemas.UsageSampled{ActiveUsers: 2, Cores: map[string]float64{"m5": 4}}})
	core, signaler := publisher(t, server, state.Core), publisher(t, server, state.Signaler)
	for _, s := range []*state.Signal{denied("a", ada, 0), denied("b", ada, 0), denied("c", ada, 1), denied("d", mimic, 5)} {
		limit := schemas.Limit{Queue: "root.a", User: s.Ask.User}
		accountant.Publish(state.Record{Kind: state.KindGrant, Key: s.Ask.Pod.UID, Value: &state.Grant{Decision: state.Denied, Limit: limit}})
		signaler.Publish(state.Record{Kind: state.KindSignal, Key: s.Ask.Pod.UID, Value: s})
	}
	grant, err := json.Marshal(state.Grant{Decision: state.Denied, Limit: ada, TakenBy: schemas.Pod{Namespace: "ns", Name: "rival"}})
	require.NoError(t, err)
	redis.HSet("tidemark:v1:ask:a", "grant", string(grant), "attempt", "[")

	store, err := askstore.OpenRedis("redis://"+redis.Addr(), quiet)
	require.NoError(t, err)
	t.Cleanup(store.Close)
	reader := Start(Options{NATS: server, Asks: store, Listen: "127.0.0.1:0", TraceURL: "https://jaeger.example/ui/", Log: quiet})
	t.Cleanup(reader.Close)
	web := httptest.NewServer(reader)
	t.Cleanup(web.Close)
	var usage api.Usage
	require.Eventually(t, func() bool {
		keepCurrent(watcher, core, accountant, signaler)
		status, _ := api.Get[api.Status](t.Context(), api.Client{URL: web.URL}, "/status")
		usage, _ = api.Get[api.Usage](t.Context(), api.Client{URL: web.URL}, "/usage?since=1h")
		var grants int
		reader.mirror.read(time.Now(), func(r *records) { grants = len(r.grants) })
		return grants == 4 && !status.View.Stale && status.Queues == 4 && status.Asks["QuotaExceeded"] == 4 && usage.Total == 1
	}, 30*time.Second, 20*time.Millisecond)
	assert.Equal(t, []string{"m5"}, usage.InstanceTypes)
	culls, err := api.Get[api.List[api.Cull]](t.Context(), api.Client{URL: web.URL}, "/culls")
	require.NoError(t, err)
	assert.Equal(t, "<b>", culls.Items[0].User)
	queues, err := api.Get[api.List[api.Queue]](t.Context(), api.Client{URL: web.URL}, "/queues")
	require.NoError(t, err)
	assert.Equal(t, "root.a.x", queues.Items[2].Name)

	e, err := api.Get[api.Explanation](t.Context(), api.Client{URL: web.URL}, "/explain/ns/a")
	require.NoError(t, err)
	assert.Equal(t, []any{ada, "rival", &api.Line{Place: 2, Length: 3}}, []any{e.Limit.Limit, e.TakenBy.Name, e.Line})
	assert.Contains(t, e.Details[0], "4 cpu is in use and 2 cpu is promised")
	assert.Contains(t, e.Help[0], "1 cpu more")
	assert.Equal(t, "https://jaeger.example/ui/trace/"+telemetry.TraceID("a"), e.TraceURL)
	redis.SetError("LOADING")
	e, err = api.Get[api.Explanation](t.Context(), api.Client{URL: web.URL}, "/explain/ns/d")
	require.NoError(t, err)
	assert.Equal(t, []any{mimic, &api.Line{Place: 1, Length: 1}}, []any{e.Limit.Limit, e.Line})
	assert.Contains(t, e.Incomplete, "Redis")
	_, err = api.Get[api.Explanation](t.Context(), api.Client{URL: web.URL}, "/explain/other/a")
	require.ErrorIs(t, err, api.ErrNotFound)
	for _, path := range []string{"/usage?since=169h", "/usage?since=x", "/culls?limit=0", "/asks?offset=-1", "/asks?q=%zz"} {
		_, err = api.Get[api.Usage](t.Context(), api.Client{URL: web.URL}, path)
		assert.ErrorContains(t, err, "answered: ", path)
	}
}

func TestOnlyAPlainAddressBecomesALink(t *testing.T) {
	for _, address := range []string{"", "jaeger:16686", "javascript:alert(1)", "http://u:secret@jaeger", "http://jaeger?token=x"} {
		assert.Empty(t, checkedTraceURL(address, quiet), address)
	}
}

func TestHistoryIsBoundedAndIgnoresRepeats(t *testing.T) {
	var h history
	now := noon
	for ; now.Before(noon.Add(8 * 24 * time.Hour)); now = now.Add(20 * time.Second) {
		for range 2 {
			h.take(schemas.Event[schemas.Data]{Time: now, Data: schemas.UsageSampled{ActiveUsers: now.Hour()}})
		}
	}
	assert.LessOrEqual(t, len(h.samples), maxSamples+thinEvery)
	assert.Equal(t, []int{180, 1440, 1008}, []int{h.usage(now, time.Hour).Total, h.usage(now, 24*time.Hour).Total, h.usage(now, week).Total})
	for i := range 2*maxRecent + 20 {
		h.take(schemas.Event[schemas.Data]{ID: fmt.Sprint(i / 2), Time: noon.Add(time.Duration(i / 2)), Data: schemas.NotebookCulled{}})
	}
	assert.Equal(t, []any{maxRecent, "10"}, []any{len(h.culls.entries), h.culls.entries[0].id})
}

func crowded(count int) *API {
	s := &API{mirror: newMirror()}
	for i := range count {
		signal := denied(fmt.Sprint("p", i), schemas.Limit{Queue: "root.a", User: fmt.Sprint("U", i%2)}, 0)
		if signal.Created = noon.Add(time.Duration(i)); i%4 == 0 {
			signal.Reason = schemas.ReasonUnschedulable
		}
		s.mirror.records.signals[signal.Ask.Pod.UID] = signal
	}
	return s
}

func TestAsksAreFilteredCountedAndPaged(t *testing.T) {
	web := httptest.NewServer(handler(crowded(api.MaxLimit + 4).listAsks))
	t.Cleanup(web.Close)
	asks, err := api.Get[api.Asks](t.Context(), api.Client{URL: web.URL}, "/asks?q=u0&queue=Root.A&reason=Unschedulable&offset=1&limit=2")
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"Unschedulable": 2501, "QuotaExceeded": 2501}, asks.Reasons)
	assert.Equal(t, []any{2501, 3, "p4", "p8"}, []any{asks.Total, asks.Next, asks.Items[0].Ask.Pod.Name, asks.Items[1].Ask.Pod.Name})
	asks, err = api.GetAsks(t.Context(), api.Client{URL: web.URL}, nil, 0)
	require.NoError(t, err)
	assert.Len(t, asks.Items, api.MaxLimit+4)
	asks, err = api.GetAsks(t.Context(), api.Client{URL: web.URL}, url.Values{"queue": {"root.a.", "roo"}}, 0)
	require.NoError(t, err)
	assert.Equal(t, []api.Waiting{}, asks.Items)
}

func BenchmarkAsks(b *testing.B) {
	s, request := crowded(10_000), httptest.NewRequestWithContext(b.Context(), http.MethodGet, "/?limit=100", nil)
	for b.Loop() {
		handler(s.listAsks).ServeHTTP(httptest.NewRecorder(), request)
	}
}

func TestAnExplanationNamesTheReservationsThatMatter(t *testing.T) {
	r, limit := newRecords(), schemas.Limit{Queue: "root.a"}
	for i, name := range []string{"first", "second", "elsewhere", "small"} {
		reserves := &state.Reservation{Since: noon.Add(time.Duration(i)), Quota: []state.ReservedQuota{{Limit: limit}}}
		switch name {
		case "elsewhere":
			reserves.Quota[0].Limit.Queue = "root.b"
		case "small":
			reserves = nil
		}
		r.apply(state.Record{Kind: state.KindSignal, Key: name, Value: denied(name, limit, 0)})
		r.apply(state.Record{Kind: state.KindGrant, Key: name, Value: &state.Grant{Decision: state.Denied, Limit: limit}})
		r.apply(state.Record{Kind: state.KindAttempt, Key: name, Value: &state.Attempt{Reserves: reserves}})
	}
	reservers := func(name string) (names []string) {
		for _, reservation := range r.factsOf(r.signalOf(podName{"ns", name})).Reservations {
			names = append(names, reservation.Pod.Name)
		}
		return names
	}
	assert.Equal(t, []string{"first", "second"}, reservers("small"))
	assert.Equal(t, []string{"first"}, reservers("first"))
	r.apply(state.Record{Kind: state.KindAttempt, Key: "first"})
	assert.Equal(t, []string{"second"}, reservers("small"))
}

func TestAnExplanationHasThePodsChargeAndItsClaims(t *testing.T) {
	const model = resources.FlavorPrefix + "a100"
	of := func(value int64) resources.List { return resources.List{{Name: model, Value: value}} }
	limit, r := schemas.Limit{Queue: "root.a"}, newRecords()
	signal := denied("p", limit, 0)
	signal.Charges = of(250)
	spec := resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu.nvidia.com"}}}}
	allocation := &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{{Driver: "d", Pool: "n", Device: "gpu-0"}}}}
	pod := cluster.Pod{UID: "p", Namespace: "ns", Managed: true, Withheld: true, Devices: &cluster.PodDevices{
		Claims: []cluster.ResourceClaimUse{{Template: "t"}, {Name: "elsewhere"}, {Name: "free"}, {Name: "shared"}},
	}}
	for _, record := range []state.Record{
		{Kind: state.KindSignal, Key: "p", Value: signal}, {Kind: state.KindPod, Key: "p", Value: &pod},
		{Kind: state.KindGrant, Key: "p", Value: &state.Grant{Decision: state.Denied, Limit: limit}},
		{Kind: state.KindQueue, Key: "root.a", Value: &state.QueueStatus{Name: "root.a", Standing: state.Standing{Max: of(1000), Share: state.Share{Used: of(900)}}}},
		{Kind: state.KindResourceClaim, Key: "other/elsewhere", Value: &cluster.ResourceClaim{}},
		{Kind: state.KindResourceClaim, Key: "ns/free", Value: &cluster.ResourceClaim{Spec: spec}},
		{Kind: state.KindResourceClaim, Key: "ns/shared", Value: &cluster.ResourceClaim{Spec: spec, Allocation: allocation}},
	} {
		r.apply(record)
	}
	e := r.factsOf(r.signalOf(podName{"ns", "p"})).Explain(noon)
	assert.Contains(t, e.Details[0], "the model a100")
	assert.Regexp(t, `^It asks for 0.25 .* leaves 0.1 `, e.Details[1])
	var summaries []string
	for _, claim := range e.Claims {
		summaries = append(summaries, string(claim.State)+": "+claim.Summary)
	}
	assert.Equal(t, []string{
		"NotCreated: No claim has been made yet from the template t.", "Missing: elsewhere does not exist.",
		"Waiting: free waits for devices of the class gpu.nvidia.com.", "Allocated: shared is allocated d/n/gpu-0.",
	}, summaries)

	r.apply(state.Record{Kind: state.KindPod, Key: "p"})
	r.apply(state.Record{Kind: state.KindResourceClaim, Key: "ns/free"})
	assert.Empty(t, r.claims.ofPod)
	assert.Len(t, r.claims.facts, 2)
}
