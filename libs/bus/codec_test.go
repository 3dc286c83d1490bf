package bus

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func podRecord(uid string) state.Record {
	return state.Record{Kind: state.KindPod, Key: uid, Value: &cluster.Pod{
		UID: uid, Namespace: "jhub", Name: "jupyter-ada", Created: noon, Managed: true, Node: "node-17",
		Labels:    cluster.LabelsOf(map[string]string{"app": "jupyterhub", "component": "singleuser-server", "release": "<a&b>"}),
		Requests:  resources.FromMap(map[string]int64{"cpu": 500, "memory": 1 << 30, "pods": 1}),
		ChargedTo: &cluster.Account{Queue: "root.students", User: "ada"}, Scheduled: noon,
	}}
}

func placed(id string) state.Announcement {
	pod := schemas.Pod{Namespace: "jhub", Name: "jupyter-ada", UID: "uid-1"}
	return state.Announcement{ID: id, Time: noon, Data: schemas.AskPlaced{Ask: schemas.Ask{Pod: pod}, Node: "node-17"}}
}

func TestEveryMessageIsACloudEvent(t *testing.T) {
	codec := encoder{publisher: state.Watcher, epoch: "1772452800000001"}
	parse := func(msg *nats.Msg, err error) (string, event.Event) {
		require.NoError(t, err)
		var parsed event.Event
		require.NoError(t, json.Unmarshal(msg.Data, &parsed))
		require.NoError(t, parsed.Validate())
		assert.Equal(t, event.ApplicationCloudEventsJSON, msg.Header.Get("Content-Type"))
		assert.Equal(t, codec.epoch, parsed.Extensions()["epoch"])
		assert.Regexp(t, `^00-[0-9a-f]{32}-[0-9a-f]{16}-0[01]$`, parsed.Extensions()["traceparent"])
		return msg.Subject, parsed
	}
	subject, _ := parse(codec.fence())
	assert.Equal(t, "tidemark.state.watcher.leader", subject)

	subject, pod := parse(codec.record(podRecord("uid-1")))
	assert.Equal(t, "tidemark.state.watcher.pod.uid-1", subject)
	assert.Equal(t, telemetry.TraceParent("uid-1"), pod.Extensions()["traceparent"])

	_, tombstone := parse(codec.record(state.Record{Kind: state.KindPod, Key: "uid-1", Value: (*cluster.Pod)(nil)}))
	assert.Equal(t, "dev.tidemark.state.pod.deleted.v1", tombstone.Type())
	assert.NotEqual(t, pod.ID(), tombstone.ID())

	subject, public := parse(codec.announcement(placed("placed-1")))
	assert.Equal(t, "tidemark.capacity.ask.placed.jhub", subject)
	assert.Equal(t, "dev.tidemark.ask.placed.v1", public.Type())
	assert.Equal(t, pod.Extensions()["traceparent"], public.Extensions()["traceparent"])
	var data schemas.AskPlaced
	require.NoError(t, public.DataAs(&data))
	assert.Equal(t, placed("").Data, data)

	gang := state.Gang{GangID: cluster.GangID{Namespace: "ml", Name: "train"}, Phase: schemas.GangRunning, Since: noon}
	subject, changed := parse(codec.announcement(gang.Announcement()))
	assert.Equal(t, "tidemark.capacity.gang.changed.ml", subject)
	member := schemas.Ask{Pod: schemas.Pod{Namespace: "ml", Name: "train-0", UID: "uid-2"}, Gang: "train"}
	_, public = parse(codec.announcement(state.Announcement{ID: "ended-2", Data: schemas.AskEnded{Ask: member}}))
	shared := telemetry.LineageOf(member)
	assert.Equal(t, shared.TraceParent("uid-2"), public.Extensions()["traceparent"])
	assert.Contains(t, changed.Extensions()["traceparent"], shared.TraceID("uid-2"))

	member.CreatorSpan = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	for _, created := range []state.Announcement{
		{ID: "ended-3", Data: schemas.AskEnded{Ask: member}},
		{ID: "gang-2", Data: gang.Announcement().Data, CreatorSpan: member.CreatorSpan},
	} {
		_, public = parse(codec.announcement(created))
		assert.Equal(t, member.CreatorSpan, public.Extensions()["traceparent"])
	}

	subject, public = parse(codec.announcement(state.Announcement{ID: "headroom-1", Data: schemas.HeadroomChanged{}}))
	assert.Equal(t, "tidemark.capacity.headroom.changed", subject)
	assert.Empty(t, public.Subject())
	assert.WithinDuration(t, time.Now(), public.Time(), time.Minute)
}

func TestAPublicEventHasExactlyItsAttributes(t *testing.T) {
	codec := encoder{publisher: state.Core, epoch: "1772452800000001"}
	msg, err := codec.announcement(placed("placed-1"))
	require.NoError(t, err)
	data, err := json.Marshal(placed("").Data)
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"specversion": "1.0", "id": "placed-1", "source": "/tidemark/scheduler-core", "type": "dev.tidemark.ask.placed.v1",
		"subject": "jhub/jupyter-ada", "time": "2026-03-02T12:00:00Z", "datacontenttype": "application/json",
		"traceparent": "`+telemetry.TraceParent("uid-1")+`", "epoch": "1772452800000001", "data": `+string(data)+`}`, string(msg.Data))
	assert.Equal(t, "placed-1", msg.Header.Get(nats.MsgIdHdr))

	_, err = codec.announcement(placed(""))
	assert.ErrorContains(t, err, "id: ")
}

func TestRecordsRoundTrip(t *testing.T) {
	for kind, value := range map[state.Kind]any{
		state.KindPod: podRecord("uid-1").Value,
		state.KindNode: &cluster.Node{
			Name: "a.b", Created: noon, Allocatable: resources.FromMap(map[string]int64{"cpu": 1}),
			Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}},
		},
		state.KindConfig:           &state.Config{Version: "v", Queues: []byte("\xef\xbb\xbfa\r\n\xff")},
		state.KindWatcherHeartbeat: &state.WatcherHeartbeat{},
		state.KindProgress:         &state.Progress{Sequence: 1<<63 + 1},
		state.KindAttempt:          &state.Attempt{ID: 7, Outcome: state.Waiting, At: noon},
		state.KindGrant:            &state.Grant{Attempt: 7, Limit: schemas.Limit{Queue: "root"}, Since: noon},
		state.KindSignal:           &state.Signal{ScaleUpTriggered: true, Since: noon},
	} {
		data, err := Encode(value)
		require.NoError(t, err)
		for _, sent := range []any{value, data} {
			msg, err := (&encoder{publisher: kind.Publisher()}).record(state.Record{Kind: kind, Key: "k", Value: sent})
			require.NoError(t, err)
			decoded, err := new(decoder).record(kind, msg.Data, false)
			require.NoError(t, err)
			assert.Equal(t, value, decoded)
			raw, err := new(decoder).record(kind, msg.Data, true)
			require.NoError(t, err)
			assert.Equal(t, data.Digest(), raw.(Encoded).Digest())
		}
	}
}

func TestDamageIsNeverTakenForATombstoneOrAnEmptyValue(t *testing.T) {
	var codec decoder
	const head = `{"specversion":"1.0","type":"dev.tidemark.state.pod`
	for _, body := range []string{
		"", "[]", "{}", head + `.v1"}`, head + `.v1","data":null}`, head + `.v2","data":{}}`,
		head + `.v1","data":{"uid":7}}`, head + `.deleted.v1"`, head + `.deleted.v1","data":{}}`,
		head + `.v1","data":{"requests":{"cpu":1.5}}}`, head + `.v1","data":{"requests":[]}}`,
		head + `.v1","data":{"x":` + strings.Repeat("[", 100_000),
	} {
		_, err := codec.record(state.KindPod, []byte(body), false)
		assert.Error(t, err, "%.100s", body)
	}
	msg, err := (&encoder{publisher: state.Watcher}).record(podRecord("uid-1"))
	require.NoError(t, err)
	for length := range msg.Data {
		_, err := codec.record(state.KindPod, msg.Data[:length], false)
		require.Error(t, err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		body := []byte(string(msg.Data))
		body[random.IntN(len(body))] = byte(random.Uint32())
		if value, err := codec.record(state.KindPod, body, false); err == nil {
			require.NotNil(t, value)
		}
	}
}

func TestAnyKeyIsOneToken(t *testing.T) {
	for b := range 256 {
		text, want := string([]byte{byte(b)}), fmt.Sprintf("%%%02X", b)
		if regexp.MustCompile(`[\w-]`).MatchString(text) {
			want = text
		}
		require.Equal(t, want, escapeToken(text))
	}
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{".", "*", ">", " ", "\r\n", "\t", "%", "%2E", "/", "+", "a", "é", "\x00", "\xff"}
	for range 2000 {
		key := ""
		for range random.IntN(5) {
			key += pieces[random.IntN(len(pieces))]
		}
		subject := recordSubject(state.KindNode, key)
		require.True(t, server.IsValidLiteralSubject(subject), subject)
		require.Equal(t, 4, strings.Count(subject, "."))
		kind, parsed, err := parseSubject(subject)
		require.NoError(t, err)
		require.Equal(t, state.KindNode, kind)
		require.Equal(t, key, parsed)
	}
}

func TestServerNeverShowsCredentials(t *testing.T) {
	assert.Equal(t, "a:4222,b", Server{URL: "nats://ada:s3cret@a:4222, s3cret@b"}.String())
	for _, url := range []string{"nats://ada:s3cret%@a", "nats://s3cret/x@a", "nats://ada:s3cret,x@a", "nats://s3cret#x@a", ""} {
		_, err := Dial(Server{URL: url}, "test")
		require.ErrorContains(t, err, "want nats://")
		assert.NotContains(t, err.Error()+Server{URL: url}.String(), "s3cret")
	}
}

func BenchmarkCodec(b *testing.B) {
	codec, record := encoder{publisher: state.Watcher, epoch: strconv.Itoa(1 << 50)}, podRecord("uid-1")
	msg, err := codec.record(record)
	require.NoError(b, err)
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			_, err = codec.record(record)
		}
		require.NoError(b, err)
	})
	b.Run("decode", func(b *testing.B) {
		var reader decoder
		for b.Loop() {
			_, err = reader.record(state.KindPod, msg.Data, false)
		}
		require.NoError(b, err)
	})
}
