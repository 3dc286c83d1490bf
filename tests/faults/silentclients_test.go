package faults

import (
	"context"
	"encoding/pem"
	"errors"
	"flag"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/consumer"
	"github.com/tidemark-dev/tidemark/internal/testbed/bustest"
	"github.com/tidemark-dev/tidemark/internal/testbed/hubtest"
	"github.com/tidemark-dev/tidemark/internal/testbed/link"
	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/jupyter"
	"github.com/tidemark-dev/tidemark/services/idle-culler/jupyterhub"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

var outages = flag.Bool("outages", false, "silence each client's connections and take CAPACITY away, with the product's own timeouts")

const (
	silentLinkLimit = 15 * time.Second
	// pooledLinks is how many connections a client is made to hold before they fall silent.
	pooledLinks = 10
)

var unlogged = slog.New(slog.DiscardHandler)

// recoversFromSilence times how long it takes, from a silence, until work succeeds.
func recoversFromSilence(t *testing.T, began time.Time, what string, work func() error) {
	t.Helper()
	var err error
	for err = work(); err != nil && time.Since(began) < 4*silentLinkLimit; err = work() {
		time.Sleep(50 * time.Millisecond)
	}
	t.Logf("%s: %.1f s", what, time.Since(began).Seconds())
	assert.NoError(t, err, what)
	assert.Less(t, time.Since(began), silentLinkLimit, what)
}

func silenceLinks(links ...*link.Link) time.Time {
	for _, each := range links {
		each.Silence()
	}
	return time.Now()
}

func errUnless(holds bool) error {
	if holds {
		return nil
	}
	return errors.New("not yet")
}

func fillPool(network *link.Link, call func()) {
	network.Throttle(2000)
	defer network.Throttle(0)
	var calls sync.WaitGroup
	for range pooledLinks {
		calls.Go(call)
	}
	calls.Wait()
}

func openBus(t *testing.T, url string, publisher state.Publisher) *bus.Session {
	conn, err := bus.Dial(bus.Server{URL: url}, "test")
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	session, err := conn.Open(t.Context(), bus.Options{Publisher: publisher, Replicas: 1, Log: unlogged, Metrics: bus.NewMetrics(prometheus.NewRegistry())})
	require.NoError(t, err)
	t.Cleanup(session.Close)
	return session
}

func TestOutageOfAClientsConnections(t *testing.T) {
	onlyWith(t, *outages, "make test-outages")
	collector := httptest.NewUnstartedServer(nil)
	var exports atomic.Int32
	collector.Config.Handler, collector.EnableHTTP2 = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { exports.Add(1) }), true
	collector.StartTLS()
	t.Cleanup(collector.Close)
	authority := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: collector.Certificate().Raw}), 0o600))
	t.Setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", authority)
	t.Setenv("HUB_TOKEN", hubtest.Token)

	// They only wait, so all run at once whatever -parallel says.
	var clients sync.WaitGroup
	for name, client := range map[string]func(*testing.T){
		"NATS":             silenceIdleNATS,
		"consumer":         func(t *testing.T) { silenceConsumer(t, "") },
		"durable consumer": func(t *testing.T) { silenceConsumer(t, "durable") },
		"Redis":            func(t *testing.T) { silenceRedis(t, false) },
		"Sentinel":         func(t *testing.T) { silenceRedis(t, true) },
		"hub listing":      func(t *testing.T) { silenceHub(t, false) },
		"hub stop":         func(t *testing.T) { silenceHub(t, true) },
		"Jupyter":          silenceJupyter,
		"OTLP":             func(t *testing.T) { silenceCollector(t, collector, &exports) },
	} {
		clients.Go(func() { t.Run(name, client) })
	}
	clients.Wait()
}

func silenceIdleNATS(t *testing.T) {
	network := link.To(t, bustest.Start(t).Addr().String())
	conn, err := bus.Dial(bus.Server{URL: network.Address}, "test")
	require.NoError(t, err)
	defer conn.Close()
	connected, cancel := conn.Bind(t.Context())
	defer cancel(nil)
	recoversFromSilence(t, silenceLinks(network), "an idle connection is given up", func() error { return errUnless(connected.Err() != nil) })
}

func silenceConsumer(t *testing.T, durable string) {
	broker := bustest.Start(t)
	network, session := link.To(t, broker.Addr().String()), openBus(t, broker.ClientURL(), state.Core)
	var seen sync.Map
	ended := make(chan error)
	go func() {
		ended <- consumer.Subscribe(t.Context(), network.Address, consumer.Options{Durable: durable, OnError: func(error) {}}, func(_ context.Context, event consumer.Event) error {
			seen.Store(event.ID, true)
			return nil
		})
	}()
	t.Cleanup(func() { assert.NoError(t, <-ended) })
	arrives := func(id string) func() error {
		session.Announce(state.Announcement{ID: id, Data: schemas.AskPlaced{}})
		return func() error { _, found := seen.Load(id); return errUnless(found) }
	}
	require.NoError(t, lab.Until(t.Context(), arrives("before")))
	// The reader is now waiting for more, so the next event is sent into the silence.
	time.Sleep(500 * time.Millisecond)
	recoversFromSilence(t, silenceLinks(network), "the next event arrives", arrives("after"))
}

func silenceRedis(t *testing.T, behindSentinel bool) {
	dir := t.TempDir()
	server, err := lab.NewRedis(t.Context(), dir)
	labtest.Need(t, err)
	t.Cleanup(server.Kill)
	require.NoError(t, server.Serve(t.Context()))
	address := strings.TrimPrefix(server.URL, "redis://")
	links := []*link.Link{link.To(t, address)}
	url := "redis://" + links[0].Address
	if behindSentinel {
		links = append(links, link.To(t, sentinelOf(t, dir, links[0].Address)))
		url = "redis+sentinel://" + links[1].Address + "/lab"
	}
	store, err := askstore.OpenRedis(url, unlogged)
	require.NoError(t, err)
	defer store.Close()
	direct := redis.NewClient(&redis.Options{Addr: address})
	defer direct.Close()
	writer := store.Writer(t.Context(), "grant")
	written := func(uid string) func() error {
		writer.Set(uid, 1)
		return func() error { return direct.HGet(t.Context(), "tidemark:v1:ask:"+uid, "grant").Err() }
	}
	read := func() error { _, err := store.Get(t.Context(), "before"); return err }
	require.NoError(t, lab.Until(t.Context(), written("before")))
	fillPool(links[0], func() { _ = read() })
	require.GreaterOrEqual(t, links[0].Open(), pooledLinks)
	began := silenceLinks(links...)
	recoversFromSilence(t, began, "a write is stored", written("after"))
	recoversFromSilence(t, began, "every read works", func() error {
		var failed atomic.Bool
		fillPool(links[0], func() { failed.CompareAndSwap(false, read() != nil) })
		return errUnless(!failed.Load())
	})
}

// sentinelOf starts a Sentinel that names a master, and returns its address.
func sentinelOf(t *testing.T, dir, master string) string {
	program, err := lab.Program(t.Context(), "redis-server")
	require.NoError(t, err)
	port, err := loopback.FreePort()
	require.NoError(t, err)
	settings := filepath.Join(dir, "sentinel.conf")
	require.NoError(t, os.WriteFile(settings, []byte("sentinel monitor lab "+strings.Replace(master, ":", " ", 1)+" 1\n"), 0o600))
	sentinel := lab.NewProcess(dir, "sentinel", program, settings, "--sentinel", "--bind", "127.0.0.1", "--port", strconv.Itoa(port))
	require.NoError(t, sentinel.Start())
	t.Cleanup(sentinel.Kill)
	return "127.0.0.1:" + strconv.Itoa(port)
}

func silenceHub(t *testing.T, stop bool) {
	standIn := hubtest.New(t)
	standIn.Add("ada", "", time.Hour)
	standIn.Start()
	network := link.To(t, standIn.Listener.Addr().String())
	settings := config.Hub{URL: "http://" + network.Address + "/hub/api", TokenEnv: "HUB_TOKEN"}
	settings.Concurrency = pooledLinks
	hub := jupyterhub.New(jupyterhub.Options{Hub: settings}, unlogged)
	defer hub.Close()
	servers, err := hub.List(t.Context())
	require.NoError(t, err)
	fillPool(network, func() { _, _, _ = hub.Look(t.Context(), servers[0].ID) })
	if stop {
		recoversFromSilence(t, silenceLinks(network), "a server is stopped", func() error {
			_, err := hub.Stop(t.Context(), culling.Stop{Server: servers[0]})
			return err
		})
		return
	}
	recoversFromSilence(t, silenceLinks(network), "the servers are listed", func() error { _, err := hub.List(t.Context()); return err })
}

func silenceJupyter(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/kernels") {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, "[]")
	}))
	t.Cleanup(server.Close)
	network := link.To(t, server.Listener.Addr().String())
	endpoint := jupyter.Endpoint{Client: jupyter.NewClient(nil, pooledLinks), Base: "http://" + network.Address + "/"}
	ask := func() error { return endpoint.Ask(t.Context(), true).Err }
	fillPool(network, func() { assert.NoError(t, ask()) })
	recoversFromSilence(t, silenceLinks(network), "a server is read", ask)
}

func silenceCollector(t *testing.T, collector *httptest.Server, exports *atomic.Int32) {
	network := link.To(t, collector.Listener.Addr().String())
	tracer, err := telemetry.Start(t.Context(), "test", "https://"+network.Address, unlogged)
	require.NoError(t, err)
	defer tracer.Shutdown(t.Context())
	exported := func(count int32) func() error {
		return func() error {
			tracer.Record(telemetry.Span{Pod: schemas.Pod{UID: "uid"}, Name: "span"})
			return errUnless(exports.Load() >= count)
		}
	}
	require.NoError(t, lab.Until(t.Context(), exported(1)))
	time.Sleep(200 * time.Millisecond) // The reply is still on its way.
	recoversFromSilence(t, silenceLinks(network), "spans arrive", exported(2))
}

func TestOutageIsNotSeenWhereALinkIsOnlySlow(t *testing.T) {
	onlyWith(t, *outages, "make test-outages")
	for _, c := range []struct{ records, bytesPerSecond int }{{200_000, 0}, {6000, 200_000}} {
		network := link.To(t, bustest.Start(t).Addr().String())
		network.Throttle(c.bytesPerSecond)
		session, began := openBus(t, network.Address, state.Watcher), time.Now()
		for i := range c.records {
			uid := strconv.Itoa(i)
			session.Publish(state.Record{Kind: state.KindPod, Key: uid, Value: &cluster.Pod{UID: uid, Name: strings.Repeat("x", 250)}})
		}
		require.NoError(t, session.Flush(t.Context()))
		stored, read := time.Now(), 0
		require.NoError(t, session.Replay(t.Context(), bus.Selection{Kinds: []state.Kind{state.KindPod}}, func(state.Record) { read++ }))
		assert.Equal(t, c.records, read)
		assert.NoError(t, context.Cause(session.Context()))
		t.Logf("%+v: stored in %.0f s and replayed in %.0f s, on one connection", c, stored.Sub(began).Seconds(), time.Since(stored).Seconds())
	}
}
