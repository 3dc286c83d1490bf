// Package telemetry logs outages, bounds metrics, and gives each pod one trace. The trace's id, its root
// span's id and whether it is sampled all derive from the pod's UID, so the services agree on them with
// no stored state.
package telemetry

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"
)

// A sampler keeps the traces whose id, read as OpenTelemetry's ratio sampler reads it, is below it.
type sampler uint64

const sampleAll sampler = 1 << 63

func (s sampler) keeps(id trace.TraceID) bool {
	return binary.BigEndian.Uint64(id[8:])>>1 < uint64(s)
}

// processSampler is the sampler of the Tracer that was started last. With none, nothing is sampled.
var processSampler atomic.Uint64

// samplerFromEnvironment reads the standard variables. Every span's parent derives from the same
// UID, so each parent-based sampler is the same as its root sampler.
func samplerFromEnvironment() (sampler, error) {
	name := strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_TRACES_SAMPLER")))
	switch strings.TrimPrefix(name, "parentbased_") {
	case "", "always_on":
		return sampleAll, nil
	case "always_off":
		return 0, nil
	case "traceidratio":
		argument := strings.TrimSpace(os.Getenv("OTEL_TRACES_SAMPLER_ARG"))
		if argument == "" {
			return sampleAll, nil
		}
		if ratio, err := strconv.ParseFloat(argument, 64); err == nil && ratio >= 0 && ratio <= 1 {
			return sampler(ratio * float64(sampleAll)), nil
		}
		return 0, fmt.Errorf("OTEL_TRACES_SAMPLER_ARG is %q: want a ratio from 0 to 1", argument)
	default:
		return 0, fmt.Errorf("OTEL_TRACES_SAMPLER is %q: want always_on, always_off or traceidratio, with or without parentbased_", name)
	}
}

// identify hashes the key: a UID's fixed version and variant bits would skew sampling.
func identify(key string) (trace.TraceID, trace.SpanID) {
	sum := sha256.Sum256([]byte(key))
	return trace.TraceID(sum[:16]), trace.SpanID(sum[16:24])
}

// TraceID returns the id of a pod's trace, in hexadecimal.
func TraceID(uid string) string {
	traceID, _ := identify(uid)
	return traceID.String()
}

// TraceParent returns the W3C trace context of the root span for a pod's UID, or any other key.
// Its sampled flag is set if this process records that trace.
func TraceParent(key string) string {
	traceID, rootID := identify(key)
	text := append(make([]byte, 0, 55), "00-"...)
	text = append(hex.AppendEncode(text, traceID[:]), '-')
	text = hex.AppendEncode(text, rootID[:])
	if sampler(processSampler.Load()).keeps(traceID) {
		return string(append(text, "-01"...))
	}
	return string(append(text, "-00"...))
}
