package labtest

import "github.com/tidemark-dev/tidemark/tests/lab"

// StartGPUMetrics starts a Prometheus that scrapes a stand-in for dcgm-exporter, until the test ends.
func (c *Case) StartGPUMetrics(furtherJobs ...string) *lab.GPUMetrics {
	c.t.Helper()
	metrics, err := lab.StartGPUMetrics(c.t.Context(), c.t.TempDir(), furtherJobs...)
	Need(c.t, err)
	c.t.Cleanup(metrics.Close)
	return metrics
}
