package accountant

import (
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
)

var (
	byResource    = []string{"queue", "resource"}
	queueUsed     = prometheus.NewDesc("tidemark_queue_used", "What a queue's pods use, in cores, bytes or units.", byResource, nil)
	queueMax      = prometheus.NewDesc("tidemark_queue_max", "A queue's own maximum.", byResource, nil)
	queueHeadroom = prometheus.NewDesc("tidemark_queue_headroom", "A queue's own maximum, less what is used and what is granted.", byResource, nil)
	queueWaiting  = prometheus.NewDesc("tidemark_queue_waiting_pods", "A queue's pods that have no node.", []string{"queue"}, nil)

	budgetUsed = prometheus.NewDesc("tidemark_budget_used_ratio", "How much of a budget is used. For one per user, by the user who has used most.", []string{"budget", "resource"}, nil)
)

// maxShown has room for as many flavors as may be configured.
const maxShown = 96

type metrics struct {
	decisions      *prometheus.CounterVec
	queues         *telemetry.Table
	budgets        *telemetry.Table
	shownBudgets   []string
	ledgerLag      prometheus.Gauge
	ledgerFailures prometheus.Counter
	gapSeconds     *prometheus.CounterVec
	gpusBlind      prometheus.Gauge
	// dynamicQueues is false unless the operator wants labels that name users and namespaces.
	dynamicQueues bool
}

func newMetrics(registerer prometheus.Registerer, dynamicQueues bool) *metrics {
	factory := promauto.With(registerer)
	m := &metrics{
		decisions: factory.NewCounterVec(
			prometheus.CounterOpts{Name: "tidemark_grant_decisions_total", Help: "Grants published, by decision."}, []string{"decision"}),
		queues:         telemetry.NewTable(registerer, "queue", queueUsed, queueMax, queueHeadroom, queueWaiting),
		budgets:        telemetry.NewTable(registerer, "budget", budgetUsed),
		ledgerLag:      factory.NewGauge(prometheus.GaugeOpts{Name: "tidemark_ledger_lag_seconds", Help: "How long the oldest usage that is not in the ledger has waited to be stored."}),
		ledgerFailures: factory.NewCounter(prometheus.CounterOpts{Name: "tidemark_ledger_failures_total", Help: "Tries to write or read the ledger that failed."}),
		gapSeconds:     factory.NewCounterVec(prometheus.CounterOpts{Name: "tidemark_ledger_gap_seconds_total", Help: "Time for which the ledger's figures are too low, by cause."}, []string{"cause"}),
		gpusBlind:      factory.NewGauge(prometheus.GaugeOpts{Name: "tidemark_gpu_use_unknown", Help: "1 while gpuUse is set and Prometheus fails, or has no series of any pod that holds a GPU."}),
		dynamicQueues:  dynamicQueues,
	}
	// A counter that first appears at 1 shows no increase.
	for _, decision := range []state.Decision{state.Granted, state.Denied, state.SignalOff} {
		m.decisions.WithLabelValues(string(decision))
	}
	for _, cause := range []ledger.Cause{ledger.Dropped, ledger.Vanished} {
		m.gapSeconds.WithLabelValues(string(cause))
	}
	return m
}

func (m *metrics) reset() {
	m.queues.Reset()
	m.budgets.Reset()
	m.ledgerLag.Set(0)
	m.gpusBlind.Set(0)
}

func (m *metrics) setBudgets(ratios map[string]map[string]float64) {
	for _, name := range m.shownBudgets {
		if ratios[name] == nil {
			m.budgets.Set(name)
		}
	}
	m.shownBudgets = slices.Collect(maps.Keys(ratios))
	for name, byResource := range ratios {
		var cells []telemetry.Cell
		for resource, ratio := range byResource {
			cells = append(cells, telemetry.Cell{Column: budgetUsed, Labels: []string{resource}, Value: ratio})
		}
		m.budgets.Set(name, cells...)
	}
}

// follow takes the service's own records: those that a term inherits, then those that it publishes.
func (m *metrics) follow(records ...state.Record) {
	for _, record := range records {
		if record.Kind == state.KindQueue {
			m.queues.Set(record.Key, m.queueCells(state.ValueOf[state.QueueStatus](record))...)
		}
	}
}

// queueCells names only CPU, memory, what the queue limits and the first few GPUs and models that it uses, since a pod may request anything.
func (m *metrics) queueCells(queue *state.QueueStatus) []telemetry.Cell {
	if queue == nil || queue.Dynamic && !m.dynamicQueues {
		return nil
	}
	cells := []telemetry.Cell{{Column: queueWaiting, Value: float64(queue.Waiting)}}
	add := func(column *prometheus.Desc, resource string, amount int64) {
		value := resources.Amount{Name: resource, Value: amount}.Count()
		cells = append(cells, telemetry.Cell{Column: column, Labels: []string{resource}, Value: value})
	}
	for _, limit := range queue.Max {
		used := queue.Used.Get(limit.Name)
		add(queueUsed, limit.Name, used)
		add(queueMax, limit.Name, limit.Value)
		add(queueHeadroom, limit.Name, max(0, limit.Value-used-queue.Granted.Get(limit.Name)))
	}
	shown := []string{resources.CPU, resources.Memory}
	for _, used := range queue.Used {
		if resources.IsDevice(used.Name) && resources.Unit(used.Name) == resources.Thousandths && len(shown) < maxShown {
			shown = append(shown, used.Name)
		}
	}
	for _, resource := range shown {
		if _, limited := queue.Max.Lookup(resource); !limited {
			add(queueUsed, resource, queue.Used.Get(resource))
		}
	}
	return cells
}
