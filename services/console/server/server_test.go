package server

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/bustest"
	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

var quiet = slog.New(slog.DiscardHandler)

func publisher(t *testing.T, server bus.Server, name state.Publisher) *bus.Session {
	conn, err := bus.Dial(server, "test")
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	session, err := conn.Open(t.Context(), bus.Options{Publisher: name, Replicas: 1, Log: quiet, Metrics: bus.NewMetrics(prometheus.NewRegistry())})
	require.NoError(t, err)
	t.Cleanup(session.Close)
	return session
}

// keepCurrent does what the services' heartbeats would.
func keepCurrent(watcher *bus.Session, others ...*bus.Session) {
	for i, kind := range state.Heartbeats {
		others[i].Publish(state.Record{Kind: kind, Key: state.Only, Value: &state.Heartbeat{}})
	}
	watcher.Publish(state.Record{Kind: state.KindWatcherHeartbeat, Key: state.Only, Value: &state.WatcherHeartbeat{Synced: true}})
}

func signal(uid, user string) state.Record {
	return state.Record{Kind: state.KindSignal, Key: uid, Value: &state.Signal{
		Ask: schemas.Ask{Pod: schemas.Pod{UID: uid, Name: uid}, User: user}, Reason: schemas.ReasonUnschedulable,
	}}
}

func TestTheAPIFollowsStateThroughAnOutage(t *testing.T) {
	nats, redis := bustest.Start(t), miniredis.RunT(t)
	server := bus.Server{URL: nats.ClientURL()}
	store, err := askstore.OpenRedis("redis://"+redis.Addr(), quiet)
	require.NoError(t, err)
	t.Cleanup(store.Close)
	reader := Start(Options{NATS: server, Asks: store, Listen: "127.0.0.1:0", Log: quiet})
	t.Cleanup(reader.Close)
	web := httptest.NewServer(reader)
	t.Cleanup(web.Close)
	var watcher, core, accountant, signaler *bus.Session
	start := func() {
		watcher, core = publisher(t, server, state.Watcher), publisher(t, server, state.Core)
		accountant, signaler = publisher(t, server, state.Accountant), publisher(t, server, state.Signaler)
	}
	await := func(stale bool, asks int) {
		t.Helper()
		require.Eventually(t, func() bool {
			keepCurrent(watcher, core, accountant, signaler)
			status, err := api.Get[api.Status](t.Context(), api.Client{URL: web.URL}, "/status")
			return err == nil && status.View.Stale == stale && status.Asks["Unschedulable"] == asks
		}, 30*time.Second, 20*time.Millisecond)
	}
	_, err = api.Get[api.Ask](t.Context(), api.Client{URL: web.URL}, "/asks/a")
	require.ErrorContains(t, err, "cannot tell")

	start()
	watcher.Publish(state.Record{Kind: state.KindConfig, Key: state.Only, Value: &state.Config{
		Version: "1", Settings: []byte(`buffers: [{name: b, requests: {cpu: 1}, schedule: [{cron: "@daily", for: 1h, seats: 4}]}]`),
	}})
	signaler.Publish(state.Record{Kind: state.KindBufferStatus, Key: "b", Value: &state.BufferStatus{Name: "b", BootSeconds: 90}},
		signal("a", "ada"), signal("b", "bob"), signal("c", "bob"))
	redis.HSet("tidemark:v1:ask:a", "attempt", `{"outcome":"Waiting"}`, "grant", "not JSON")
	await(false, 3)

	buffers, err := api.Get[api.List[api.Buffer]](t.Context(), api.Client{URL: web.URL}, "/buffers")
	require.NoError(t, err)
	week := buffers.Items[0].Week
	require.GreaterOrEqual(t, len(week), 7)
	assert.Equal(t, 90*time.Second, week[0].Start.Sub(week[0].WarmFrom))
	asks, err := api.Get[api.List[state.Signal]](t.Context(), api.Client{URL: web.URL}, "/asks?user=bob&limit=1")
	require.NoError(t, err)
	assert.Equal(t, []any{2, 1, "b"}, []any{asks.Total, len(asks.Items), asks.Items[0].Ask.Pod.UID})
	ask, err := api.Get[api.Ask](t.Context(), api.Client{URL: web.URL}, "/asks/a")
	require.NoError(t, err)
	assert.JSONEq(t, `{"outcome":"Waiting"}`, string(ask.Attempt))
	for path, want := range map[string]string{"/asks/z": "no waiting pod", "/asks?limit=0": "limit must be", "/asks?usr=x": "unknown parameter", "/x": "no such path"} {
		await(false, 3)
		_, err = api.Get[api.Ask](t.Context(), api.Client{URL: web.URL}, path)
		assert.ErrorContains(t, err, want)
	}
	assert.True(t, reader.mirror.read(time.Now().Add(2*freshFor), func(*records) {}).Stale, "the watcher is silent")

	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(reader.Metrics())
	scraped := httptest.NewRecorder()
	service.MetricsHandler(registry).ServeHTTP(scraped, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	assert.Contains(t, scraped.Body.String(), `tidemark_console_requests_total{code="404",route="/api/v1/asks/{uid}"} 1`)
	assert.Contains(t, scraped.Body.String(), `tidemark_console_requests_total{code="404",route="/"} 1`)

	redis.SetError("LOADING")
	ask, err = api.Get[api.Ask](t.Context(), api.Client{URL: web.URL}, "/asks/a")
	require.NoError(t, err)
	assert.Contains(t, ask.Incomplete, "Redis")

	nats.Stop()
	await(true, 3)
	nats.Resume()
	start()
	signaler.Publish(signal("d", "dan"))
	await(false, 1)
}

func TestWhoIsAnswered(t *testing.T) {
	for _, test := range []struct {
		listen, token, method, host, authorization string
		want                                       int
	}{
		{"127.0.0.1:1", "", "GET", "localhost:8470", "", 200},
		{"[::1]:1", "", "GET", "[::1]", "", 200},
		{"127.0.0.1:1", "", "GET", "localhost.example.com", "", 403},
		{"127.0.0.1:1", "", "POST", "localhost", "", 405},
		{"127.0.0.1:1", "secret", "GET", "localhost", "", 401},
		{":1", "", "GET", "localhost", "Bearer ", 403},
		{":1", "secret", "GET", "tidemark.example", "Bearer wrong", 401},
		{":1", "secret", "GET", "tidemark.example", "bearer secret", 200},
	} {
		request, response := httptest.NewRequestWithContext(t.Context(), test.method, api.Prefix+"/status", nil), httptest.NewRecorder()
		request.Host = test.host
		request.Header.Set("Authorization", test.authorization)
		guard(Options{Listen: test.listen, Token: test.token}, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(response, request)
		assert.Equal(t, test.want, response.Code, "%+v", test)
	}
}
