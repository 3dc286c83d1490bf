package signaler

import (
	"cmp"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/signaling"
)

var waitNames = map[schemas.Reason]string{
	schemas.ReasonUnschedulable:        "waiting for a node",
	schemas.ReasonQuotaExceeded:        "waiting for quota",
	schemas.ReasonWaitingForPreemption: "waiting for victims to leave",
	schemas.ReasonWaitingForNode:       "waiting for the node to be ready",
	schemas.ReasonWaitingForVolume:     "waiting for volumes",
	schemas.ReasonAutoscalingDisabled:  "waiting for room",
	schemas.ReasonPoolAtMaximum:        "waiting for room",
}

// trace records each wait with its true length, and the span that a pod's others hang from.
func (w *worker) trace(effects signaling.Effects) {
	if !w.term.Tracer.Enabled() {
		return
	}
	for _, wait := range effects.Waits {
		w.term.Tracer.Record(telemetry.Span{
			Pod: wait.Ask.Pod, Name: cmp.Or(waitNames[wait.Reason], "blocked"), Start: wait.Since, End: wait.Until,
			Attributes: append(searchable(wait.Ask, wait.Pools),
				attribute.String("tidemark.reason", string(wait.Reason)), attribute.String("tidemark.message", wait.Message)),
		})
	}
	for _, ending := range effects.Ended {
		w.term.Tracer.Record(telemetry.Span{
			Pod: ending.Ask.Pod, Name: "ask", Root: true, Start: ending.Created,
			Attributes: append(searchable(ending.Ask, ending.Pools), attribute.String("k8s.node.name", ending.Node), attribute.Int("tidemark.marks", ending.Marks)),
		})
	}
}

func searchable(ask schemas.Ask, pools []string) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("tidemark.queue", ask.Queue), attribute.String("tidemark.user", ask.User),
		attribute.String("tidemark.pool", strings.Join(pools, ",")),
	}
}

func (w *worker) tracePatch(patch signaling.Patch, start time.Time) {
	span := telemetry.Span{
		Pod: patch.Pod, Name: "explain", Start: start,
		Attributes: []attribute.KeyValue{attribute.String("tidemark.reason", patch.Condition.Reason)},
	}
	switch {
	case patch.Marks > 0:
		span.Name = "mark"
	case patch.Resets:
		span.Name = "reset"
	}
	if patch.TakenBy.UID != "" {
		span.Links = []string{patch.TakenBy.UID}
	}
	w.term.Tracer.Record(span)
}
