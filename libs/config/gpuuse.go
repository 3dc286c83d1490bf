package config

import (
	"regexp"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/wording"
)

// GPUUse says where to read how busy GPUs are.
type GPUUse struct {
	Prometheus     string        `key:"prometheus" longest:"512" required:"true" is:"url" doc:"The Prometheus, or Thanos, that scrapes the GPUs' exporter, such as http://prometheus-operated.monitoring:9090."`
	TokenFile      string        `key:"tokenFile" longest:"4096" doc:"The file that holds a bearer token for it."`
	CAFile         string        `key:"caFile" longest:"4096" doc:"Further certificate authorities to trust, as PEM."`
	Series         []GPUSeries   `key:"series" most:"8" doc:"The series that say how busy each GPU of a pod is. The highest counts. If absent, DCGM_FI_DEV_GPU_UTIL and DCGM_FI_PROF_GR_ENGINE_ACTIVE."`
	IdleBelow      float64       `key:"idleBelow" default:"1" doc:"A GPU is idle while its use stays below this many percent."`
	ScrapeInterval time.Duration `key:"scrapeInterval" default:"30s" min:"10ms" doc:"How often Prometheus scrapes the exporter, or a longer time. A GPU is judged by four scrapes or more."`
}

// GPUSeries is a gauge of how busy GPUs are.
type GPUSeries struct {
	Selector  string  `key:"selector" longest:"1024" required:"true" doc:"The name of a series, with label matchers if need be."`
	FullScale float64 `key:"fullScale" default:"100" doc:"Its value for a GPU that is fully used: 100 for percent, 1 for a ratio."`
}

// dcgmSeries are both among dcgm-exporter's defaults. A GPU older than Volta has only the first.
// A MIG instance has only the second, though some releases give it the first too, as 0 however busy it is.
var dcgmSeries = []GPUSeries{{`DCGM_FI_DEV_GPU_UTIL{GPU_I_ID=""}`, 100}, {"DCGM_FI_PROF_GR_ENGINE_ACTIVE", 1}}

// Gauges returns the series to read.
func (g *GPUUse) Gauges() []GPUSeries {
	if len(g.Series) == 0 {
		return dcgmSeries
	}
	return g.Series
}

func (g *GPUUse) check(d *decoder) {
	// People paste the address of the API as often as that of the server.
	g.Prometheus = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(g.Prometheus, "/"), "/api/v1/query"), "/api/v1")
	if (g.IdleBelow == 0 || g.IdleBelow > 100) && d.Sound(&g.IdleBelow) {
		d.ErrorAt(d.At(&g.IdleBelow), "idleBelow is in percent, above 0 and up to 100").Advise("write 1 for a GPU that does nothing")
	}
}

// seriesSelector leaves the matchers to Prometheus.
var seriesSelector = regexp.MustCompile(`(?s)^([a-zA-Z_:][a-zA-Z0-9_:]*\s*(\{.*\})?|\{.+\})$`)

func (s *GPUSeries) check(d *decoder) {
	if s.Selector = strings.TrimSpace(s.Selector); !seriesSelector.MatchString(s.Selector) && d.Sound(&s.Selector) {
		d.ErrorAt(d.At(&s.Selector), "%s is no series selector", wording.Quote(s.Selector)).
			Advise(`write NAME or NAME{label="value"}, and give any other query a name with a recording rule`)
	}
	if s.FullScale == 0 && d.Sound(&s.FullScale) {
		d.ErrorAt(d.At(&s.FullScale), "fullScale must be above 0").Advise("write 100 for percent, or 1 for a ratio")
	}
}
