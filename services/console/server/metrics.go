package server

import (
	"cmp"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tidemark-dev/tidemark/services/console/api"
)

// Metrics are the API's own. They name no pod, user or queue, since /metrics needs no token.
func (s *API) Metrics() prometheus.Collector { return s.registry }

func (s *API) measureView() {
	started := time.Now()
	s.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "tidemark_console_view_stale", Help: "1 while the API and the console have no current view of the cluster.",
	}, func() float64 {
		if s.View().Stale {
			return 1
		}
		return 0
	}), prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "tidemark_console_view_age_seconds", Help: "Time since that view was last current, or since the start if it never was.",
	}, func() float64 { return time.Since(cmp.Or(s.View().AsOf, started)).Seconds() }))
}

// measured labels a request by the pattern of its route, and never by its path, which may name a pod.
func (s *API) measured(routes *http.ServeMux, next http.Handler) http.Handler {
	requests := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "tidemark_console_requests_total", Help: "Requests to the API, refused ones included.",
	}, []string{"route", "code"})
	seconds := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "tidemark_console_request_seconds", Help: "Time to answer a request to the API.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
	}, []string{"route"})
	s.registry.MustRegister(requests, seconds)
	// A console that nobody has opened yet has a rate of 0, and not none.
	requests.WithLabelValues(api.Prefix+"/status", "200")
	seconds.WithLabelValues(api.Prefix + "/status")
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, route := routes.Handler(request)
		defer prometheus.NewTimer(seconds.WithLabelValues(route)).ObserveDuration()
		promhttp.InstrumentHandlerCounter(requests.MustCurryWith(prometheus.Labels{"route": route}), next).ServeHTTP(w, request)
	})
}
