// Package explain puts into words why a pod waits, and what would help. It is pure.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// Facts is what an explanation rests on. All but the signal may be missing.
type Facts struct {
	Signal *state.Signal
	// Limit is the quota that denied the pod, and Resource what it ran short of.
	Limit    *state.LimitStatus
	Resource string
	// Line must be set for a pod that is marked or has a Limit.
	Line    *api.Line
	Pools   []*state.PoolStatus
	Attempt *state.Attempt
	Grant   *state.Grant
}

// draft is an explanation that is being written.
type draft struct{ api.Explanation }

// phrases has, for each reason, a summary, the step in a timeline, and any help that always holds.
var phrases = map[schemas.Reason]struct{ summary, step, help string }{
	schemas.ReasonUnschedulable: {"It waits for a new node, which the autoscaler has been asked for.", "asked the autoscaler for a node", ""},
	schemas.ReasonQuotaExceeded: {"It waits for quota, so no node is being added for it.", "ran short of quota", ""},
	schemas.ReasonWaitingForPreemption: {
		"Room is being made for it.", "began to wait for other pods to make way", "Nothing: it starts once the pods in its way have stopped.",
	},
	schemas.ReasonWaitingForVolume: {
		"It has a seat, and waits for its volumes.", "began to wait for its volumes", "If this lasts, the events of its claims say why: kubectl describe pvc.",
	},
	schemas.ReasonWaitingForNode: {
		"Its node has joined, and is not ready for it yet.", "its node joined", "Nothing, unless this lasts: then look at the node and its device plugin.",
	},
	schemas.ReasonNoMatchingPool: {
		"No node and no pool could ever host it.", "matched no pool", "Change the pod as that says, or add a pool that fits it. Waiting will not help.",
	},
	schemas.ReasonPoolAtMaximum: {
		"It waits for room, since no pool that could host it can grow.", "found its pools at their maximum", "Other pods ending, or a higher maximum for one of those pools.",
	},
	schemas.ReasonAutoscalingDisabled: {
		"It waits for room, and may not ask for a node.", "began to wait for room",
		"Other pods ending, or letting its queue ask for nodes: see signal.enabled and signal.disabledQueues in tidemark.yaml.",
	},
	schemas.ReasonBlocked: {"It is blocked, and no node would help.", "was blocked", "Removing that cause. It is then tried again."},
}

// Explain puts the facts into words.
func (f Facts) Explain(now time.Time) api.Explanation {
	signal := f.Signal
	phrase := phrases[signal.Reason]
	e := draft{api.Explanation{
		Ask: signal.Ask, Reason: signal.Reason, Created: signal.Created, Since: signal.Since, Message: signal.Message,
		Summary: cmp.Or(phrase.summary, "It is pending."), Limit: f.Limit, Line: f.Line, Pools: f.Pools, Timeline: f.timeline(),
	}}
	if f.Limit != nil {
		f.explainQuota(&e)
		return e.Explanation
	}
	if signal.Message != "" {
		e.say("%s", signal.Message)
	}
	if phrase.help != "" {
		e.advise("%s", phrase.help)
	}
	if signal.Reason == schemas.ReasonUnschedulable {
		f.explainMark(&e, now)
	}
	return e.Explanation
}

func (e *draft) say(format string, arguments ...any) {
	e.Details = append(e.Details, fmt.Sprintf(format, arguments...))
}

func (e *draft) advise(format string, arguments ...any) {
	e.Help = append(e.Help, fmt.Sprintf(format, arguments...))
}

func (f Facts) explainQuota(e *draft) {
	limit := f.Limit
	e.Summary = "It waits for quota: " + limit.Limit.String() + " has too little left. A new node would not help."
	var lacking, tooLarge resources.List
	for _, most := range limit.Max {
		amount := func(value int64) resources.Amount { return resources.Amount{Name: most.Name, Value: value} }
		wanted, used, granted := e.Requests[most.Name], limit.Used.Get(most.Name), limit.Granted.Get(most.Name)
		left := most.Value - used - granted
		if wanted == 0 || wanted <= left {
			continue
		}
		e.Short, lacking = append(e.Short, most.Name), append(lacking, amount(wanted-left))
		switch {
		case wanted > most.Value:
			tooLarge = append(tooLarge, most)
			e.say("It asks for %s, and the whole limit is %s.", amount(wanted), most)
		case granted > 0:
			e.say("It asks for %s. Of the limit of %s, %s is in use and %s is promised to pods that wait for nodes, which leaves %s.",
				amount(wanted), most, amount(used), amount(granted), amount(max(0, left)))
		default:
			e.say("It asks for %s. Of the limit of %s, %s is in use, which leaves %s.", amount(wanted), most, amount(used), amount(max(0, left)))
		}
	}
	if len(tooLarge) > 0 {
		e.Summary, e.Line = "It can never run: it asks for more than "+limit.Limit.String()+" may use at all.", nil
		e.advise("Asking for at most %s, using another queue, or a higher limit in queues.yaml. Waiting will not help.", tooLarge)
		return
	}
	switch {
	case len(lacking) > 0:
		e.advise("Pods under that limit ending, until %s more is free.", lacking)
		e.advise("A smaller request, or a higher limit for %s in queues.yaml.", limit.Limit)
	case limit.MaxApplications > 0 && f.Resource == quota.Applications:
		e.Short = []string{quota.Applications}
		e.say("The limit is %s at a time, counting those that wait for nodes.", wording.Count(int(limit.MaxApplications), "application"))
		e.advise("An application under that limit ending, or a higher maxapplications in queues.yaml.")
	default:
		e.say("%s", e.Message)
	}
	if f.Grant != nil && f.Grant.Limit == limit.Limit && f.Grant.TakenBy.Name != "" {
		e.TakenBy = f.Grant.TakenBy
		e.say("It fitted this quota until the pod %s/%s took it.", e.TakenBy.Namespace, e.TakenBy.Name)
	}
	f.explainLine(e, "for that limit")
}

func (f Facts) explainLine(e *draft, what string) {
	if f.Line.Length == 1 {
		e.say("No other pod waits %s.", what)
	} else {
		e.say("It is number %d of the %d pods that wait %s, by priority and then age.", f.Line.Place, f.Line.Length, what)
	}
	if f.Grant != nil && f.Grant.Overdue {
		e.say("No node came within signal.grantTimeout, so other pods now get its quota first.")
	}
}

func (f Facts) explainMark(e *draft, now time.Time) {
	var soonest *state.PoolStatus
	for _, pool := range f.Pools {
		if pool.Condition == schemas.PoolStuck || pool.Condition == schemas.PoolBackedOff {
			e.say("Pool %s is in trouble (%s). %s", pool.Pool, pool.Condition, pool.Message)
			e.advise("Finding out why pool %s gets no node: see the autoscaler's log, and the cloud's quota and stock.", pool.Pool)
			continue
		}
		// A node that was ordered for an earlier pod may have no room for this one.
		due := e.Since.Add(time.Duration(pool.BootMedianSeconds * float64(time.Second)))
		if pool.BootMedianSeconds > 0 && (soonest == nil || due.Before(e.Due)) {
			soonest, e.Due = pool, due
		}
	}
	switch {
	case soonest != nil && e.Due.After(now):
		e.say("Its node is due in %s: pool %s usually takes %s.", wording.Roughly(e.Due.Sub(now)), soonest.Pool, wording.Roughly(e.Due.Sub(e.Since)))
	case soonest != nil:
		e.say("Its node was due %s ago: pool %s usually takes %s.", wording.Roughly(now.Sub(e.Due)), soonest.Pool, wording.Roughly(e.Due.Sub(e.Since)))
	case len(f.Signal.Pools) == 0:
		e.say("Tidemark knows of no pool that could add a node for it, so it cannot say when one is due.")
		e.advise("If no node comes, checking that the autoscaler has a pool that fits it. `tidemark pools` lists those that Tidemark knows.")
	case len(e.Help) == 0:
		e.say("There is no estimate yet: no boot of pool %s has been measured.", strings.Join(f.Signal.Pools, " or "))
	}
	f.explainLine(e, "for such a node")
	if len(e.Help) == 0 {
		e.advise("Nothing but waiting. To spare the next pod this wait, keep a seat warm: see `tidemark warm --help`.")
	}
}

func (f Facts) timeline() (moments []api.Moment) {
	add := func(at time.Time, reason schemas.Reason, what string) {
		if !at.IsZero() {
			moments = append(moments, api.Moment{Time: at, Reason: reason, What: what})
		}
	}
	add(f.Signal.Created, "", "created")
	if f.Attempt != nil {
		what := "last tried by the scheduler"
		if f.Attempt.Node != "" {
			what += ", which chose node " + f.Attempt.Node
		}
		add(f.Attempt.At, "", what)
	}
	if f.Grant != nil && f.Grant.Decision == state.Granted {
		add(f.Grant.Since, "", "found to fit its quota")
	}
	var before schemas.Reason
	for _, spell := range append(slices.Clone(f.Signal.Earlier), state.EarlierReason{Reason: f.Signal.Reason, Since: f.Signal.Since}) {
		what := cmp.Or(phrases[spell.Reason].step, "was given a new reason")
		if before == schemas.ReasonUnschedulable && spell.Reason != before {
			what += ", and stopped asking for a node"
		}
		add(spell.Since, spell.Reason, what)
		before = spell.Reason
	}
	// Kubernetes keeps whole seconds, so within one the order above is the true one.
	slices.SortStableFunc(moments, func(a, b api.Moment) int { return cmp.Compare(a.Time.Unix(), b.Time.Unix()) })
	return moments
}
