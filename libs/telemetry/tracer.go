package telemetry

import (
	"context"
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/tidemark-dev/tidemark/schemas"
)

const shutdownTimeout = 2 * time.Second

// Span is a finished piece of work for one pod.
type Span struct {
	Pod  schemas.Pod
	Name string
	// A zero Start or End means now.
	Start, End time.Time
	// Root makes this the span that all others of the pod hang from. It is recorded once.
	Root       bool
	Attributes []attribute.KeyValue
	// Links holds the UIDs of other pods whose traces bear on this span.
	Links []string
	// Error, if not empty, marks the span as failed.
	Error string
}

// Tracer exports one service's spans. A nil Tracer is off.
type Tracer struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
	sampler  sampler
}

// Start exports to an OTLP/HTTP base URL, or else to where the standard OTEL_* variables say.
// With neither, the Tracer is off. It does not use the network.
func Start(ctx context.Context, serviceName, endpoint string, log *slog.Logger) (*Tracer, error) {
	if endpoint == "" && !environmentExports() {
		return &Tracer{}, nil
	}
	sampler, err := samplerFromEnvironment()
	if err != nil {
		return nil, err
	}
	exporter, err := newExporter(ctx, endpoint, log)
	if err != nil {
		return nil, err
	}
	provider := sdktrace.NewTracerProvider(
		// The batcher's queue is bounded, and drops spans when it is full.
		sdktrace.WithBatcher(exporter),
		// Record has sampled already.
		sdktrace.WithSampler(sdktrace.AlwaysSample()),
		sdktrace.WithIDGenerator(podIDs{}),
		sdktrace.WithResource(resource.NewSchemaless(
			attribute.String("service.name", serviceName),
			attribute.String("service.namespace", "tidemark"),
		)),
	)
	processSampler.Store(uint64(sampler))
	return &Tracer{provider: provider, tracer: provider.Tracer("github.com/tidemark-dev/tidemark"), sampler: sampler}, nil
}

// Enabled reports whether spans are exported, so that a caller can skip building them.
func (t *Tracer) Enabled() bool { return t != nil && t.provider != nil }

// Shutdown exports what is queued, giving up when ctx ends or after two seconds.
func (t *Tracer) Shutdown(ctx context.Context) {
	if !t.Enabled() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, shutdownTimeout)
	defer cancel()
	_ = t.provider.Shutdown(ctx) // The exporter logs a collector that fails.
}

// Record queues a span for export. It never blocks, and may be called from any goroutine.
func (t *Tracer) Record(span Span) {
	if !t.Enabled() {
		return
	}
	root := t.rootOf(span.Pod.UID)
	if !root.IsSampled() {
		return
	}
	ctx := trace.ContextWithRemoteSpanContext(context.Background(), root)
	if span.Root {
		ctx = context.WithValue(context.Background(), rootKey{}, root)
	}
	links := make([]trace.Link, len(span.Links))
	for i, uid := range span.Links {
		links[i].SpanContext = t.rootOf(uid)
	}
	_, started := t.tracer.Start(ctx, span.Name,
		trace.WithTimestamp(span.Start),
		trace.WithLinks(links...),
		trace.WithAttributes(
			attribute.String("k8s.namespace.name", span.Pod.Namespace),
			attribute.String("k8s.pod.name", span.Pod.Name),
			attribute.String("k8s.pod.uid", span.Pod.UID),
		),
		trace.WithAttributes(span.Attributes...),
	)
	if span.Error != "" {
		started.SetStatus(codes.Error, span.Error)
	}
	// The two times may come from different machines' clocks.
	if !span.End.IsZero() && span.End.Before(span.Start) {
		span.End = span.Start
	}
	started.End(trace.WithTimestamp(span.End))
}

func (t *Tracer) rootOf(uid string) trace.SpanContext {
	traceID, rootID := identify(uid)
	flags := trace.TraceFlags(0).WithSampled(t.sampler.keeps(traceID))
	return trace.NewSpanContext(trace.SpanContextConfig{TraceID: traceID, SpanID: rootID, TraceFlags: flags})
}

type rootKey struct{}

// podIDs gives a root span the ids that its children already name.
type podIDs struct{}

func (podIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	root, _ := ctx.Value(rootKey{}).(trace.SpanContext)
	return root.TraceID(), root.SpanID()
}

func (podIDs) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], max(1, rand.Uint64()))
	return id
}
