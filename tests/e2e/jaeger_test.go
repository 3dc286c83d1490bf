package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

var jaegerProgram = flag.String("jaeger", "", "the `path` of Jaeger v2, which make test-traces builds")

type jaegerTag struct {
	Key   string
	Value any
}

type jaegerTrace struct {
	TraceID   string
	Processes map[string]struct{ ServiceName string }
	Spans     []struct {
		SpanID, OperationName, ProcessID string
		StartTime, Duration              int64
		Tags                             []jaegerTag
		Logs                             []struct{ Fields []jaegerTag }
		References                       []struct{ TraceID, SpanID string }
	}
}

func (trace jaegerTrace) spans() (spans []span) {
	for _, kept := range trace.Spans {
		s := span{
			trace: trace.TraceID, id: kept.SpanID, service: trace.Processes[kept.ProcessID].ServiceName, name: kept.OperationName,
			start: time.UnixMicro(kept.StartTime), length: time.Duration(kept.Duration) * time.Microsecond, tags: map[string]string{},
		}
		for _, tag := range kept.Tags {
			s.tags[tag.Key] = fmt.Sprint(tag.Value)
		}
		for _, log := range kept.Logs {
			for _, field := range log.Fields {
				if field.Key == "tidemark.pool" {
					s.pools = append(s.pools, fmt.Sprint(field.Value))
				}
			}
		}
		for _, reference := range kept.References {
			if reference.TraceID == trace.TraceID {
				s.parent = reference.SpanID
			} else {
				s.link = reference.TraceID
			}
		}
		spans = append(spans, s)
	}
	return spans
}

func TestJaegerFindsAndTellsAPodsStory(t *testing.T) {
	if *jaegerProgram == "" {
		t.Skip("Jaeger takes minutes to build: run make test-traces")
	}
	jaeger, err := lab.StartJaeger(t.Context(), t.TempDir(), *jaegerProgram)
	require.NoError(t, err)
	t.Cleanup(jaeger.Kill)
	changes := playTracedStory(t, labtest.New(t), jaeger.OTLP, 2*time.Second)

	search := func(tags map[string]string) (spans []span) {
		text, err := json.Marshal(tags)
		require.NoError(t, err)
		var traces []jaegerTrace
		query := url.Values{"service": {"autoscale-signaler"}, "tags": {string(text)}, "limit": {"100"}}
		require.NoError(t, jaeger.Query(t.Context(), "/api/traces?"+query.Encode(), &traces))
		for _, trace := range traces {
			spans = append(spans, trace.spans()...)
		}
		return spans
	}
	checkTracedStory(t, search(map[string]string{"k8s.namespace.name": "default"}), changes)

	together := map[string]string{}
	for _, tag := range [][2]string{
		{"k8s.pod.name", "training"}, {"k8s.namespace.name", "default"}, {"tidemark.queue", "root.a"}, {"tidemark.user", "ada"},
		{"tidemark.pool", "spot"}, {"tidemark.pool", "on-demand"}, {"tidemark.reason", "QuotaExceeded"}, {"tidemark.by", "default/notebook"},
	} {
		assert.NotEmpty(t, spansOf(search(map[string]string{tag[0]: tag[1]}), "training"), "found by %v", tag)
		assert.Empty(t, search(map[string]string{tag[0]: "another"}), "found by another %s", tag[0])
		together[tag[0]] = tag[1]
	}
	found := search(together)
	assert.NotEmpty(t, found, "found by all the tags at once")
	assert.Len(t, spansOf(found, "training"), len(found), "no other pod is")
}
