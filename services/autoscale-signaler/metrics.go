package signaler

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/signaling"
)

type metrics struct {
	patches       *prometheus.CounterVec
	marks, resets prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	with := promauto.With(registerer)
	return &metrics{
		patches: with.NewCounterVec(prometheus.CounterOpts{
			Name: "tidemark_status_writes_total", Help: "Writes of PodScheduled, by reason and result.",
		}, []string{"reason", "result"}),
		marks:  with.NewCounter(prometheus.CounterOpts{Name: "tidemark_marks_total", Help: "Times that a pod asked for a node."}),
		resets: with.NewCounter(prometheus.CounterOpts{Name: "tidemark_resets_total", Help: "Times that a mark was taken back."}),
	}
}

func (m *metrics) observe(effects signaling.Effects) {
	for _, announcement := range effects.Announcements {
		switch announcement.Data.(type) {
		case schemas.ScaleUpRequested:
			m.marks.Inc()
		case schemas.ScaleUpRetracted:
			m.resets.Inc()
		}
	}
}
