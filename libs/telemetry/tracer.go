package telemetry

import (
	"context"
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

const shutdownTimeout = 2 * time.Second

// Tracer exports one service's spans. A nil Tracer is off.
type Tracer struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
	sampler  *sampler
	members  *Members
}

// Start exports to an OTLP/HTTP base URL, or else to where the standard OTEL_* variables say.
// With neither, or with OTEL_SDK_DISABLED, the Tracer is off. It does not use the network.
func Start(ctx context.Context, serviceName, endpoint string, log *slog.Logger) (*Tracer, error) {
	if environmentDisables() || endpoint == "" && !environmentExports() {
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
		sdktrace.WithResource(describe(ctx, serviceName, log)),
	)
	processSampler.Store(sampler)
	return &Tracer{provider: provider, tracer: provider.Tracer("github.com/tidemark-dev/tidemark"), sampler: sampler}, nil
}

// Knowing returns a Tracer with the same exporter, which puts the spans of these members into the traces of their gangs and creators.
func (t *Tracer) Knowing(members *Members) *Tracer {
	if !t.Enabled() {
		return t
	}
	knowing := *t
	knowing.members = members
	return &knowing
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
	if span.Lineage == (Lineage{}) {
		span.Lineage = t.members.Of(span.Pod.UID)
	}
	root, creator := t.rootOf(span.Lineage, span.Pod.UID)
	if !root.IsSampled() {
		return
	}
	ctx := trace.ContextWithRemoteSpanContext(context.Background(), root)
	if span.Root {
		ctx = context.WithValue(trace.ContextWithRemoteSpanContext(context.Background(), creator), rootKey{}, root)
	}
	var links []trace.Link
	if span.By.UID != "" {
		by, _ := t.rootOf(t.members.Of(span.By.UID), span.By.UID)
		links = []trace.Link{{SpanContext: by}}
	}
	if span.Start.IsZero() {
		span.Start = time.Now()
	}
	_, started := t.tracer.Start(ctx, span.Name,
		trace.WithTimestamp(span.Start), trace.WithLinks(links...), trace.WithAttributes(span.attributes()...))
	// A search cannot look inside a list, but does look at events.
	for _, pool := range span.Pools {
		started.AddEvent("could use pool", trace.WithTimestamp(span.Start), trace.WithAttributes(attribute.String("tidemark.pool", pool)))
	}
	if span.Error != "" {
		started.SetStatus(codes.Error, span.Error)
	}
	if span.End.IsZero() {
		span.End = time.Now()
	}
	// The two times may come from different machines' clocks.
	if span.End.Before(span.Start) {
		span.End = span.Start
	}
	started.End(trace.WithTimestamp(span.End))
}

func (t *Tracer) rootOf(lineage Lineage, uid string) (root, creator trace.SpanContext) {
	traceID, rootID, creator := lineage.identify(uid)
	flags := trace.TraceFlags(0).WithSampled(t.sampler.samples(traceID, creator))
	return trace.NewSpanContext(trace.SpanContextConfig{TraceID: traceID, SpanID: rootID, TraceFlags: flags}), creator
}

type rootKey struct{}

// podIDs gives a root span the ids that its children already name.
type podIDs struct{}

func (podIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	root, _ := ctx.Value(rootKey{}).(trace.SpanContext)
	return root.TraceID(), root.SpanID()
}

func (podIDs) NewSpanID(ctx context.Context, _ trace.TraceID) (id trace.SpanID) {
	if root, underCreator := ctx.Value(rootKey{}).(trace.SpanContext); underCreator {
		return root.SpanID()
	}
	binary.BigEndian.PutUint64(id[:], max(1, rand.Uint64()))
	return id
}
