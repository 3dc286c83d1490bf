package events

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/consumer"
	"github.com/tidemark-dev/tidemark/internal/testbed/bustest"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/embedded"
)

func runEvents(t *testing.T, url string, args ...string) (string, error) {
	var out bytes.Buffer
	command := Command()
	command.SilenceUsage, command.SilenceErrors = true, true
	command.SetOut(&out)
	command.SetErr(&out)
	command.SetArgs(append([]string{"--nats-url", url, "--no-follow"}, args...))
	err := command.ExecuteContext(t.Context())
	return out.String(), err
}

func TestEventsAreFilteredAndStayText(t *testing.T) {
	const hostile = "eve\x1b[2J\n\u009b\u202e\U000e0001"
	broker := bustest.Start(t)
	js := broker.Client()
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: schemas.Stream, Subjects: []string{schemas.SubjectPrefix + ">"}})
	require.NoError(t, err)
	one := schemas.Ask{Pod: schemas.Pod{Namespace: "x", Name: "one"}, Queue: "root.a.b", User: "ada"}
	two := schemas.Ask{Pod: schemas.Pod{Namespace: "y", Name: "two"}, Queue: "root.ab", User: hostile, Gang: "train"}
	for i, event := range []struct {
		tail string
		data schemas.Data
	}{
		{".x", schemas.AskPlaced{Ask: one, Node: "n", WaitedSeconds: 61.52}},
		{".y", schemas.ScaleUpRetracted{Ask: two, TakenBy: one.Pod}},
		{"", schemas.HeadroomChanged{Limit: schemas.Limit{Queue: "root.a", User: "ada"}}},
		{".z", schemas.GangChanged{Namespace: "z", Name: "train", Phase: schemas.GangBroken, Size: 8, Queue: "root.c", Message: hostile}},
	} {
		name := event.data.EventName()
		body, err := json.Marshal(schemas.Event[schemas.Data]{SpecVersion: "1.0", Source: "test", DataContentType: "application/json", ID: fmt.Sprint(i), Type: name.Type(), Data: event.data})
		require.NoError(t, err)
		_, err = js.Publish(t.Context(), schemas.SubjectPrefix+string(name)+event.tail, body)
		require.NoError(t, err)
	}
	for args, want := range map[string]string{
		"gang": "3", "-n z": "3", "--gang train": "13", "--gang z/train": "3",
		"": "0123", "scaleup headroom.changed": "12", "-n y": "1", "--queue root.a": "02", "--queue A.b": "0",
		"--user ada": "02", "--pod one": "01", "--pod y/two": "1", "ask --pod one --since all": "0",
	} {
		out, err := runEvents(t, broker.ClientURL(), append(strings.Fields(args), "-o", "json")...)
		require.NoError(t, err)
		var ids string
		for line := range strings.Lines(out) {
			var event schemas.Event[schemas.Ask]
			require.NoError(t, json.Unmarshal([]byte(line), &event))
			ids += event.ID
			if event.ID == "1" {
				assert.Equal(t, hostile, event.Data.User)
			}
		}
		assert.Equal(t, want, ids, args)
	}
	for format, want := range map[string]string{"text": "x/one (root.a.b, ada) on n after 1m1.5s\n", "json": `"node":"n"`, "yaml": "---\ndata:"} {
		out, err := runEvents(t, broker.ClientURL(), "-o", format)
		require.NoError(t, err)
		assert.Contains(t, out, want)
		assert.False(t, strings.ContainsAny(out, "\x1b\u009b"), "%s: %q", format, out)
		assert.False(t, format != "yaml" && strings.ContainsAny(out, "\u202e\U000e0001"), "%s: %q", format, out)
	}
	out, err := runEvents(t, broker.ClientURL(), "gang")
	require.NoError(t, err)
	assert.Contains(t, out, "z/train (root.c) of 8 is Broken: eve")
	out, err = runEvents(t, broker.ClientURL(), "--since", "0s")
	require.NoError(t, err)
	assert.Contains(t, out, "No events match since")
	_, err = runEvents(t, broker.ClientURL(), "scale")
	assert.ErrorContains(t, err, `no event "scale"`)
}

func TestAGapIsShownWhateverTheFilters(t *testing.T) {
	broker := bustest.Start(t)
	js := broker.Client()
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: schemas.Stream, Subjects: []string{schemas.SubjectPrefix + ">"}})
	require.NoError(t, err)
	from := time.Date(2026, 3, 2, 12, 0, 0, 0, time.Local)
	gap := schemas.EventsLost{Service: "scheduler-core", Cause: schemas.LostOverflow, Count: 3, From: from, To: from.Add(time.Minute)}
	body, err := json.Marshal(schemas.Event[schemas.Data]{SpecVersion: "1.0", Source: "test", DataContentType: "application/json", ID: "gap", Type: gap.EventName().Type(), Data: gap})
	require.NoError(t, err)
	_, err = js.Publish(t.Context(), schemas.SubjectPrefix+string(gap.EventName()), body)
	require.NoError(t, err)
	for args, lead := range map[string]string{"": "events.lost        ", "ask": "Warning: ", "-n x": "Warning: ", "--user ada": "Warning: "} {
		out, err := runEvents(t, broker.ClientURL(), strings.Fields(args)...)
		require.NoError(t, err)
		assert.Contains(t, out, lead+"scheduler-core lost 3 of its events from 2026-03-02 12:00:00 until 2026-03-02 12:01:00: Overflow\n", args)
	}
}

func TestEventsSaysHowToReachNATS(t *testing.T) {
	nats, err := embedded.StartNATS("lab", "127.0.0.1:0", " right\n", slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(nats.Stop)
	address := nats.Addr().String()

	t.Setenv(embedded.ConsumerPasswordVariable, "right")
	_, err = runEvents(t, address)
	assert.ErrorContains(t, err, embedded.ConsumerPasswordVariable)
	t.Setenv(embedded.ConsumerPasswordVariable, " right\n")
	_, err = runEvents(t, address)
	assert.NoError(t, err)

	nats.Stop()
	_, err = runEvents(t, "nats://ada:hunter2@"+address)
	require.ErrorContains(t, err, "--nats-listen")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestEventsOfAnotherClusterAreNotShownUnasked(t *testing.T) {
	use := func(server string) {
		kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
		require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil,
			`{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}`, server), 0o600))
		t.Setenv("TIDEMARK_KUBECONFIG", kubeconfig)
	}
	use("https://127.0.0.1:1")
	client, err := new(cli.Cluster).Connect()
	require.NoError(t, err)
	nats, err := embedded.StartNATS(cli.Fingerprint(client), "127.0.0.1:0", "s3cret", slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(nats.Stop)
	assert.NoError(t, checkOrigin(nats.Addr().String()))
	use("https://127.0.0.1:2")
	assert.ErrorContains(t, checkOrigin(nats.Addr().String()), "another cluster than https://127.0.0.1:2")
}

func TestEveryEventHasALine(t *testing.T) {
	for _, data := range schemas.All() {
		line := describeEvent(consumer.Event{Event: schemas.Event[schemas.Data]{Data: data}})
		assert.NotEqual(t, describeEvent(consumer.Event{}), line, data.EventName())
	}
}

func TestSince(t *testing.T) {
	now := time.Date(2026, 1, 3, 0, 0, 0, 0, time.UTC)
	for _, text := range []string{"24h", "1d", "2026-01-02", "2026-01-02 00:00:00", "2026-01-02T01:00:00+01:00"} {
		since, err := cli.ParseSince(text, now)
		require.NoError(t, err)
		assert.Equal(t, 24*time.Hour, now.Sub(since), text)
	}
	for _, text := range []string{"", "-1h", "5", "d", "999999999999d", "yesterday"} {
		_, err := cli.ParseSince(text, now)
		assert.ErrorContains(t, err, "--since", text)
	}
}
