package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/schemas"
)

// maxNamedNodes bounds a sentence on a reservation, which for a gang is on many.
const maxNamedNodes = 3

// Guarantee is a queue's guarantee, with how long a pod waits before it preempts for it.
type Guarantee struct {
	Queue *state.QueueStatus
	Delay time.Duration
}

func (f Facts) explainReservations(e *draft, now time.Time) {
	for _, r := range f.Reservations {
		var kept []string
		for _, part := range r.Quota {
			amount := resources.Amount{Name: part.Resource, Value: part.Amount}.String()
			if part.Resource == quota.Applications {
				amount = wording.Count(part.Amount, "application")
			}
			kept = append(kept, amount+" of the quota of "+part.Limit.String())
		}
		for _, part := range r.Room[:min(len(r.Room), maxNamedNodes)] {
			kept = append(kept, fmt.Sprintf("%s on node %s", withoutPods(part.Requests), part.Node))
		}
		if len(r.Room) > maxNamedNodes {
			kept = append(kept, "room on other nodes")
		}
		who, own := f.asker(), r.Pod.UID == e.Pod.UID || r.Pod.UID == f.Lead
		if !own {
			who = "The pod " + r.Pod.Namespace + "/" + r.Pod.Name
		}
		story := "%s was first in line, and for %s has reserved %s. That is kept for it as it frees up."
		if r.Early {
			story = "%s has some of the nodes that it asked for, and for %s has kept %s while the rest come."
		}
		e.say(story, who, wording.Roughly(now.Sub(r.Since)), strings.Join(kept, ", and "))
		if !own && r.Until.After(now) {
			e.advise("%s starting, or its reservation lapsing, which is in %s at the earliest. A higher priority is not held back.", who, wording.Roughly(r.Until.Sub(now)))
		}
	}
}

// explainGuarantee says when the pod takes back what its queue is owed, if that is anything which it needs.
func (f Facts) explainGuarantee(e *draft, now time.Time) {
	if f.Guarantee == nil || f.Limit != nil && !f.Guarantee.isUnder(f.Limit.Limit) {
		return
	}
	queue := f.Guarantee.Queue
	owed := slices.DeleteFunc(slices.Clone(queue.Guaranteed), func(most resources.Amount) bool {
		wanted := f.wanted(most.Name)
		return wanted == 0 || queue.Used.Get(most.Name)+wanted > most.Value || len(e.Short) > 0 && !slices.Contains(e.Short, most.Name)
	})
	if len(owed) == 0 {
		return
	}
	within := fmt.Sprintf("It is within the guarantee of queue %s (%s)", queue.Name, owed)
	if left := e.Created.Add(f.Guarantee.Delay).Sub(now); left > 0 {
		e.say("%s. In %s it reclaims that from queues that are above theirs, unless its preemptionPolicy is Never.", within, wording.Roughly(left))
	} else {
		e.say("%s, and reclaims that as soon as stopping pods of no higher priority, in queues above theirs, would let it run on a node that exists.", within)
	}
}

// isUnder reports whether the limit is one that other queues share, so that the guarantee could relieve it.
func (g *Guarantee) isUnder(limit schemas.Limit) bool {
	return limit == schemas.Limit{Queue: limit.Queue} && limit.Queue != g.Queue.Name && queuepath.IsUnder(g.Queue.Name, limit.Queue)
}
