// Package telemetry bounds metrics, and gives each pod one trace. The trace's id, its root span's id and
// whether it is sampled all derive from the pod's UID, so the services agree on them with no stored state.
// The members of a gang share a trace, whose id derives from the gang's name instead. A pod that names its
// creator's span is in that trace, gang or not.
package telemetry

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/tidemark-dev/tidemark/schemas"
)

// processSampler is the sampler of the Tracer that was started last. With none, nothing is sampled.
var processSampler atomic.Pointer[sampler]

// sampler decides by a trace's id, or follows a pod's creator if it is parent-based.
type sampler struct {
	root        sdktrace.Sampler
	parentBased bool
}

func (s *sampler) samples(id trace.TraceID, creator trace.SpanContext) bool {
	if s.parentBased && creator.IsValid() {
		return creator.IsSampled()
	}
	return s.root.ShouldSample(sdktrace.SamplingParameters{TraceID: id}).Decision == sdktrace.RecordAndSample
}

// samplerFromEnvironment reads the standard variables, since the SDK keeps the sampler that it makes of
// them to itself, and events need the decision where there is no span.
func samplerFromEnvironment() (*sampler, error) {
	name := strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_TRACES_SAMPLER")))
	root, err := rootSampler(name)
	return &sampler{root, name == "" || strings.HasPrefix(name, "parentbased_")}, err
}

func rootSampler(name string) (sdktrace.Sampler, error) {
	switch strings.TrimPrefix(name, "parentbased_") {
	case "", "always_on":
		return sdktrace.AlwaysSample(), nil
	case "always_off":
		return sdktrace.NeverSample(), nil
	case "traceidratio":
		argument := strings.TrimSpace(os.Getenv("OTEL_TRACES_SAMPLER_ARG"))
		if argument == "" {
			return sdktrace.AlwaysSample(), nil
		}
		if ratio, err := strconv.ParseFloat(argument, 64); err == nil && ratio >= 0 && ratio <= 1 {
			return sdktrace.TraceIDRatioBased(ratio), nil
		}
		return nil, fmt.Errorf("OTEL_TRACES_SAMPLER_ARG is %q: want a ratio from 0 to 1", argument)
	default:
		return nil, fmt.Errorf("OTEL_TRACES_SAMPLER is %q: want always_on, always_off or traceidratio, with or without parentbased_", name)
	}
}

// Gang names a gang. The zero value is no gang.
type Gang struct{ Namespace, Name string }

// Lineage says in whose trace a pod is. With the zero value, it has one of its own.
type Lineage struct {
	Gang Gang
	// Creator is a W3C trace context, or empty.
	Creator string
}

// LineageOf returns that of a pod.
func LineageOf(ask schemas.Ask) Lineage {
	lineage := Lineage{Creator: ask.CreatorSpan}
	if ask.Gang != "" {
		lineage.Gang = Gang{ask.Pod.Namespace, ask.Gang}
	}
	return lineage
}

// identify returns the ids of a pod's root span, and its parent, which is not valid if there is none.
// It hashes the key: a UID's fixed version and variant bits would skew sampling.
// Nothing tells one run of a gang from the next: its members may have different controllers, or none.
func (l Lineage) identify(key string) (_ trace.TraceID, _ trace.SpanID, creator trace.SpanContext) {
	own := sha256.Sum256([]byte(key))
	if l.Creator != "" {
		creator = trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": l.Creator}))
	}
	if creator.IsValid() {
		return creator.TraceID(), trace.SpanID(own[16:24]), creator
	}
	shared := own
	if l.Gang.Name != "" {
		shared = sha256.Sum256([]byte("gang/" + l.Gang.Namespace + "/" + l.Gang.Name))
	}
	return trace.TraceID(shared[:16]), trace.SpanID(own[16:24]), creator
}

// TraceID returns the id of the trace of a pod that has one of its own, in hexadecimal.
func TraceID(uid string) string { return Lineage{}.TraceID(uid) }

// TraceID returns the id of a pod's trace.
func (l Lineage) TraceID(uid string) string {
	traceID, _, _ := l.identify(uid)
	return traceID.String()
}

// TraceParent returns the W3C trace context of the root span for a pod's UID, or any other key.
// Its sampled flag is set if this process records that trace.
func TraceParent(key string) string { return Lineage{}.TraceParent(key) }

// TraceParent does the same within the lineage's trace. Where the root span is not recorded, it passes the
// creator's context on, so that a consumer's spans have a parent that exists.
func (l Lineage) TraceParent(key string) string {
	traceID, rootID, creator := l.identify(key)
	flags := "-00"
	if sampler := processSampler.Load(); sampler != nil && sampler.samples(traceID, creator) {
		flags = "-01"
	} else if creator.IsValid() {
		return l.Creator
	}
	text := append(make([]byte, 0, 55), "00-"...)
	text = append(hex.AppendEncode(text, traceID[:]), '-')
	return string(append(hex.AppendEncode(text, rootID[:]), flags...))
}
