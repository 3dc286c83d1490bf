package forward

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/bustest"
	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
	"github.com/tidemark-dev/tidemark/schemas"
)

const traceParent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

// rig is a NATS with the stream, and a receiver that answers as it is told.
type rig struct {
	t      *testing.T
	broker *bustest.Server
	url    string

	mu sync.Mutex
	// refusing has the status for each event that is not to be taken.
	refusing     map[string]int
	calls, taken []string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, broker: bustest.Start(t), refusing: map[string]int{}}
	r.createStream(0)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		event, err := cehttp.NewEventFromHTTPRequest(request)
		if !assert.NoError(t, err) {
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.calls = append(r.calls, event.ID())
		if status := r.refusing[event.ID()]; status != 0 {
			http.Error(w, "cannot POST "+request.URL.String(), status)
		} else {
			r.taken = append(r.taken, event.ID())
		}
	}))
	t.Cleanup(receiver.Close)
	r.url = receiver.URL
	return r
}

// createStream makes one that a restart of the broker wipes.
func (r *rig) createStream(limit int64) {
	_, err := r.broker.Client().CreateOrUpdateStream(r.t.Context(), jetstream.StreamConfig{
		Name: schemas.Stream, Subjects: []string{schemas.SubjectPrefix + ">"}, Storage: jetstream.MemoryStorage, MaxMsgs: limit,
	})
	require.NoError(r.t, err)
}

func encode(t *testing.T, id, subject string, data schemas.Data) []byte {
	body, err := json.Marshal(schemas.Event[schemas.Data]{
		SpecVersion: "1.0", Source: "test", DataContentType: "application/json", ID: id, Subject: subject, Type: data.EventName().Type(), TraceParent: traceParent, Data: data,
	})
	require.NoError(t, err)
	return body
}

func (r *rig) publish(data schemas.Data, ids ...string) {
	js := r.broker.Client()
	for _, id := range ids {
		_, err := js.Publish(r.t.Context(), schemas.SubjectPrefix+string(data.EventName()), encode(r.t, id, "", data))
		require.NoError(r.t, err)
	}
}

func (r *rig) refuse(id string, status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusing[id] = status
}

func (r *rig) await(check func(*assert.CollectT)) {
	r.t.Helper()
	require.EventuallyWithT(r.t, check, 30*time.Second, 10*time.Millisecond)
}

// awaitCalls waits until an event has been posted that often.
func (r *rig) awaitCalls(id string, least int) {
	r.t.Helper()
	r.await(func(c *assert.CollectT) {
		r.mu.Lock()
		defer r.mu.Unlock()
		assert.GreaterOrEqual(c, len(slices.DeleteFunc(slices.Clone(r.calls), func(call string) bool { return call != id })), least)
	})
}

func (r *rig) awaitTaken(ids ...string) {
	r.t.Helper()
	r.await(func(c *assert.CollectT) {
		r.mu.Lock()
		defer r.mu.Unlock()
		assert.Equal(c, ids, r.taken)
	})
}

// process is one run of the command.
type process struct {
	*rig
	listen string
	stop   func()

	logMu sync.Mutex
	log   strings.Builder
}

func (p *process) Write(line []byte) (int, error) {
	p.logMu.Lock()
	defer p.logMu.Unlock()
	return p.log.Write(line)
}

func (p *process) said() string {
	p.logMu.Lock()
	defer p.logMu.Unlock()
	return p.log.String()
}

func execute(ctx context.Context, log io.Writer, args ...string) error {
	command := Command()
	command.SilenceUsage, command.SilenceErrors = true, true
	command.SetErr(log)
	command.SetArgs(args)
	return command.ExecuteContext(ctx)
}

// starting makes commands start in turn, since each sets client-go's logger, which is global.
var starting sync.Mutex

func (r *rig) start(args ...string) *process {
	starting.Lock()
	defer starting.Unlock()
	listen, err := loopback.FreeAddress()
	require.NoError(r.t, err)
	ctx, cancel := context.WithCancel(r.t.Context())
	p, url := &process{rig: r, listen: listen}, r.broker.ClientURL()
	var running sync.WaitGroup
	running.Go(func() {
		assert.NoError(r.t, execute(ctx, p, append([]string{"--nats-url", url, "--to", r.url, "--listen", listen}, args...)...))
	})
	p.stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(func() {
		if p.stop(); r.t.Failed() {
			r.t.Log(p.said())
		}
	})
	p.awaitSaid("forwarding")
	return p
}

// awaitServed waits until the status and the body of an answer match a pattern.
func (p *process) awaitServed(path, pattern string) {
	p.t.Helper()
	p.await(func(c *assert.CollectT) {
		request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, "http://"+p.listen+path, nil)
		require.NoError(c, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(c, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(c, err)
		assert.Regexp(c, pattern, fmt.Sprint(response.StatusCode, " ", string(body)))
	})
}

func (p *process) awaitSaid(text string) {
	p.t.Helper()
	p.await(func(c *assert.CollectT) { assert.Contains(c, p.said(), text) })
}

func numbered(prefix string, count int) (ids []string) {
	for i := range count {
		ids = append(ids, fmt.Sprint(prefix, i))
	}
	return ids
}
