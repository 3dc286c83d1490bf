package signaler

import (
	"cmp"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/signaling"
)

var waitNames = map[schemas.Reason]string{
	schemas.ReasonUnschedulable:        "waiting for a node",
	schemas.ReasonQuotaExceeded:        "waiting for quota",
	schemas.ReasonWaitingForPreemption: "waiting for victims to leave",
	schemas.ReasonWaitingForNode:       "waiting for the node to be ready",
	schemas.ReasonWaitingForDevice:     "waiting for devices",
	schemas.ReasonWaitingForVolume:     "waiting for volumes",
	schemas.ReasonWaitingForGang:       "waiting for its gang",
	schemas.ReasonAutoscalingDisabled:  "waiting for room",
	schemas.ReasonPoolAtMaximum:        "waiting for room",
	schemas.ReasonBudgetExhausted:      "waiting for a budget",
	schemas.ReasonQueueHeld:            "waiting for its queue to be released",
	schemas.ReasonNoMatchingPool:       "waiting for a matching pool",
}

// trace records each wait with its true length, and the span that a pod's others hang from.
func (w *worker) trace(effects signaling.Effects) {
	if !w.term.Tracer.Enabled() {
		return
	}
	for _, wait := range effects.Waits {
		w.term.Tracer.Record(telemetry.Span{
			Pod: wait.Ask.Pod, Lineage: telemetry.LineageOf(wait.Ask), Queue: wait.Ask.Queue, User: wait.Ask.User, Pools: wait.Pools,
			Name: cmp.Or(waitNames[wait.Reason], "blocked"), Start: wait.Since, End: wait.Until,
			Attributes: explanation(string(wait.Reason), wait.Message),
		})
	}
	for _, ending := range effects.Ended {
		outcome := "Bound"
		if ending.Node == "" {
			outcome = "Deleted"
		}
		w.term.Tracer.Record(telemetry.Span{
			Pod: ending.Ask.Pod, Lineage: telemetry.LineageOf(ending.Ask), Queue: ending.Ask.Queue, User: ending.Ask.User, Pools: ending.Pools,
			Name: "ask", Root: true, Start: ending.Created, End: ending.At,
			Attributes: []attribute.KeyValue{
				attribute.String("tidemark.outcome", outcome), attribute.String("k8s.node.name", ending.Node), attribute.Int("tidemark.marks", ending.Marks),
			},
		})
	}
}

// tracePatch leaves out a write that lost a race, which is routine and is decided again.
func (w *worker) tracePatch(patch signaling.Patch, start time.Time, err error) {
	if !w.term.Tracer.Enabled() || service.IsRace(err) {
		return
	}
	span := telemetry.Span{
		Pod: patch.Pod, Name: "explain", Start: start, By: patch.TakenBy,
		Attributes: explanation(patch.Reason(), patch.Condition.Message),
	}
	if attempt := patch.Attempt; attempt != nil {
		span.Queue, span.User, span.Pools = attempt.Account.Queue, attempt.Account.User, attempt.Pools
	}
	switch {
	case patch.Marks > 0:
		span.Name, span.Attributes = "mark", append(span.Attributes, attribute.Int("tidemark.marks", patch.Marks))
	case patch.Resets:
		span.Name = "reset"
	}
	if err != nil {
		span.Error = err.Error()
	}
	w.term.Tracer.Record(span)
}

func explanation(reason, message string) []attribute.KeyValue {
	return []attribute.KeyValue{attribute.String("tidemark.reason", reason), attribute.String("tidemark.message", message)}
}
