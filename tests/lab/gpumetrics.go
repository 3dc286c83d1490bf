package lab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
)

// GPUScrapeInterval is how often the Prometheus of GPUMetrics scrapes.
const GPUScrapeInterval = 200 * time.Millisecond

// The job is labelled as by the GPU Operator's ServiceMonitor, so the exporter's pod and namespace become exported_*.
const gpuScrapeConfig = `
global: {scrape_interval: %s}
scrape_configs:
- job_name: nvidia-dcgm-exporter
  static_configs: [{targets: [%[2]q], labels: {namespace: gpu-operator, pod: nvidia-dcgm-exporter-x7k2p}}]
`

// GPUMetrics is a real Prometheus that scrapes a stand-in for dcgm-exporter.
// Its process may be killed and started again, and keeps its address.
type GPUMetrics struct {
	*Observer
	exporter *httptest.Server

	mu sync.Mutex
	// pages has the exporter's lines, by pod.
	pages map[string]string
}

// StartGPUMetrics starts both. Prometheus first scrapes about five seconds later.
// Further jobs are items of its scrape_configs, in which TARGET stands for the exporter's address.
func StartGPUMetrics(ctx context.Context, dir string, furtherJobs ...string) (*GPUMetrics, error) {
	program, err := Program(ctx, "prometheus")
	if err != nil {
		return nil, err
	}
	g := &GPUMetrics{pages: map[string]string{}}
	g.exporter = httptest.NewServer(http.HandlerFunc(g.export))
	target, config := g.exporter.Listener.Addr().String(), filepath.Join(dir, "gpu-prometheus.yaml")
	text := fmt.Sprintf(gpuScrapeConfig, GPUScrapeInterval, target)
	for _, job := range furtherJobs {
		text += "- " + strings.ReplaceAll(job, "TARGET", target) + "\n"
	}
	address, err := loopback.FreeAddress()
	g.Observer = &Observer{URL: "http://" + address, Process: NewProcess(dir, "gpu-prometheus", program,
		"--config.file", config, "--web.listen-address", address, "--storage.tsdb.path", filepath.Join(dir, "gpu-prometheus"))}
	if err = errors.Join(err, os.WriteFile(config, []byte(text), 0o600)); err == nil {
		err = g.serve(ctx, "Server is ready")
	}
	if err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Close ends both.
func (g *GPUMetrics) Close() {
	g.Kill()
	g.exporter.Close()
}

// Settings returns the line of tidemark.yaml that reads this Prometheus.
func (g *GPUMetrics) Settings() string {
	return fmt.Sprintf("gpuUse: {prometheus: %q, scrapeInterval: %s}\n", g.URL, GPUScrapeInterval)
}

// Set gives a pod, named "namespace/name", one GPU for each percentage of use.
func (g *GPUMetrics) Set(pod string, percent ...float64) {
	namespace, name, _ := strings.Cut(pod, "/")
	var lines []string
	for gpu, use := range percent {
		lines = append(lines, fmt.Sprintf(`DCGM_FI_DEV_GPU_UTIL{gpu="%d",UUID="GPU-%s-%[1]d",device="nvidia%[1]d",container="main",namespace=%[3]q,pod=%[2]q} %[4]g`, gpu, name, namespace, use))
	}
	g.SetLines(pod, lines...)
}

// Remove makes a pod's series go away.
func (g *GPUMetrics) Remove(pod string) { g.SetLines(pod) }

// SetLines replaces a pod's series with some in Prometheus' text format.
func (g *GPUMetrics) SetLines(pod string, lines ...string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pages[pod] = strings.Join(lines, "\n")
}

func (g *GPUMetrics) export(w http.ResponseWriter, _ *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, page := range g.pages {
		fmt.Fprintln(w, page)
	}
}
