package watcher

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func (q *queueObjects) wantedStatuses() (wanted []status) {
	q.mu.Lock()
	objects := q.judged
	q.mu.Unlock()
	for i := range objects {
		if o := &objects[i]; o.Live != nil {
			standing, _ := q.figures.queue(o.Path())
			wanted = append(wanted, statusOfQueue(o, standing))
		}
	}
	return wanted
}

// statusOfQueue takes a nil standing for a queue that has not been counted yet.
func statusOfQueue(o *state.QueueObject, standing *state.QueueStatus) status {
	s := status{name: o.Name, uid: o.Live.UID, condition: conditionOf("Accepted", o.Reason == state.QueueAccepted, o.Live.Generation, string(o.Reason), o.Message)}
	switch {
	case !o.InForce:
		s.fields = map[string]any{}
	case standing != nil:
		// As in a ResourceQuota, each limited resource is there, if only as 0.
		used := standing.Max.Times(0).Overlaid(standing.Used)
		s.fields = map[string]any{
			"path": o.Path(), "used": quantitiesOf(used), "max": quantitiesOf(standing.Max), "guaranteed": quantitiesOf(standing.Guaranteed),
			"running": standing.Running, "waiting": standing.Waiting, "summary": summaryOf(used, standing.Max),
		}
		if standing.HeldBy != "" {
			s.fields["heldBy"] = standing.HeldBy
		}
	}
	return s
}

func quantitiesOf(amounts resources.List) map[string]string {
	written := map[string]string{}
	for _, amount := range amounts {
		quantity := amount.Quantity()
		written[amount.Name] = quantity.String()
	}
	return written
}

// summaryOf reads like "cpu 2/8, memory 4Gi". It is what a column has room for: the limited resources, if there are any.
func summaryOf(used, maximum resources.List) string {
	const most = 4
	var parts []string
	for _, amount := range used {
		if limit, limited := maximum.Lookup(amount.Name); limited {
			parts = append(parts, amount.Name+" "+amount.Figure()+"/"+resources.Amount{Name: amount.Name, Value: limit}.Figure())
		} else if len(maximum) == 0 && amount.Name != resources.Pods {
			parts = append(parts, amount.Name+" "+amount.Figure())
		}
	}
	if len(parts) > most {
		parts = slices.Replace(parts, most, len(parts), "...")
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
}
