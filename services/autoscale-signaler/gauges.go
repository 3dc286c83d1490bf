package signaler

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
)

var (
	poolNodes     = column("tidemark_pool_nodes", "A pool's nodes, by state.", "pool", "state")
	poolMax       = column("tidemark_pool_max_nodes", "A pool's maximum, where it is known.", "pool")
	poolCores     = column("tidemark_pool_cores", "Allocatable CPU of a pool's ready nodes.", "pool")
	poolMarked    = column("tidemark_pool_marked_asks", "Marked pods that a node of the pool could host.", "pool")
	poolCondition = column("tidemark_pool_condition", "1 for the condition that a pool is in.", "pool", "condition")
	poolBoot      = column("tidemark_pool_boot_seconds", "Median time from a mark to a usable node, once measured.", "pool")

	bufferWanted  = column("tidemark_buffer_wanted_seats", "Seats that a buffer wants.", "buffer")
	bufferWarm    = column("tidemark_buffer_warm_seats", "Seats on a ready node that has their images.", "buffer")
	bufferPending = column("tidemark_buffer_pending_seats", "Seats that have no node.", "buffer")
)

func column(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// gauges follow the service's own records: those that a term inherits, then those that it publishes.
type gauges struct {
	asks           *prometheus.GaugeVec
	pools, buffers *telemetry.Table
	// counted holds the series of asks that each pod is counted in.
	counted map[string]prometheus.Gauge
	// requests holds the warm requests, which share a row since their names tell of tenants' workloads.
	requests map[string]*state.BufferStatus
}

func newGauges(registerer prometheus.Registerer) *gauges {
	return &gauges{
		asks: promauto.With(registerer).NewGaugeVec(prometheus.GaugeOpts{
			Name: "tidemark_asks", Help: "Pending pods, by the reason that they show.",
		}, []string{"reason"}),
		pools:   telemetry.NewTable(registerer, "pool", poolNodes, poolMax, poolCores, poolMarked, poolCondition, poolBoot),
		buffers: telemetry.NewTable(registerer, "buffer", bufferWanted, bufferWarm, bufferPending),
	}
}

func (g *gauges) beginTerm() {
	g.counted, g.requests = map[string]prometheus.Gauge{}, map[string]*state.BufferStatus{}
	for _, reason := range reasons {
		g.asks.WithLabelValues(string(reason)).Set(0)
	}
}

func (g *gauges) endTerm() {
	g.counted, g.requests = nil, nil
	g.asks.Reset()
	g.pools.Reset()
	g.buffers.Reset()
}

func (g *gauges) follow(records ...state.Record) {
	for _, record := range records {
		switch record.Kind {
		case state.KindSignal:
			g.count(record.Key, state.ValueOf[state.Signal](record))
		case state.KindPool:
			g.pools.Set(record.Key, poolCells(state.ValueOf[state.PoolStatus](record))...)
		case state.KindBufferStatus:
			g.setBuffer(record)
		}
	}
}

func (g *gauges) count(uid string, signal *state.Signal) {
	if series := g.counted[uid]; series != nil {
		series.Dec()
		delete(g.counted, uid)
	}
	if signal != nil {
		g.counted[uid] = g.asks.WithLabelValues(reasonLabel(signal.Reason))
		g.counted[uid].Inc()
	}
}

func (g *gauges) setBuffer(record state.Record) {
	if !strings.HasPrefix(record.Key, cluster.WarmBuffer("")) {
		g.buffers.Set(record.Key, bufferCells(state.ValueOf[state.BufferStatus](record))...)
		return
	}
	state.Mirror(g.requests, record)
	var sum *state.BufferStatus
	for _, request := range g.requests {
		if sum == nil {
			sum = &state.BufferStatus{}
		}
		sum.Wanted, sum.Warm, sum.Pending = sum.Wanted+request.Wanted, sum.Warm+request.Warm, sum.Pending+request.Pending
	}
	g.buffers.Set(cluster.WarmBuffer("*"), bufferCells(sum)...)
}

func poolCells(pool *state.PoolStatus) []telemetry.Cell {
	if pool == nil {
		return nil
	}
	cells := []telemetry.Cell{
		{Column: poolNodes, Labels: []string{"ready"}, Value: float64(pool.Size)},
		{Column: poolNodes, Labels: []string{"joining"}, Value: float64(pool.Joining)},
		{Column: poolNodes, Labels: []string{"standby"}, Value: float64(pool.Standby)},
		{Column: poolCores, Value: pool.Cores},
		{Column: poolMarked, Value: float64(pool.Marked)},
	}
	for _, condition := range []schemas.PoolCondition{schemas.PoolSteady, schemas.PoolGrowing, schemas.PoolAtMaximum, schemas.PoolStuck, schemas.PoolBackedOff} {
		cell := telemetry.Cell{Column: poolCondition, Labels: []string{string(condition)}}
		if condition == pool.Condition {
			cell.Value = 1
		}
		cells = append(cells, cell)
	}
	if pool.Max != nil {
		cells = append(cells, telemetry.Cell{Column: poolMax, Value: float64(*pool.Max)})
	}
	if pool.BootMedianSeconds > 0 {
		cells = append(cells, telemetry.Cell{Column: poolBoot, Value: pool.BootMedianSeconds})
	}
	return cells
}

func bufferCells(buffer *state.BufferStatus) []telemetry.Cell {
	if buffer == nil {
		return nil
	}
	return []telemetry.Cell{
		{Column: bufferWanted, Value: float64(buffer.Wanted)},
		{Column: bufferWarm, Value: float64(buffer.Warm)},
		{Column: bufferPending, Value: float64(buffer.Pending)},
	}
}
