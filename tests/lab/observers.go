package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
)

// Observer is a real Jaeger or Prometheus, with every port on loopback.
type Observer struct {
	*Process
	// URL serves the query API.
	URL string
	// OTLP is where a Jaeger takes spans.
	OTLP string
}

const jaegerConfig = `
service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines: {traces: {receivers: [otlp], exporters: [jaeger_storage_exporter]}}
  telemetry: {metrics: {level: none}}
extensions:
  jaeger_storage: {backends: {traces: {memory: {max_traces: 10000}}}}
  jaeger_query: {storage: {traces: traces}, enable_tracing: false, http: {endpoint: %q}, grpc: {endpoint: %q}}
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
exporters:
  jaeger_storage_exporter: {trace_storage: traces}
`

const prometheusConfig = `
global: {scrape_interval: 2s, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs: [{job_name: tidemark, static_configs: [{targets: [%s]}]}]
`

// StartJaeger starts a Jaeger v2 that keeps traces in memory, and waits until it is at work.
func StartJaeger(ctx context.Context, dir, program string) (*Observer, error) {
	query, queryErr := loopback.FreeAddress()
	grpc, grpcErr := loopback.FreeAddress()
	otlp, otlpErr := loopback.FreeAddress()
	config := filepath.Join(dir, "jaeger.yaml")
	if err := errors.Join(queryErr, grpcErr, otlpErr, os.WriteFile(config, fmt.Appendf(nil, jaegerConfig, query, grpc, otlp), 0o600)); err != nil {
		return nil, err
	}
	o := &Observer{Process: NewProcess(dir, "jaeger", program, "--config", config), URL: "http://" + query, OTLP: "http://" + otlp}
	return o, o.serve(ctx, "Everything is ready")
}

// StartPrometheus starts a Prometheus that scrapes services and evaluates a file of rules.
// It fails if the rules are not valid.
func StartPrometheus(ctx context.Context, dir, rules string, targets ...*Service) (*Observer, error) {
	program, err := Program(ctx, "prometheus")
	if err != nil {
		return nil, err
	}
	address, addressErr := loopback.FreeAddress()
	rules, rulesErr := filepath.Abs(rules)
	var addresses []string
	for _, target := range targets {
		addresses = append(addresses, strconv.Quote(strings.TrimPrefix(target.URL, "http://")))
	}
	config, text := filepath.Join(dir, "prometheus.yaml"), fmt.Appendf(nil, prometheusConfig, rules, strings.Join(addresses, ", "))
	if err := errors.Join(addressErr, rulesErr, os.WriteFile(config, text, 0o600)); err != nil {
		return nil, err
	}
	o := &Observer{Process: NewProcess(dir, "prometheus", program, "--config.file", config, "--web.listen-address", address), URL: "http://" + address}
	return o, o.serve(ctx, "Server is ready")
}

func (o *Observer) serve(ctx context.Context, readyLine string) error {
	if err := o.Start(); err != nil {
		return err
	}
	err := o.await(ctx, func() error {
		if !strings.Contains(o.Log(), readyLine) {
			return fmt.Errorf("%s is not ready:\n%s", o.Name, o.Tail(20))
		}
		return nil
	})
	if err != nil {
		o.Kill()
	}
	return err
}

// Query decodes the field "data" of an answer, where both programs put their results.
func (o *Observer) Query(ctx context.Context, path string, data any) error {
	page, err := get(ctx, o.URL+path)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(page), &struct{ Data any }{data})
}
