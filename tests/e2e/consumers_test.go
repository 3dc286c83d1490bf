package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func startConsumer(t *testing.T, process *lab.Process) {
	t.Helper()
	require.NoError(t, process.Start())
	t.Cleanup(func() {
		assert.NoError(t, process.Stop())
		if t.Failed() {
			t.Logf("the output of %s:\n%s", process.Name, process.Tail(50))
		}
	})
}

func awaitOutput(c *labtest.Case, process *lab.Process, text string) {
	c.Await(process.Name+" prints "+text, func() bool { return strings.Contains(process.Log(), text) })
}

func TestTheNotifierAndTheCommandTellAPodsStory(t *testing.T) {
	c := labtest.New(t)
	notifier, err := lab.NewGoExample(t.Context(), t.TempDir(), "notifier")
	require.NoError(t, err)
	type post struct{ Text, ID, TraceParent string }
	var mutex sync.Mutex
	var posts []post
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := post{ID: r.Header.Get("Idempotency-Key"), TraceParent: r.Header.Get("traceparent")}
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&got))
		mutex.Lock()
		defer mutex.Unlock()
		if posts = append(posts, got); len(posts) == 1 {
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	}))
	t.Cleanup(webhook.Close)
	awaitPosts := func(count int) (got []post) {
		c.Await("the webhook is called", func() bool {
			mutex.Lock()
			defer mutex.Unlock()
			got = slices.Clone(posts)
			return len(got) >= count
		})
		return got
	}

	c.Create(limited(8), lab.Node("small").CPU(4))
	up := c.StartUp()
	events := c.Subscribe(up.NATS)
	program, err := lab.Binary(t.Context(), "tidemark")
	require.NoError(t, err)
	command := lab.NewProcess(t.TempDir(), "events", program, "events", "--nats-url", up.NATS, "--queue", "root.a")
	startConsumer(t, command)
	t.Setenv("NATS_URL", up.NATS)
	t.Setenv("WEBHOOK_URL", webhook.URL)
	startConsumer(t, notifier)

	c.Create(inA("waiting", 6))
	awaitPosts(2)
	require.NoError(t, notifier.Stop())
	c.Create(inA("rival", 4))
	story := awaitScaleUps(c, events, "waiting", 2)
	require.NoError(t, notifier.Start())

	requested := post{"default/waiting in root.a needs a new node.", story[0].ID, story[0].TraceParent}
	retracted := post{"default/waiting no longer asks for a node: QuotaExceeded.", story[1].ID, story[1].TraceParent}
	c.Await("the notifier resumes", func() bool { return slices.Contains(awaitPosts(3), retracted) })
	// A stop in the middle of a post repeats it.
	assert.Equal(t, []post{requested, retracted}, slices.Compact(awaitPosts(3)))

	awaitOutput(c, command, "scaleup.requested  default/waiting (root.a")
	awaitOutput(c, command, "QuotaExceeded, taken by default/rival")
	t.Log("\n" + command.Log())
}

func TestTheJavaScriptConsumerCountsWaits(t *testing.T) {
	waits, err := lab.NewNodeExample(t.Context(), t.TempDir(), "waits")
	labtest.Need(t, err)
	c := labtest.New(t)
	c.Create(limited(8), lab.Node("small").CPU(4))
	up := c.StartUp()
	events := c.Subscribe(up.NATS)
	c.Create(inA("before", 1))
	awaitEvent(c, events, schemas.NameAskPlaced, "before")

	t.Setenv("NATS_URL", up.NATS)
	startConsumer(t, waits)
	awaitOutput(c, waits, `{"pod":"default/before","queue":"root.a","pods":1,`)
	c.Create(inA("after", 1))
	awaitOutput(c, waits, `{"pod":"default/after","queue":"root.a","pods":2,`)
	assert.NotContains(t, waits.Log(), "null")
}

func TestTheSchemasRefuseWrongEventsAndAdmitNewerOnes(t *testing.T) {
	loaded, err := lab.LoadEventSchemas(t.Context())
	require.NoError(t, err)
	const subject = schemas.SubjectPrefix + "ask.preempted.default"
	body, err := json.Marshal(schemas.Event[schemas.Data]{
		SpecVersion: "1.0", Type: schemas.NameAskPreempted.Type(), DataContentType: "application/json",
		TraceParent: "00-" + strings.Repeat("a", 32) + "-" + strings.Repeat("b", 16) + "-01",
		Data:        schemas.AskPreempted{Ask: schemas.Ask{Requests: schemas.Resources{"cpu": 1}}, Cause: "Newer"},
	})
	require.NoError(t, err)
	edited := func(from, to string) []byte { return []byte(strings.Replace(string(body), from, to, 1)) }
	assert.NoError(t, loaded.Validate(subject, edited(`"node"`, `"newer":1,"node"`)))
	for from, to := range map[string]string{
		`"node"`: `"host"`, `{"cpu":1}`: `null`, `"cpu":1`: `"cpu":1.5`, "ask.preempted": "ask.placed", "T00:00": " 00:00", "-01\",\"data\"": "\",\"data\"",
	} {
		assert.Error(t, loaded.Validate(subject, edited(from, to)), to)
	}
	assert.Error(t, loaded.Validate(schemas.SubjectPrefix+"no.such", body))
}
