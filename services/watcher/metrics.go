package watcher

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	objects       *prometheus.GaugeVec
	lists         *prometheus.CounterVec
	configInvalid prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	return &metrics{
		objects: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "tidemark_watcher_objects",
			Help: "Objects that the watcher has on the stream.",
		}, []string{"resource"}),
		lists: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "tidemark_watcher_lists_total",
			Help: "Complete lists. Nothing is scheduled while one is made.",
		}, []string{"resource"}),
		configInvalid: factory.NewGauge(prometheus.GaugeOpts{
			Name: "tidemark_config_invalid",
			Help: "1 while the configuration's ConfigMap is refused, else 0.",
		}),
	}
}

// reset keeps a replica that no longer leads from reporting what it last saw.
func (m *metrics) reset() {
	m.objects.Reset()
	m.configInvalid.Set(0)
}
