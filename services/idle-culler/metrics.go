package culler

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
)

var statuses = []state.ServerStatus{
	state.ServerActive, state.ServerBusy, state.ServerIdle, state.ServerExempt, state.ServerUnknown, state.ServerPending, state.ServerStopping,
}

type metrics struct {
	servers, users, scopes, forgotten *prometheus.GaugeVec
	culled, passes                    *prometheus.CounterVec
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	with := promauto.With(registerer)
	return &metrics{
		servers: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "tidemark_notebook_servers", Help: "Notebook servers, by source and by why they run on.",
		}, []string{"source", "status"}),
		users: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "tidemark_notebook_active_users", Help: "People with a server that is active or busy.",
		}, []string{"source"}),
		scopes: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "tidemark_cull_missing_scope", Help: "1 for each scope that the policy needs and a hub's token lacks.",
		}, []string{"source", "scope"}),
		forgotten: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "tidemark_notebook_forgotten_pods", Help: "Users' pods for which their hub lists no server.",
		}, []string{"source"}),
		culled: with.NewCounterVec(prometheus.CounterOpts{
			Name: "tidemark_notebooks_culled_total", Help: "Notebook servers stopped, by source and cause.",
		}, []string{"source", "cause"}),
		passes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "tidemark_cull_passes_total", Help: "Passes over a source, by whether its servers could be listed.",
		}, []string{"source", "result"}),
	}
}

func (m *metrics) summarize(summary culling.Summary) {
	for _, status := range statuses {
		m.servers.WithLabelValues(summary.Name, string(status)).Set(float64(summary.Statuses[status]))
	}
	m.users.WithLabelValues(summary.Name).Set(float64(summary.ActiveUsers))
	m.forgotten.WithLabelValues(summary.Name).Set(float64(summary.Forgotten))
	for _, scope := range culling.Scopes {
		if slices.Contains(summary.MissingScopes, scope) {
			m.scopes.WithLabelValues(summary.Name, scope).Set(1)
		} else {
			m.scopes.DeleteLabelValues(summary.Name, scope)
		}
	}
	// A counter that first appears at 1 shows no increase.
	m.passes.WithLabelValues(summary.Name, "failed")
	for _, cause := range []schemas.CullCause{schemas.CulledIdle, schemas.CulledPressure, schemas.CulledBusyTooLong, schemas.CulledMaxAge, schemas.CulledIdleGPU} {
		m.culled.WithLabelValues(summary.Name, string(cause))
	}
	result := "done"
	if summary.Error != "" {
		result = "failed"
	}
	m.passes.WithLabelValues(summary.Name, result).Inc()
}

// forget drops the gauges, which a standby or a removed source must not go on showing.
func (m *metrics) forget() {
	m.servers.Reset()
	m.users.Reset()
	m.scopes.Reset()
	m.forgotten.Reset()
}
