package passes

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/hubtest"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/jupyterhub"
)

const long = 5 * time.Hour

func write(t testing.TB, path, text string) string {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// runnerOf starts the hub if need be, and returns a runner with a timeout of an hour and no notice.
func runnerOf(t testing.TB, hub *hubtest.Hub, changes ...func(*jupyterhub.Options)) *Runner {
	if hub.URL == "" {
		hub.Start()
	}
	parsed, problems := config.Parse(nil, fmt.Appendf(nil, "culling: {hubs: [{url: %q, tokenFile: %q, warnBefore: 0s}]}",
		hub.URL+"/hub/api", write(t, filepath.Join(t.TempDir(), "token"), "\ufeff"+hubtest.Token+"\r\n")))
	require.Empty(t, problems.String())
	options, log := jupyterhub.Options{Hub: parsed.Settings.Culling.Hubs[0]}, slog.New(slog.DiscardHandler)
	for _, change := range changes {
		change(&options)
	}
	platform := jupyterhub.New(options, log)
	t.Cleanup(platform.Close)
	source := culling.NewSource("hub", options.CullPolicy, culling.RemovalOf(&options.Hub))
	return New(Options{Source: source, Policy: options.CullPolicy, Platform: platform, Accounts: platform, Log: log})
}

func TestAPassStopsTheIdleAndOnlyAsksThose(t *testing.T) {
	hub := hubtest.New(t)
	for _, name := range []string{"a@b.org", "a/b", "a b?#%2F", "ünï"} {
		hub.Add(name, "", long)
		hub.Add(name, name, long).Kernel = "idle"
	}
	hub.Add("ada", "..", long)
	hub.Add("computing", "", long).Kernel = "busy"
	hub.Add("spawning", "", long).Pending = "spawn"
	hub.Add("typing", "", time.Minute)
	s := runnerOf(t, hub)
	for range 3 {
		require.NoError(t, s.Pass(t.Context()))
	}
	assert.Equal(t, []string{"ada/..", "computing/", "spawning/", "typing/"}, hub.Running())
	assert.Equal(t, 1, hub.Count("GET /user/computing/api/kernels"))
	assert.Zero(t, hub.Count("GET /user/typing"))
}

func TestEveryPageIsReadAndStopsAreCapped(t *testing.T) {
	hub := hubtest.New(t)
	for i := range 450 {
		server := hub.Add(fmt.Sprintf("u%03d", i), "", time.Duration(i/420)*long)
		if i%2 == 0 {
			server.Kernel = "busy"
		}
	}
	s := runnerOf(t, hub, func(o *jupyterhub.Options) { o.MaxStops = 10 })
	for _, left := range []int{440, 435} {
		require.NoError(t, s.Pass(t.Context()))
		assert.Len(t, hub.Running(), left)
	}
}

func TestWhatChangesAfterTheListingSavesAServer(t *testing.T) {
	for name, change := range map[string]func(*hubtest.Server){
		"used":       func(server *hubtest.Server) { server.LastActivity = time.Now() },
		"restarted":  func(server *hubtest.Server) { server.Started = time.Now() },
		"respawning": func(server *hubtest.Server) { server.Pending = "spawn" },
	} {
		hub := hubtest.New(t)
		server := hub.Add("ada", "", long)
		hub.Intercept = func(_ http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/hub/api/users/ada" {
				change(server)
			}
			return false
		}
		require.NoError(t, runnerOf(t, hub).Pass(t.Context()))
		assert.Len(t, hub.Running(), 1, name)
	}
}

func TestAViewThatGoesStaleMidPassStopsNothing(t *testing.T) {
	hub := hubtest.New(t)
	hub.Add("ada", "", long)
	s := runnerOf(t, hub)
	s.MayAct = func() bool { return hub.Count("GET /user/ada") == 0 }
	require.NoError(t, s.Pass(t.Context()))
	assert.Len(t, hub.Running(), 1)
}

func TestAHubThatCannotBeBelievedStopsNothing(t *testing.T) {
	for want, reply := range map[string]func(http.ResponseWriter){
		"503":      func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) },
		"/hub/api": func(w http.ResponseWriter) { _, _ = io.WriteString(w, "<html>") },
		"advance": func(w http.ResponseWriter) {
			_, _ = io.WriteString(w, `{"items": [], "_pagination": {"next": {"offset": 0}}}`)
		},
		"[token]": func(w http.ResponseWriter) { http.Error(w, `{"message": "`+hubtest.Token+`"}`, http.StatusForbidden) },
		"clock": func(w http.ResponseWriter) {
			w.Header().Set("Date", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat))
			_, _ = io.WriteString(w, `{"items": []}`)
		},
	} {
		hub := hubtest.New(t)
		hub.Add("ada", "", long)
		hub.Add("bob", "", long)
		hub.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
			second := r.URL.Query().Get("offset") == "1"
			if second {
				reply(w)
			}
			return second
		}
		require.ErrorContains(t, runnerOf(t, hub, func(o *jupyterhub.Options) { o.PageSize = 1 }).Pass(t.Context()), want)
		assert.Len(t, hub.Running(), 2)
	}
}

func TestASlowStopIsAnnouncedAndSentOnce(t *testing.T) {
	hub := hubtest.New(t)
	hub.Add("ada", "gpu", long)
	hub.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodDelete {
			assert.Zero(t, r.ContentLength, "removal is an opt-in")
			w.WriteHeader(http.StatusAccepted)
		}
		return r.Method == http.MethodDelete
	}
	s, announced := runnerOf(t, hub), 0
	s.Emit = func(effects culling.Effects) { announced += len(effects.Announcements) }
	for range 3 {
		require.NoError(t, s.Pass(t.Context()))
	}
	assert.Equal(t, 1, hub.Count("DELETE"))
	assert.Equal(t, 2, announced)
}

func TestARotatedTokenAndANewAuthorityAreReadAgain(t *testing.T) {
	hub := hubtest.New(t)
	hub.Add("ada", "", long)
	hub.Token = "rotated"
	hub.StartTLS()
	var token string
	authority := write(t, filepath.Join(t.TempDir(), "ca"), "not yet")
	s := runnerOf(t, hub, func(o *jupyterhub.Options) { token, o.CAFile = o.TokenFile, authority })
	require.ErrorContains(t, s.Pass(t.Context()), "no PEM")
	write(t, authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hub.Certificate().Raw})))
	require.ErrorContains(t, s.Pass(t.Context()), "403")
	write(t, token, "rotated")
	require.NoError(t, s.Pass(t.Context()))
	assert.Empty(t, hub.Running())
}

func TestAServerThatTheTokenMayNotAskIsKeptAndShownNothing(t *testing.T) {
	for missing, scopes := range map[string][]string{
		"access:servers": {"access:servers!user=bob", "tokens"},
		"tokens":         {"access:servers", "tokens!user=bob"},
	} {
		hub := hubtest.New(t)
		hub.Scopes = append(scopes, "list:users", "read:servers", "delete:servers")
		hub.Add("ada", "", long)
		hub.Add("bob", "", long)
		s := runnerOf(t, hub)
		var summary culling.Summary
		s.Summarize = func(latest culling.Summary) { summary = latest }
		require.NoError(t, s.Pass(t.Context()))
		assert.Equal(t, []string{"ada/"}, hub.Running())
		assert.Zero(t, hub.Count("GET /user/ada"))
		assert.Equal(t, []string{missing}, summary.MissingScopes)
	}
}

func TestWhatIsAbandonedIsLookedUpAgainAndRemoved(t *testing.T) {
	hub := hubtest.New(t)
	hub.Add("gone", "", 30*long)
	hub.Add("lunching", "", long)
	hub.Add("returning", "gpu", 30*long).Stopped = true
	hub.Add("typing", "old", 30*long).Stopped = true
	hub.Add("typing", "recent", long)
	hub.Add("typing", "", 0)
	hub.Intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/hub/api/users/returning" {
			hub.Users["returning"].Servers["gpu"].Pending = "spawn"
		}
		return false
	}
	s := runnerOf(t, hub, func(o *jupyterhub.Options) { o.RemoveUsers, o.RemoveNamedServers, o.RemoveAfter = true, true, 20*long })
	require.NoError(t, s.Pass(t.Context()))
	assert.Equal(t, []string{"lunching", "returning", "typing"}, slices.Sorted(maps.Keys(hub.Users)))
	assert.Equal(t, []string{"", "recent"}, slices.Sorted(maps.Keys(hub.Users["typing"].Servers)))
	assert.Len(t, hub.Users["returning"].Servers, 1)
}

// panicking fails on users who are named after one of its methods.
type panicking struct{ Platform }

func (p panicking) Look(ctx context.Context, id culling.ID) (culling.Server, bool, error) {
	if id.User == "look" {
		panic(id.User)
	}
	return p.Platform.Look(ctx, id)
}

func (p panicking) Ask(ctx context.Context, question culling.Question) culling.Answer {
	if question.User == "ask" {
		panic(question.User)
	}
	return p.Platform.Ask(ctx, question)
}

func (p panicking) Stop(ctx context.Context, stop culling.Stop) (state.Result, error) {
	if stop.User == "stop" {
		panic(stop.User)
	}
	return p.Platform.Stop(ctx, stop)
}

func TestAPanicOverOneServerStopsNothingElse(t *testing.T) {
	hub := hubtest.New(t)
	for _, user := range []string{"ask", "look", "stop"} {
		hub.Add(user, "", 2*long)
	}
	hub.Add("idle", "", long)
	s := runnerOf(t, hub, func(o *jupyterhub.Options) { o.MaxStops = 1 })
	s.Platform = panicking{s.Platform}
	require.NoError(t, s.Pass(t.Context()))
	require.ErrorContains(t, s.Failure(), "panic")
	assert.Equal(t, []string{"ask/", "look/", "stop/"}, hub.Running())
}

func TestAPodIsAskedDirectlyWithALentTokenAndElseThroughTheProxy(t *testing.T) {
	pod := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "token "+hubtest.Lent, r.Header.Get("Authorization"))
		if r.URL.Path != "/user/near/api/kernels" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, "[]")
	}))
	defer pod.Close()
	address := netip.MustParseAddrPort(pod.Listener.Addr().String())
	hub := hubtest.New(t)
	hub.Add("near", "", long)
	hub.Add("far", "", long)
	require.NoError(t, runnerOf(t, hub, func(o *jupyterhub.Options) {
		o.Join = func(s *culling.Server) {
			s.Pod = &cluster.Pod{UID: s.User, Jupyter: &cluster.Jupyter{IP: address.Addr().String(), Port: int32(address.Port())}}
		}
	}).Pass(t.Context()))
	assert.Empty(t, hub.Running())
	assert.Zero(t, hub.Count("GET /user/near"))
	assert.Equal(t, 1, hub.Count("GET /user/far/api/kernels"))
}

func TestAProxyThatRedirectsToHTTPSIsNamedAndKeepsItsServers(t *testing.T) {
	secure := httptest.NewUnstartedServer(nil)
	secure.Config.ConnState = func(net.Conn, http.ConnState) { t.Error("the redirect was followed") }
	secure.StartTLS()
	defer secure.Close()
	proxy := httptest.NewServer(http.RedirectHandler(secure.URL, http.StatusMovedPermanently))
	defer proxy.Close()
	hub := hubtest.New(t)
	hub.Add("ada", "", long)
	runner := runnerOf(t, hub, func(o *jupyterhub.Options) { o.ProxyURL = proxy.URL })
	require.NoError(t, runner.Pass(t.Context()))
	assert.Equal(t, []string{"ada/"}, hub.Running())

	servers, err := runner.Platform.List(t.Context())
	require.NoError(t, err)
	answer := runner.Platform.Ask(t.Context(), culling.Question{Server: servers[0], MayDisturb: true})
	require.ErrorContains(t, answer.Err, "in place of "+proxy.Listener.Addr().String()+", give the proxy's https:// URL")
}

// BenchmarkPass is a first pass over 10,000 servers. The memory includes the stand-in hub's.
func BenchmarkPass(b *testing.B) {
	for _, idle := range []int{100, 10_000} {
		b.Run(fmt.Sprintf("stopping=%d", idle), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				hub := hubtest.New(b)
				for i := range 10_000 {
					hub.Add(fmt.Sprint("user-", i), "", time.Duration(min(1, max(0, idle-i)))*long)
				}
				s := runnerOf(b, hub, func(o *jupyterhub.Options) { o.MaxStops = idle })
				b.StartTimer()
				require.NoError(b, s.Pass(b.Context()))
				require.Len(b, hub.Running(), 10_000-idle)
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.Sys)/(1<<20), "MiB-reserved")
		})
	}
}

func TestADashboardIsStoppedOnlyIfTheProxyIsTheHubs(t *testing.T) {
	page := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Sales</html>") }
	wrong := httptest.NewServer(http.HandlerFunc(page))
	defer wrong.Close()
	for proxy, left := range map[string]int{"": 0, wrong.URL: 1} {
		hub := hubtest.New(t)
		hub.Add("board", "", long)
		hub.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/hub/api/" {
				_, _ = io.WriteString(w, `{"version": "5.4.3"}`)
			} else if strings.HasPrefix(r.URL.Path, "/user/") {
				page(w, r)
			} else {
				return false
			}
			return true
		}
		require.NoError(t, runnerOf(t, hub, func(o *jupyterhub.Options) { o.ProxyURL = cmp.Or(proxy, o.ProxyURL) }).Pass(t.Context()))
		assert.Len(t, hub.Running(), left)
	}
}

func TestAUserIsToldMayAnswerAndHasDocumentsSavedBeforeTheStop(t *testing.T) {
	hub := hubtest.New(t)
	hub.Add("ada", "", long)
	var told []string
	hub.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPut {
			return false
		}
		var body struct {
			Notice struct {
				ID        string
				KeepsLeft int
			}
			Stopping bool
			Reason   string
		}
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&body))
		told = append(told, fmt.Sprint(r.URL.Path, " ", body.Notice.ID != "", body.Notice.KeepsLeft, body.Stopping, " ", body.Reason))
		assert.NoError(t, json.NewEncoder(w).Encode(map[string]string{"kept": body.Notice.ID}))
		return true
	}
	s := runnerOf(t, hub, func(o *jupyterhub.Options) {
		o.WarnBefore, o.KeepRunning = time.Minute, config.KeepRunning{For: 2 * time.Minute, Times: 1}
	})
	now := time.Now()
	s.Now = func() time.Time { return now }
	for range 4 {
		require.Len(t, hub.Running(), 1)
		require.NoError(t, s.Pass(t.Context()))
		now = now.Add(time.Minute)
	}
	assert.Empty(t, hub.Running())
	assert.Equal(t, []string{
		"/user/ada/tidemark/notice true 1 false ", "/user/ada/tidemark/notice false 0 false ", "/user/ada/tidemark/notice true 0 false ",
		"/user/ada/tidemark/notice true 0 true ", "/hub/api/tidemark/stops false 0 false Servers are stopped after 1h without use.",
	}, told)
}

func TestNobodyIsWarnedOfAReliefThatNoPassMayCarryOut(t *testing.T) {
	hub := hubtest.New(t)
	hub.Add("a", "", 30*time.Minute)
	hub.Add("b", "", 20*time.Minute)
	s := runnerOf(t, hub, func(o *jupyterhub.Options) {
		o.WarnBefore, o.PressureTimeout, o.Join = 10*time.Minute, 4*time.Minute, func(s *culling.Server) { s.Pod = &cluster.Pod{UID: s.User} }
		o.MaxStops = 1
	})
	announced := 0
	s.Emit = func(effects culling.Effects) { announced += len(effects.Announcements) }
	s.Pressure = NewPressure(&pairGauge{needed: func() bool { return true }})
	require.NoError(t, s.Pass(t.Context()))
	assert.Zero(t, announced)
}
