package forward

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// The values of labels.
const (
	resultTaken, resultSkipped, resultUndecodable  = "taken", "skipped", "undecodable"
	failureUnanswered, failureBusy, failureRefused = "unanswered", "busy", "refused"
	gapExpired, gapRecreated, gapAnnounced         = "expired", "recreated", "announced"
)

type metrics struct {
	registry               *prometheus.Registry
	events, failures, gaps *prometheus.CounterVec
	pending                prometheus.Gauge
	reading                atomic.Bool
	// inHandSince is nil between events.
	inHandSince atomic.Pointer[time.Time]
}

func newMetrics(name string) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"forwarder": name}, m.registry))
	// A series that starts at zero lets an alert see its first increase.
	counter := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vector := factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range values {
			vector.WithLabelValues(value)
		}
		return vector
	}
	m.events = counter("tidemark_forward_events_total", "Events that are done with.", "result", resultTaken, resultSkipped, resultUndecodable)
	m.failures = counter("tidemark_forward_failures_total", "Calls that did not end in 2xx.", "cause", failureUnanswered, failureBusy, failureRefused)
	m.gaps = counter("tidemark_forward_gaps_total", "Times that events were found to be, or perhaps to be, lost.", "cause", gapExpired, gapRecreated, gapAnnounced)
	m.pending = factory.NewGauge(prometheus.GaugeOpts{Name: "tidemark_forward_pending_events", Help: "Events that are yet to be taken."})
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "tidemark_forward_stuck_seconds", Help: "How long this replica has been posting the event in hand."}, func() float64 {
		if since := m.inHandSince.Load(); since != nil {
			return time.Since(*since).Seconds()
		}
		return 0
	})
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "tidemark_forward_reading", Help: "1 while this replica reads from NATS."}, func() float64 {
		if m.reading.Load() {
			return 1
		}
		return 0
	})
	return m
}

func (m *metrics) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	// A receiver that fails leaves it ready, or the rollout that mends it could not end.
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !m.reading.Load() {
			http.Error(w, "not reading from NATS", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "reading")
	})
	return mux
}
