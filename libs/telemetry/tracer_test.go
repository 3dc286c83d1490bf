package telemetry

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/tidemark-dev/tidemark/schemas"
)

var quiet = slog.New(slog.DiscardHandler)

// startCollector returns its base URL, and the spans received so far by name.
func startCollector(t *testing.T) (string, func() map[string]*tracepb.Span) {
	var mu sync.Mutex
	spans := map[string]*tracepb.Span{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/otlp/v1/traces", r.URL.Path)
		body, _ := io.ReadAll(r.Body)
		var request collectorpb.ExportTraceServiceRequest
		assert.NoError(t, proto.Unmarshal(body, &request))
		mu.Lock()
		defer mu.Unlock()
		for _, span := range request.ResourceSpans[0].ScopeSpans[0].Spans {
			spans[span.Name] = span
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/otlp/", func() map[string]*tracepb.Span {
		mu.Lock()
		defer mu.Unlock()
		return spans
	}
}

func TestServicesShareOneTraceWithoutTalking(t *testing.T) {
	endpoint, received := startCollector(t)
	pod, start := schemas.Pod{UID: "a"}, time.Unix(1e9, 0)
	for service, span := range map[string]Span{
		"watcher":  {Pod: pod, Name: "child", By: schemas.Pod{UID: "b"}, Error: "no room", Start: start, End: start.Add(-time.Second)},
		"signaler": {Pod: pod, Name: "root", Root: true},
	} {
		tracer, err := Start(t.Context(), service, endpoint, quiet)
		require.NoError(t, err)
		tracer.Record(span)
		require.NoError(t, tracer.provider.ForceFlush(t.Context()))
		tracer.Shutdown(t.Context())
	}
	require.Len(t, received(), 2)
	root, child := received()["root"], received()["child"]
	assert.Equal(t, fmt.Sprintf("00-%x-%x-01", root.TraceId, root.SpanId), TraceParent("a"))
	assert.Empty(t, root.ParentSpanId)
	assert.Equal(t, root.TraceId, child.TraceId)
	assert.Equal(t, root.SpanId, child.ParentSpanId)
	assert.Equal(t, TraceID("b"), hex.EncodeToString(child.Links[0].TraceId))
	assert.Equal(t, "no room", child.Status.Message)
	assert.Equal(t, child.StartTimeUnixNano, child.EndTimeUnixNano)
}

func TestMembersShareTheTraceOfTheirGang(t *testing.T) {
	endpoint, received := startCollector(t)
	started, err := Start(t.Context(), "core", endpoint, quiet)
	require.NoError(t, err)
	gang, members := Lineage{Gang: Gang{"ml", "train"}}, NewMembers()
	members.Set("a", gang)
	members.Set("gone", gang)
	members.Remove("gone")
	members.Set("namesake", Lineage{Gang: Gang{"other", "train"}})
	tracer := started.Knowing(members)
	tracer.Record(Span{Pod: schemas.Pod{UID: "a"}, Name: "a", Root: true})
	tracer.Record(Span{Pod: schemas.Pod{UID: "a"}, Name: "child"})
	tracer.Record(Span{Pod: schemas.Pod{UID: "told"}, Lineage: gang, Name: "told", Root: true})
	for _, uid := range []string{"gone", "namesake", "alone"} {
		tracer.Record(Span{Pod: schemas.Pod{UID: uid}, Name: uid, By: schemas.Pod{UID: "a"}})
	}
	require.NoError(t, started.provider.ForceFlush(t.Context()))
	started.Shutdown(t.Context())
	spans := received()
	require.Len(t, spans, 6)
	root := spans["a"]
	assert.Equal(t, fmt.Sprintf("00-%x-%x-01", root.TraceId, root.SpanId), gang.TraceParent("a"))
	for _, name := range []string{"child", "told", "gone"} {
		assert.Equal(t, root.TraceId, spans[name].TraceId, name)
	}
	assert.Equal(t, root.SpanId, spans["child"].ParentSpanId)
	assert.NotEqual(t, root.SpanId, spans["told"].SpanId)
	assert.NotEqual(t, root.TraceId, spans["namesake"].TraceId)
	assert.Equal(t, "ca978112ca1bbdcafac231b39a23dc4d", TraceID("a"), "the ids of other pods are as they were released")
	assert.Equal(t, TraceID("alone"), hex.EncodeToString(spans["alone"].TraceId))
	assert.Equal(t, root.TraceId, spans["alone"].Links[0].TraceId)
}

const creatorSpan = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-"

func TestAPodHangsFromItsCreatorsSpan(t *testing.T) {
	for _, c := range []struct {
		sampler, flags string
		recorded       bool
	}{
		{"", "01", true}, {"", "00", false}, {"always_on", "00", true}, {"parentbased_always_off", "01", true}, {"always_off", "01", false},
	} {
		t.Setenv("OTEL_TRACES_SAMPLER", c.sampler)
		endpoint, received := startCollector(t)
		started, err := Start(t.Context(), "core", endpoint, quiet)
		require.NoError(t, err)
		lineage, members := Lineage{Gang{"ml", "train"}, creatorSpan + c.flags}, NewMembers()
		members.Set("a", lineage)
		started.Knowing(members).Record(Span{Pod: schemas.Pod{UID: "a"}, Name: "child"})
		started.Record(Span{Pod: schemas.Pod{UID: "a"}, Lineage: lineage, Name: "root", Root: true})
		require.NoError(t, started.provider.ForceFlush(t.Context()))
		started.Shutdown(t.Context())
		if !c.recorded {
			assert.Empty(t, received(), c)
			assert.Equal(t, lineage.Creator, lineage.TraceParent("a"), c)
			continue
		}
		require.Len(t, received(), 2, c)
		root, child := received()["root"], received()["child"]
		assert.Equal(t, creatorSpan, fmt.Sprintf("00-%x-%x-", root.TraceId, root.ParentSpanId), c)
		assert.Equal(t, lineage.TraceParent("a"), fmt.Sprintf("00-%x-%x-01", root.TraceId, root.SpanId), c)
		assert.Equal(t, lineage.TraceParent("a"), fmt.Sprintf("00-%x-%x-01", child.TraceId, child.ParentSpanId), c)
	}
}

func TestAGangHasTheCreatorThatMostOfItsMembersName(t *testing.T) {
	gang, members := Gang{"ml", "train"}, NewMembers()
	for uid, creator := range map[string]string{"a": "x", "b": "y", "c": "y", "d": ""} {
		members.Set(uid, Lineage{gang, creator})
	}
	assert.Equal(t, "y", members.OfGang(gang).Creator)
	members.Remove("c")
	assert.Equal(t, "x", members.OfGang(gang).Creator)
	members.Remove("b")
	members.Set("a", Lineage{})
	assert.Equal(t, Lineage{Gang: gang}, members.OfGang(gang))
	assert.Empty(t, members.creators)
}

func TestDepartedMembersAreForgottenInTheEnd(t *testing.T) {
	gang, members := Lineage{Gang: Gang{"ml", "train"}}, NewMembers()
	for i := range maxDeparted + 1 {
		members.Set(strconv.Itoa(i), gang)
		members.Remove(strconv.Itoa(i))
	}
	assert.Zero(t, members.Of("0"))
	assert.Equal(t, gang, members.Of(strconv.Itoa(maxDeparted/2)))
}

func TestSampledFlagAgreesWithWhatIsExported(t *testing.T) {
	endpoint, received := startCollector(t)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
	t.Setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
	t.Setenv("OTEL_TRACES_SAMPLER_ARG", "0.25")
	tracer, err := Start(t.Context(), "watcher", "", quiet)
	require.NoError(t, err)
	for i := range 1000 {
		tracer.Record(Span{Pod: schemas.Pod{UID: strconv.Itoa(i)}, Name: strconv.Itoa(i), Root: i%2 == 0})
	}
	require.NoError(t, tracer.provider.ForceFlush(t.Context()))
	tracer.Shutdown(t.Context())
	assert.InDelta(t, 250, len(received()), 50)
	for i := range 1000 {
		uid := strconv.Itoa(i)
		require.Equal(t, received()[uid] != nil, strings.HasSuffix(TraceParent(uid), "-01"), uid)
	}
}

func TestDeadCollectorIsLoggedOnce(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	var out bytes.Buffer
	tracer, err := Start(t.Context(), "watcher", server.URL, slog.New(slog.NewTextHandler(&out, nil)))
	require.NoError(t, err)
	for range 3 {
		tracer.Record(Span{Name: "seen"})
		require.NoError(t, tracer.provider.ForceFlush(t.Context()))
	}
	tracer.Shutdown(t.Context())
	assert.Equal(t, 1, strings.Count(out.String(), "cannot export"))
}

func TestOffCostsNothing(t *testing.T) {
	t.Setenv("OTEL_SDK_DISABLED", "true")
	off, err := Start(t.Context(), "watcher", "http://127.0.0.1:4318", quiet)
	require.NoError(t, err)
	for _, tracer := range []*Tracer{off, nil} {
		assert.False(t, tracer.Enabled())
		assert.Zero(t, testing.AllocsPerRun(10, func() { tracer.Record(Span{Name: "seen"}) }))
		tracer.Shutdown(t.Context())
	}
}

func TestEachServiceKeepsANameOfItsOwn(t *testing.T) {
	for _, test := range []struct{ name, attributes, want string }{
		{"", "", "service.name=watcher,service.namespace=tidemark"},
		{"prod", "", "service.name=prod-watcher,service.namespace=tidemark"},
		{"prod-watcher", "service.name=other", "service.name=prod-watcher,service.namespace=tidemark"},
		{"", "service.name=prod,service.namespace=ops", "service.name=prod-watcher,service.namespace=ops"},
		{"", "k8s.cluster.name=north,oops", "k8s.cluster.name=north,service.name=watcher,service.namespace=tidemark"},
	} {
		t.Setenv("OTEL_SERVICE_NAME", test.name)
		t.Setenv("OTEL_RESOURCE_ATTRIBUTES", test.attributes)
		assert.Equal(t, test.want, describe(t.Context(), "watcher", quiet).String())
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, endpoint := range []string{"collector:4318", "grpc://collector", "http://u:hunter2@collector", "http://u:hunter2%@collector"} {
		_, err := Start(t.Context(), "watcher", endpoint, quiet)
		require.ErrorContains(t, err, "OTLP endpoint")
		assert.NotContains(t, err.Error(), "hunter2")
	}
	t.Setenv("OTEL_TRACES_SAMPLER", "traceidratio")
	t.Setenv("OTEL_TRACES_SAMPLER_ARG", "NaN")
	_, err := samplerFromEnvironment()
	require.ErrorContains(t, err, "OTEL_TRACES_SAMPLER_ARG")
}

func BenchmarkTraceParent(b *testing.B) {
	for b.Loop() {
		TraceParent("0b9e6c1e-5d2a-4f0e-9c3b-7a1d2e3f4a5b")
	}
}
