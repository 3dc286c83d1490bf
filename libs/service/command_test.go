package service

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func execute(args ...string) (options Options, output string, err error) {
	command := Command("test", "", Options{Listen: "127.0.0.1:0"}, func(_ context.Context, parsed Options) error {
		options = parsed
		return nil
	})
	var text bytes.Buffer
	command.SetOut(&text)
	command.SetErr(&text)
	command.SetArgs(append([]string{}, args...))
	err = command.Execute()
	return options, text.String(), err
}

func TestFlagsOverrideTheEnvironment(t *testing.T) {
	t.Setenv("TIDEMARK_NAMESPACE", "from-environment")
	t.Setenv("TIDEMARK_REDIS_URL", "redis://:s3cret@127.0.0.1:1\n")
	options, _, err := execute("--namespace", "from-flag")
	require.NoError(t, err)
	assert.Equal(t, "from-flag", options.Namespace)
	assert.Equal(t, "redis://:s3cret@127.0.0.1:1", options.RedisURL)
	assert.Zero(t, options.KubeQPS)

	_, help, err := execute("--help")
	require.NoError(t, err)
	assert.Contains(t, help, "--redis-url")
	assert.NotContains(t, help, "s3cret")
}

func TestPasswordsAreGivenApartAndKeptWhole(t *testing.T) {
	const password, escaped = " 1'\"$@/#%,+:\\é\n", "%201%27%22%24%40%2F%23%25%2C%2B%3A%5C%C3%A9%0A"
	for _, name := range []string{"NATS", "NATS_COPY", "REDIS"} {
		t.Setenv("TIDEMARK_"+name+"_PASSWORD", password)
	}
	options, _, err := execute("--nats-url", "tls://ada@one, ada@two:1,nats://bob:own@three", "--nats-copy-url", "nats://keeper@one")
	require.NoError(t, err)
	assert.Equal(t, "tls://ada:"+escaped+"@one,ada:"+escaped+"@two:1,nats://bob:own@three", options.NATS.URL)
	assert.Equal(t, "nats://keeper:"+escaped+"@one", options.NATS.CopyURL)
	assert.Equal(t, "one,two:1,three", options.NATS.String())
	assert.Empty(t, options.RedisURL, "it is still embedded")
	for given, want := range map[string]string{
		"redis://cache/1": "redis://:" + escaped + "@cache/1", "redis+sentinel://ada@one,two/main": "redis+sentinel://ada:" + escaped + "@one,two/main",
	} {
		options, _, err = execute("--redis-url", given)
		require.NoError(t, err)
		assert.Equal(t, want, options.RedisURL)
	}
	_, _, err = execute("--nats-url", "nats://one")
	assert.EqualError(t, err, "TIDEMARK_NATS_PASSWORD needs a user: write the URL as nats://USER@HOST")
}

func TestBadSettingsAreNamed(t *testing.T) {
	for flag, value := range map[string]string{
		"--kube-qps": "NaN", "--nats-replicas": "0", "--namespace": "A.b", "--listen": "8470", "--log-level": "loud", "--log-format": "xml",
	} {
		_, _, err := execute(flag, value)
		assert.ErrorContains(t, err, flag+" is ")
	}
	t.Setenv("TIDEMARK_KUBE_QPS", "many")
	_, _, err := execute()
	assert.ErrorContains(t, err, "TIDEMARK_KUBE_QPS")
}

func TestHealthEndpoints(t *testing.T) {
	options, _, err := execute()
	require.NoError(t, err)
	registry := prometheus.NewRegistry()
	service := func(name state.Publisher, now status) *runner {
		r := newRunner(Definition{Name: name, New: func(prometheus.Registerer) StartFunc { return nil }}, options, registry)
		r.kube = &kube.Client{}
		r.health.set(now)
		return r
	}
	get := func(path string, runners ...*runner) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		routes(options, registry, runners).ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
		return response
	}
	waiting := new(standby)
	working, standby := service(state.Watcher, statusWorking), service(state.Core, statusStandby)

	standby.standby.Store(waiting)
	standby.seesLeader = func() bool { return false }
	assert.Equal(t, http.StatusServiceUnavailable, get("/readyz", standby).Code, "it may be cut off from the Lease")
	standby.seesLeader = func() bool { return true }
	assert.Equal(t, http.StatusOK, get("/readyz", standby).Code)
	waiting.behind.Store(1)
	assert.Equal(t, http.StatusServiceUnavailable, get("/readyz", standby).Code, "a rollout waits until it has caught up")
	assert.Equal(t, http.StatusServiceUnavailable, get("/readyz", service(state.Signaler, statusConnecting)).Code)
	together := get("/readyz", working, standby)
	assert.Equal(t, http.StatusServiceUnavailable, together.Code)
	assert.Equal(t, "[+] watcher: at work\n[-] scheduler-core: waiting for the Lease\n", together.Body.String())
	assert.Contains(t, get("/metrics").Body.String(), `tidemark_leader{service="scheduler-core"} 0`)

	assert.Equal(t, http.StatusOK, get("/healthz", working, standby).Code)
	working.health.setClocks(time.Now().Add(-stuckAfter-time.Second), time.Time{})
	assert.Equal(t, http.StatusServiceUnavailable, get("/healthz", working, standby).Code)
}
