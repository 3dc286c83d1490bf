package bus

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics are one service's counts. They outlive its sessions.
type Metrics struct {
	read, undecodable, published, skipped, announced, announceFailures, announceDropped prometheus.Counter
	gaps                                                                                prometheus.Counter
	lag, queued, parked                                                                 prometheus.Gauge
}

// NewMetrics registers the bus's metrics.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory := promauto.With(registerer)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: "tidemark_bus_" + name + "_total", Help: help})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: "tidemark_bus_" + name, Help: help})
	}
	return &Metrics{
		read:             counter("records_read", "Records read from STATE."),
		undecodable:      counter("undecodable", "Events on STATE that could not be decoded and were skipped."),
		published:        counter("records_published", "Records stored on STATE."),
		skipped:          counter("unpublishable", "Records and public events skipped as too large or invalid."),
		announced:        counter("announcements", "Public events stored on CAPACITY."),
		announceFailures: counter("announcement_failures", "Attempts to store a public event that failed."),
		announceDropped:  counter("announcements_dropped", "Public events given up on."),
		gaps:             counter("gaps_announced", "Gaps in the public events that were announced with events.lost."),
		parked:           gauge("announcements_parked", "Public events that wait on STATE for CAPACITY."),
		lag:              gauge("lag_records", "Records on STATE that are yet to be read."),
		queued:           gauge("outbox_length", "Records and public events that are yet to be sent."),
	}
}
