package signaler

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/signaling"
)

// otherReason stands for a reason that someone else wrote on a pod, or that was never seen.
const otherReason = "Other"

var reasons = []schemas.Reason{
	schemas.ReasonUnschedulable, schemas.ReasonQuotaExceeded, schemas.ReasonAutoscalingDisabled,
	schemas.ReasonWaitingForPreemption, schemas.ReasonWaitingForVolume, schemas.ReasonWaitingForDevice, schemas.ReasonWaitingForNode,
	schemas.ReasonNoMatchingPool, schemas.ReasonPoolAtMaximum, schemas.ReasonBlocked, schemas.ReasonWaitingForGang, schemas.ReasonBudgetExhausted, schemas.ReasonQueueHeld, otherReason,
}

func reasonLabel(reason schemas.Reason) string {
	if reason == schemas.ReasonDeleted || slices.Contains(reasons, reason) {
		return string(reason)
	}
	return otherReason
}

type metrics struct {
	*gauges
	patches, resets     *prometheus.CounterVec
	marks               prometheus.Counter
	firstMark, nodeWait prometheus.Histogram
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	with := promauto.With(registerer)
	m := &metrics{
		gauges: newGauges(registerer),
		patches: with.NewCounterVec(prometheus.CounterOpts{
			Name: "tidemark_status_writes_total", Help: "Writes of PodScheduled, by reason and result.",
		}, []string{"reason", "result"}),
		marks: with.NewCounter(prometheus.CounterOpts{Name: "tidemark_marks_total", Help: "Times that a pod asked for a node."}),
		resets: with.NewCounterVec(prometheus.CounterOpts{
			Name: "tidemark_resets_total", Help: "Times that a mark was taken back, by the reason that replaced it.",
		}, []string{"reason"}),
		firstMark: with.NewHistogram(prometheus.HistogramOpts{
			Name: "tidemark_first_mark_seconds", Help: "Time from a pod's creation to its first mark.",
			Buckets: []float64{.01, .025, .1, .25, 1, 5, 15, 60, 180, 600, 1800, 7200},
		}),
		nodeWait: with.NewHistogram(prometheus.HistogramOpts{
			Name: "tidemark_node_wait_seconds", Help: "Time from a mark to the node that answered it.",
			Buckets: []float64{5, 15, 30, 60, 120, 180, 300, 450, 600, 900, 1800, 3600},
		}),
	}
	// A counter that first appears at 1 shows no increase.
	for _, reason := range append(slices.Clone(reasons), schemas.ReasonDeleted) {
		if reason != schemas.ReasonUnschedulable {
			m.resets.WithLabelValues(string(reason))
		}
	}
	return m
}

func (m *metrics) observe(effects signaling.Effects) {
	for _, announcement := range effects.Announcements {
		switch data := announcement.Data.(type) {
		case schemas.ScaleUpRequested:
			m.marks.Inc()
		case schemas.ScaleUpRetracted:
			m.resets.WithLabelValues(reasonLabel(data.Reason)).Inc()
		case schemas.ScaleUpFulfilled:
			if data.WaitedSeconds > 0 { // else the time of the mark is not known
				m.nodeWait.Observe(data.WaitedSeconds)
			}
		}
	}
}

func (m *metrics) observePatch(patch signaling.Patch, result state.Result) {
	m.patches.WithLabelValues(patch.Reason(), result.String()).Inc()
	if result == state.Done && patch.Marks == 1 {
		m.firstMark.Observe(max(0, time.Since(patch.Created).Seconds()))
	}
}
