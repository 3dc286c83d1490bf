package e2e

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/state"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

// startBusy starts Tidemark with job-1 bound, job-2 and job-3 marked, and job-4 and job-5 over their quota.
func startBusy(c *labtest.Case) *labtest.Product {
	c.Create(limited(6), lab.Node("small").CPU(2))
	c.Create(inA("job", 2).Copies(5)...)
	product := c.StartProduct()
	c.AwaitTally(lab.Tally{lab.Bound: 1, lab.Marked: 2, lab.QuotaExceeded: 2})
	c.Await("the audit log has caught up with the watch", func() bool { return len(statusWrites(c)) >= 4 })
	return product
}

// requireCarriesOn checks that nothing was rewritten since startBusy, and that the quota is still enforced.
func requireCarriesOn(t *testing.T, c *labtest.Case) {
	t.Helper()
	settle(c)
	require.Len(t, statusWrites(c), 4)
	c.Create(lab.Node("big").CPU(64))
	c.AwaitTally(lab.Tally{lab.Bound: 3, lab.QuotaExceeded: 2})
	settle(c)
	c.AwaitHistory("job-2", lab.Marked, lab.Bound)
	c.AwaitHistory("job-5", lab.QuotaExceeded)
}

func TestARestartRewritesNothing(t *testing.T) {
	c := labtest.New(t)
	product := startBusy(c)
	events := c.Subscribe(product.NATS.URL)
	product.Restart()
	requireCarriesOn(t, c)
	assert.Equal(t, []string{"requested", "fulfilled"}, verbs(awaitScaleUps(c, events, "job-2", 2)))
}

func TestAnInvalidConfigurationChangesNothingAlsoAcrossARestart(t *testing.T) {
	c := labtest.New(t)
	product := startBusy(c)
	// The valid half must be refused with the rest.
	c.Create(limited(100).Settings("signal:\n  enabled: perhaps\n"))
	refusal := c.AwaitLog(product.Watcher, "tidemark.yaml", "perhaps")
	assert.Regexp(t, `tidemark\.yaml\W+(line )?2\b`, refusal[0])
	settle(c)

	// With NATS and Redis empty, only Kubernetes can remember the last good one.
	c.Stop(product.Services...)
	require.NoError(t, product.NATS.Wipe(t.Context()))
	require.NoError(t, product.Redis.Wipe(t.Context()))
	c.Start(product.Services...)
	requireCarriesOn(t, c)

	c.Create(limited(100))
	c.AwaitTally(lab.Tally{lab.Bound: 5})
}

func TestAWipedNATSIsRebuilt(t *testing.T) {
	c := labtest.New(t)
	product := startBusy(c)
	require.NoError(t, product.NATS.Wipe(t.Context()))
	requireCarriesOn(t, c)
	awaitEvent(c, c.Subscribe(product.NATS.URL), schemas.NameScaleUpFulfilled, "job-2")
}

func TestRedisHungAndThenWipedAndThenReadBack(t *testing.T) {
	c := labtest.New(t)
	c.Create(limited(8), lab.Node("small").CPU(4))
	product := c.StartProduct()
	options, err := redis.ParseURL(product.Redis.URL)
	require.NoError(t, err)
	store := redis.NewClient(options)
	defer store.Close()

	product.Redis.Pause()
	rival := inA("rival", 4)
	c.Create(inA("waiting", 6))
	c.AwaitState("waiting", lab.Marked)
	c.Create(rival)
	c.AwaitState("waiting", lab.QuotaExceeded)
	c.Delete(rival)
	c.AwaitHistory("waiting", lab.Marked, lab.QuotaExceeded, lab.Marked)

	pods := c.Pods()
	uid := string(pods[slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == "waiting" })].UID)
	keys := func() []string { return store.Keys(t.Context(), "*"+uid+"*").Val() }
	complete := func() bool {
		found := keys()
		if len(found) != 1 {
			return false
		}
		ask := store.HGetAll(t.Context(), found[0]).Val()
		return ask["attempt"] != "" && ask["grant"] != "" && strings.Contains(ask["signal"], `"scaleUpTriggered":true`)
	}
	product.Redis.Resume()
	c.Await("Redis has caught up", complete)
	require.NoError(t, product.Redis.Wipe(t.Context()))
	c.Await("Redis is rebuilt", complete)

	asks, err := askstore.OpenRedis(product.Redis.URL, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer asks.Close()
	awaitStory := func(name string, holds func(*state.Story) bool) (story *state.Story) {
		c.Await("Redis has the story of "+name, func() bool {
			uid, _ := asks.Latest(t.Context(), "default", name)
			story, _ = asks.Story(t.Context(), uid)
			return story != nil && holds(story)
		})
		return story
	}

	// With NATS empty, only Redis has the earlier reasons. Its decisions are made to be wrong.
	c.Stop(product.Services...)
	require.NoError(t, product.NATS.Wipe(t.Context()))
	require.NoError(t, store.HSet(t.Context(), keys()[0], "attempt", `{"id":"1","outcome":"Preempting","node":"small"}`,
		"grant", `{"decision":"Denied","attempt":"1","timeouts":3}`).Err())
	c.Start(product.Services...)
	c.Await("the grant is made afresh, with its timeouts", func() bool {
		grant := store.HGet(t.Context(), keys()[0], "grant").Val()
		return strings.Contains(grant, `"Granted"`) && strings.Contains(grant, `"timeouts":3`)
	})

	c.Create(lab.Node("big").CPU(8))
	c.AwaitHistory("waiting", lab.Marked, lab.QuotaExceeded, lab.Marked, lab.Bound)
	c.Await("the ask is removed from Redis", func() bool { return len(keys()) == 0 })
	c.Delete(inA("waiting", 6))
	story := awaitStory("waiting", func(story *state.Story) bool { return !story.Ended.IsZero() && len(story.Reasons) > 0 })
	assert.Equal(t, []any{3, 2, 2, "big"}, []any{len(story.Reasons), len(story.Seconds), story.Marks, story.Node})
}

func TestAnUndecodableEventIsCountedAndSkipped(t *testing.T) {
	c := labtest.New(t)
	product := startBusy(c)
	connection, err := nats.Connect(product.NATS.URL)
	require.NoError(t, err)
	defer connection.Close()
	streams, err := jetstream.New(connection)
	require.NoError(t, err)
	for key, body := range map[string]string{
		"text":  "not JSON",
		"shape": `{"specversion":"1.0","type":"dev.tidemark.state.pod.v1","data":{"requests":"plenty"}}`,
	} {
		_, err := streams.Publish(t.Context(), "tidemark.state.watcher.pod."+key, []byte(body))
		require.NoError(t, err)
	}
	requireCarriesOn(t, c)
	for _, reader := range []*lab.Service{product.Core, product.Accountant, product.Signaler} {
		assert.EqualValues(t, 2, c.Metric(reader, "tidemark_bus_undecodable_total"), reader.Name)
	}
}

func TestWhatIsUnreachableGetsOneLineAndARetry(t *testing.T) {
	c := labtest.New(t)
	c.Create(lab.Pod("waiting"))
	product := c.NewProduct()
	// requireOneLine gives the services time to retry, and so to repeat themselves.
	requireOneLine := func(services []*lab.Service, words ...string) {
		t.Helper()
		c.Stays(words[0]+" is named once", moment, func() bool {
			return !slices.ContainsFunc(services, func(s *lab.Service) bool { return len(c.AwaitLog(s, append(words, "WARN")...)) != 1 })
		})
	}

	c.Start(product.Services...)
	requireOneLine(product.Services, "NATS", strings.TrimPrefix(product.NATS.URL, "nats://"))
	require.Error(t, product.Watcher.Ready(t.Context()))
	require.NoError(t, product.NATS.Serve(t.Context()))

	requireOneLine(product.Services, "API server", product.Proxy.Address)
	c.Permit("nodes", false)
	require.NoError(t, product.Proxy.Listen())

	requireOneLine([]*lab.Service{product.Watcher}, "permission", "nodes")
	require.Empty(t, c.History("waiting"), "no pod is marked on a view without nodes")
	c.Permit("nodes", true)

	c.AwaitState("waiting", lab.Marked)
	requireOneLine([]*lab.Service{product.Core, product.Accountant, product.Signaler}, "Redis", strings.TrimPrefix(product.Redis.URL, "redis://"))
	require.NoError(t, product.Redis.Serve(t.Context()))
	c.AwaitLog(product.Signaler, "Redis again")

	c.Permit("pods/binding", false)
	c.Create(lab.Node("n"))
	requireOneLine([]*lab.Service{product.Core}, "permission", "binding")
	c.Permit("pods/binding", true)
	c.AwaitState("waiting", lab.Bound)
}

func TestARestartOfTheAPIServerIsRiddenOut(t *testing.T) {
	c := labtest.New(t)
	startBusy(c)
	c.APIServer.Kill()
	require.NoError(t, c.StartAPIServer(t.Context()))
	requireCarriesOn(t, c)
}
