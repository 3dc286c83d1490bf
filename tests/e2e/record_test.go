package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

var (
	release        = flag.String("release", "", "record what a release stores, under this name in testdata/stored")
	releaseProgram = flag.String("release-program", "", "the absolute path of that release's tidemark")
)

// stored is one line of a recording. Exactly one group of fields is set.
type stored struct {
	Recorded time.Time `json:"recorded,omitzero"`

	Pod       *corev1.Pod             `json:"pod,omitempty"`
	ConfigMap *corev1.ConfigMap       `json:"configMap,omitempty"`
	Stream    *jetstream.StreamConfig `json:"stream,omitempty"`

	Subject string          `json:"subject,omitempty"`
	Header  nats.Header     `json:"header,omitempty"`
	Event   json.RawMessage `json:"event,omitempty"`

	Key  string            `json:"key,omitempty"`
	Hash map[string]string `json:"hash,omitempty"`
	Text string            `json:"text,omitempty"`
}

// stores are a real NATS and a real Redis, with a client for each.
type stores struct {
	lab.Wiring
	streams jetstream.JetStream
	keys    *redis.Client
}

func startStores(t *testing.T, c *labtest.Case) stores {
	p := c.NewProduct()
	require.NoError(t, p.Redis.Serve(t.Context()))
	require.NoError(t, p.NATS.Serve(t.Context()))
	connection, err := nats.Connect(p.NATS.URL)
	require.NoError(t, err)
	t.Cleanup(connection.Close)
	streams, err := jetstream.New(connection)
	require.NoError(t, err)
	options, err := redis.ParseURL(p.Redis.URL)
	require.NoError(t, err)
	keys := redis.NewClient(options)
	t.Cleanup(func() { _ = keys.Close() })
	return stores{lab.Wiring{NATS: p.NATS.URL, Redis: p.Redis.URL}, streams, keys}
}

func storedNodes() []lab.Builder {
	return []lab.Builder{lab.Node("first").CPU(2), notebookNode("bought").CPU(4)}
}

// The hub is never called, since there is no token for it.
const storedSettings = notebookPool + `
buffers: [{name: lab, pool: nb, requests: {cpu: 1}, replicas: 1, forecast: {max: 3}}]
culling: {hubs: [{url: "http://hub.invalid/hub/api", tokenEnv: NO_TOKEN, removeUsers: true}]}
`

func TestRecordWhatAReleaseStores(t *testing.T) {
	if *release == "" {
		t.Skip("give -release and -release-program")
	}
	c, ctx, nodes := labtest.New(t), t.Context(), storedNodes()
	s := startStores(t, c)
	s.Program = *releaseProgram
	c.Create(nodes[0], lab.Config(lab.Queue("a").MaxCPU(10).MaxCPUPerUser(10), lab.Queue("free")).Settings(storedSettings), inA("running", 2).User("ada"))
	up := c.StartUpWith(s.Wiring)
	c.AwaitState("running", lab.Bound)
	awaitSeats(c, lab.Marked)
	c.Stays("the seat waits while its node boots", 3*moment, func() bool { return lab.StateOf(placeholders(c)[0]) == lab.Marked })
	c.Create(nodes[1], inA("marked", 8).User("bo"))
	c.AwaitState("marked", lab.Marked)
	c.Create(inA("over-quota", 8).User("cy"))
	c.AwaitState("over-quota", lab.QuotaExceeded)
	warm := command(t, c, up, "warm", "class", "--pool", "nb", "--requests", "cpu=1", "--seats", "2", "--for", "2h")
	warm.Path = *releaseProgram
	printed(t, warm)
	awaitSeats(c, lab.Bound, lab.Bound, lab.Bound)
	var configMaps []corev1.ConfigMap
	c.Await("all five ConfigMaps are written", func() bool {
		list, err := c.Client.CoreV1().ConfigMaps(lab.Namespace).List(ctx, metav1.ListOptions{})
		configMaps = list.Items
		return err == nil && len(configMaps) == 5
	})
	c.Await("Redis has the story of both asks", func() bool {
		asks := s.keys.Keys(ctx, "*:ask:*").Val()
		return len(asks) == 2 && s.keys.HLen(ctx, asks[0]).Val() == 3 && s.keys.HLen(ctx, asks[1]).Val() == 3
	})
	c.Stop(up)

	lines := []stored{{Recorded: time.Now().UTC()}}
	for _, pod := range c.Pods() {
		pod = pod.DeepCopy()
		pod.ManagedFields, pod.ResourceVersion = nil, ""
		lines = append(lines, stored{Pod: pod})
	}
	for _, configMap := range configMaps {
		configMap.ManagedFields, configMap.ResourceVersion = nil, ""
		lines = append(lines, stored{ConfigMap: &configMap})
	}
	for _, name := range []string{"STATE", "CAPACITY"} {
		stream, err := s.streams.Stream(ctx, name)
		require.NoError(t, err)
		info := stream.CachedInfo()
		lines = append(lines, stored{Stream: &info.Config})
		for next := info.State.FirstSeq; next <= info.State.LastSeq; {
			message, err := stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(">"))
			require.NoError(t, err)
			lines, next = append(lines, stored{Subject: message.Subject, Header: message.Header, Event: message.Data}), message.Sequence+1
		}
	}
	for _, key := range slices.Sorted(slices.Values(s.keys.Keys(ctx, "*").Val())) {
		lines = append(lines, stored{Key: key, Hash: s.keys.HGetAll(ctx, key).Val(), Text: s.keys.Get(ctx, key).Val()})
	}
	var text bytes.Buffer
	for _, line := range lines {
		require.NoError(t, json.NewEncoder(&text).Encode(line))
	}
	require.NoError(t, os.WriteFile(filepath.Join("testdata", "stored", *release+".jsonl"), text.Bytes(), 0o644))
}
