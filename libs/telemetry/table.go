package telemetry

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// MaxRows is how many queues, pools or buffers get series of their own.
const MaxRows = 200

// Table exports gauges about things that come and go, such as queues, with a row for each. Past
// MaxRows it keeps the shortest names, which puts a queue before its children and is the same
// choice on every replica. It may be used from any goroutine.
type Table struct {
	columns []*prometheus.Desc
	omitted *prometheus.Desc

	mu   sync.Mutex
	rows map[string][]Cell
}

// Cell is one series of a row.
type Cell struct {
	// Column's first label takes the row's name, and its others take Labels.
	Column *prometheus.Desc
	Labels []string
	Value  float64
}

// NewTable registers an empty table. Kind says what its rows are.
func NewTable(registerer prometheus.Registerer, kind string, columns ...*prometheus.Desc) *Table {
	t := &Table{
		columns: columns, rows: map[string][]Cell{},
		omitted: prometheus.NewDesc("tidemark_metrics_omitted", "Queues, pools or buffers that have no series, because there are too many.",
			nil, prometheus.Labels{"kind": kind}),
	}
	registerer.MustRegister(t)
	return t
}

// Set replaces a row. With no cells it removes the row.
func (t *Table) Set(name string, cells ...Cell) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(cells) == 0 {
		delete(t.rows, name)
	} else {
		t.rows[name] = cells
	}
}

// Reset removes every row, as a replica must when its term ends.
func (t *Table) Reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.rows)
}

// Describe implements prometheus.Collector.
func (t *Table) Describe(out chan<- *prometheus.Desc) {
	out <- t.omitted
	for _, column := range t.columns {
		out <- column
	}
}

// Collect implements prometheus.Collector.
func (t *Table) Collect(out chan<- prometheus.Metric) {
	t.mu.Lock()
	rows := maps.Clone(t.rows)
	t.mu.Unlock()
	names := slices.SortedFunc(maps.Keys(rows), func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	shown := names[:min(len(names), MaxRows)]
	out <- prometheus.MustNewConstMetric(t.omitted, prometheus.GaugeValue, float64(len(names)-len(shown)))
	for _, name := range shown {
		for _, cell := range rows[name] {
			// A name that cannot be a label must not fail the whole scrape.
			if metric, err := prometheus.NewConstMetric(cell.Column, prometheus.GaugeValue, cell.Value, append([]string{name}, cell.Labels...)...); err == nil {
				out <- metric
			}
		}
	}
}
