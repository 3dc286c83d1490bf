package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/tidemark-dev/tidemark/libs/outage"
)

// exportTimeout, with the five seconds between batches, is how long a silent connection stays in use.
const exportTimeout = 5 * time.Second

func environmentDisables() bool {
	return strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none"
}

func environmentExports() bool {
	return os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") != "" || os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != ""
}

func newExporter(ctx context.Context, endpoint string, log *slog.Logger) (sdktrace.SpanExporter, error) {
	if cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL")) == "grpc" {
		log.Warn("OTEL_EXPORTER_OTLP_PROTOCOL asks for gRPC, but traces are sent over HTTP: name the collector's HTTP port, usually 4318")
	}
	// Retries would hold up shutdown, and a lost span harms no one.
	options := []otlptracehttp.Option{otlptracehttp.WithRetry(otlptracehttp.RetryConfig{Enabled: false})}
	// The default proxy is named only because that gives the exporter a transport, and so a connection, of its own.
	options = append(options, otlptracehttp.WithProxy(http.ProxyFromEnvironment))
	if os.Getenv("OTEL_EXPORTER_OTLP_TIMEOUT") == "" && os.Getenv("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT") == "" {
		options = append(options, otlptracehttp.WithTimeout(exportTimeout))
	}
	if endpoint != "" {
		base, err := url.Parse(endpoint)
		if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" {
			return nil, errors.New("--otlp-endpoint: the OTLP endpoint is not valid: want a base URL such as http://collector:4318")
		}
		if base.User != nil {
			return nil, errors.New("--otlp-endpoint: the OTLP endpoint holds credentials: pass them in OTEL_EXPORTER_OTLP_HEADERS")
		}
		base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/v1/traces") + "/v1/traces"
		options = append(options, otlptracehttp.WithEndpointURL(base.String()))
	}
	exporter, err := otlptracehttp.New(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("starting the OTLP exporter: %w", err)
	}
	return &quietExporter{exporter, outage.NewLog(log, "cannot export traces, so spans are dropped", "can export traces again")}, nil
}

// quietExporter logs the start and the end of an outage, where the SDK would log every batch.
type quietExporter struct {
	sdktrace.SpanExporter
	outage *outage.Log
}

func (e *quietExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	stale, err := e.export(ctx, spans)
	if stale {
		_, err = e.export(ctx, spans)
	}
	if err != nil {
		e.outage.Fail("export", err.Error())
	} else {
		e.outage.Clear()
	}
	return nil
}

// export closes a connection that gave no answer in time, which HTTP/2 would keep. That connection
// is stale if it had worked before, so that a new one is worth a try.
func (e *quietExporter) export(ctx context.Context, spans []sdktrace.ReadOnlySpan) (stale bool, err error) {
	var used atomic.Pointer[httptrace.GotConnInfo]
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { used.Store(&got) }})
	err = e.SpanExporter.ExportSpans(ctx, spans)
	got := used.Load()
	if failure, ok := errors.AsType[net.Error](err); !ok || !failure.Timeout() || got == nil {
		return false, err
	}
	_ = got.Conn.Close()
	return got.Reused, err
}
