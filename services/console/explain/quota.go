package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

func (f Facts) explainQuota(e *draft) {
	limit, source := f.Limit, config.QueuesFile
	if f.Object != "" {
		source = "the Queue object " + f.Object
	}
	e.Summary = "It waits for quota: " + limit.Limit.String() + " has too little left. A new node would not help."
	var lacking, tooLarge resources.List
	for _, most := range limit.Max {
		amount := func(value int64) resources.Amount { return resources.Amount{Name: most.Name, Value: value} }
		wanted, used, granted := f.wanted(most.Name), limit.Used.Get(most.Name), limit.Granted.Get(most.Name)
		left := most.Value - used - granted
		if wanted == 0 || wanted <= left {
			continue
		}
		e.Short, lacking = append(e.Short, most.Name), append(lacking, amount(wanted-left))
		if resources.IsFlavor(most.Name) {
			e.say("There is a limit on %s, whatever is left of other models.", resources.Describe(most.Name))
		}
		switch {
		case wanted > most.Value:
			tooLarge = append(tooLarge, most)
			e.say("%s asks for %s, and the whole limit is %s.", f.asker(), amount(wanted), most)
		case granted > 0:
			e.say("%s asks for %s. Of the limit of %s, %s is in use and %s is promised to pods that wait for nodes, which leaves %s.",
				f.asker(), amount(wanted), most, amount(used), amount(granted), amount(max(0, left)))
		default:
			e.say("%s asks for %s. Of the limit of %s, %s is in use, which leaves %s.", f.asker(), amount(wanted), most, amount(used), amount(max(0, left)))
		}
	}
	if len(tooLarge) > 0 {
		e.Summary, e.Line = "It can never run: "+strings.ToLower(f.asker())+" asks for more than "+limit.Limit.String()+" may use at all.", nil
		e.advise("Asking for at most %s, using another queue, or a higher limit in %s. Waiting will not help.", tooLarge, source)
		return
	}
	f.explainHolders(e)
	switch {
	case len(lacking) > 0:
		e.advise("Pods under that limit ending, until %s more is free.", lacking)
		e.advise("A smaller request, or a higher limit for %s in %s.", limit.Limit, source)
	case limit.MaxApplications > 0 && f.Resource == quota.Applications:
		e.Short = []string{quota.Applications}
		e.say("The limit is %s at a time, counting those that wait for nodes.", wording.Count(int(limit.MaxApplications), "application"))
		e.advise("An application under that limit ending, or a higher maxapplications in %s.", source)
	case len(f.Reservations) > 0:
		e.say("What is left of the limit would be enough, but is reserved.")
	default:
		e.say("%s", e.Message)
	}
	if f.Grant != nil && f.Grant.Limit == limit.Limit && f.Grant.TakenBy.Name != "" {
		e.TakenBy = f.Grant.TakenBy
		e.say("It fitted this quota until the pod %s/%s took it.", e.TakenBy.Namespace, e.TakenBy.Name)
	}
	f.explainLine(e, "for that limit")
}

// explainHolders names the queues that use most of a shared limit. The limit's status has the users.
func (f Facts) explainHolders(e *draft) {
	for _, resource := range e.Short {
		used := func(queue *state.QueueStatus) resources.Amount {
			return resources.Amount{Name: resource, Value: queue.Used.Get(resource)}
		}
		var holders []string
		for _, child := range slices.SortedStableFunc(slices.Values(f.Children), func(a, b *state.QueueStatus) int { return cmp.Compare(used(b).Value, used(a).Value) }) {
			if used(child).Value > 0 && len(holders) < state.MaxHolders {
				holders = append(holders, fmt.Sprintf("%s has %s", child.Name, used(child)))
			}
		}
		if len(holders) > 0 {
			e.say("Of that, %s.", strings.Join(holders, ", and "))
		}
	}
}
