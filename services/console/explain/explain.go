// Package explain puts into words why a pod waits, what would help, and what became of one that waited. It is pure.
package explain

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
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
	// Object names the Queue object that sets that limit, if one does.
	Object string
	// Queue is the pod's own, and Promoted is when it was put first there.
	Queue    *state.QueueStatus
	Promoted time.Time
	// Children is the queues that share that limit.
	Children     []*state.QueueStatus
	Guarantee    *Guarantee
	Reservations []api.Reservation
	// Line must be set for a pod that is marked or has a Limit.
	Line    *api.Line
	Pools   []*state.PoolStatus
	Attempt *state.Attempt
	Grant   *state.Grant
	Gang    *api.Gang
	Claims  []api.Claim
	// Needs is what the pod and those that are tried with it request, and Lead is the UID of the one that reserves for them.
	Needs resources.List
	Lead  string
}

// draft is an explanation that is being written.
type draft struct{ api.Explanation }

// phrase is a summary, the step in a timeline, and any help that always holds.
type phrase struct{ summary, step, help string }

var phrases = map[schemas.Reason]phrase{
	schemas.ReasonUnschedulable: {"It waits for a new node, which the autoscaler has been asked for.", "asked the autoscaler for a node", ""},
	schemas.ReasonQuotaExceeded: {"It waits for quota, so no node is being added for it.", "ran short of quota", ""},
	schemas.ReasonWaitingForPreemption: {
		"Room is being made for it.", "began to wait for other pods to make way", "Nothing: it starts once the pods in its way have stopped.",
	},
	schemas.ReasonWaitingForVolume: {
		"It has a seat, and waits for its volumes.", "began to wait for its volumes", "If this lasts, the events of its claims say why: kubectl describe pvc.",
	},
	schemas.ReasonWaitingForDevice: {
		"It has a seat, and waits for its devices to be made ready.", "began to wait for its devices", "If this lasts, the status of its claims says why: kubectl describe resourceclaim.",
	},
	schemas.ReasonWaitingForNode: {
		"Its node has joined, and is not ready for it yet.", "began to wait for a node that is on its way", "Nothing, unless this lasts: then look at the node and its device plugin.",
	},
	schemas.ReasonBudgetExhausted: {
		"Its budget is spent, so it is not started and no node is being added for it.", "found its budget spent",
		"The budget renewing or ending, or more hours for it: see budgets in tidemark.yaml. Other pods ending would not help.",
	},
	schemas.ReasonQueueHeld: {
		"An operator holds its queue, so it is not started and no node is being added for it.", "found its queue held",
		"An operator releasing the queue, by removing its property " + config.HoldProperty + ". Other pods ending would not help.",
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
	schemas.ReasonWaitingForGang: {
		"It waits for other members of its gang, and asks for nothing yet.", "began to wait for its gang",
		"Creating whatever the gang still lacks. A pod beyond the gang's minimum is tried once the gang has started.",
	},
	schemas.ReasonBlocked: {"It is blocked, and no node would help.", "was blocked", "Removing that cause. It is then tried again."},
}

func phraseOf(signal *state.Signal) phrase {
	if strings.HasPrefix(signal.Message, state.SharesCard) {
		return phrase{summary: "It waits for a new node, which the autoscaler has been asked for through another pod.", help: "Nothing but waiting. If that pod goes, another asks in its place."}
	}
	return phrases[signal.Reason]
}

// Explain puts the facts into words.
func (f Facts) Explain(now time.Time) api.Explanation {
	signal := f.Signal
	e := draft{api.Explanation{
		Ask: signal.Ask, Charges: signal.Charges, Claims: f.Claims, Reason: signal.Reason, Created: signal.Created, Since: signal.Since, Promoted: f.Promoted, Message: signal.Message,
		Summary: cmp.Or(phraseOf(signal).summary, "It is pending."), Limit: f.Limit, Line: f.Line, Pools: f.Pools, Reservations: f.Reservations, Timeline: f.timeline(),
	}}
	if e.GangStatus = f.Gang; f.Gang != nil {
		e.Details = Gang(f.Gang, now)
	}
	if f.Limit != nil {
		f.explainQuota(&e)
	} else {
		f.explainReason(&e, now)
	}
	if !f.Promoted.IsZero() {
		e.say("An operator promoted %s%s to the front of queue %s. That lifts no limit and no hold.", strings.ToLower(f.asker()), ago(f.Promoted, now), signal.Ask.Queue)
	}
	// Of the pods that wait for quota or room, only one that can never run has no line.
	if e.Line != nil || signal.Reason == schemas.ReasonPoolAtMaximum || signal.Reason == schemas.ReasonAutoscalingDisabled {
		f.explainReservations(&e, now)
		f.explainGuarantee(&e, now)
	}
	return e.Explanation
}

func (f Facts) explainReason(e *draft, now time.Time) {
	if f.Signal.Message != "" {
		e.say("%s", f.Signal.Message)
	}
	if help := phraseOf(f.Signal).help; help != "" {
		e.advise("%s", help)
	}
	if f.Signal.Reason == schemas.ReasonUnschedulable {
		f.explainMark(e, now)
	}
}

func (e *draft) say(format string, arguments ...any) {
	e.Details = append(e.Details, fmt.Sprintf(format, arguments...))
}

func (e *draft) advise(format string, arguments ...any) {
	e.Help = append(e.Help, fmt.Sprintf(format, arguments...))
}

func (f Facts) explainLine(e *draft, what string) {
	switch {
	case f.Line.Length == 1 && f.Needs != nil:
		e.say("Nothing but its gang waits %s.", what)
	case f.Line.Length == 1:
		e.say("No other pod waits %s.", what)
	case f.Needs != nil:
		e.say("Its gang is number %d of the %d pods and gangs that wait %s, by priority and then age.", f.Line.Place, f.Line.Length, what)
	default:
		e.say("It is number %d of the %d pods that wait %s, by priority and then age.", f.Line.Place, f.Line.Length, what)
	}
	if f.Grant != nil && f.Grant.Overdue {
		e.say("No node came within signal.grantTimeout, so other pods get its quota first for a while. Then it has its turn again.")
	}
}

func isTroubled(pool *state.PoolStatus) bool {
	return pool.Condition == schemas.PoolStuck || pool.Condition == schemas.PoolBackedOff
}

// soonest returns the pool whose node is due first, or nil if no boot of a sound pool has been measured.
func (f Facts) soonest() (soonest *state.PoolStatus, due time.Time) {
	for _, pool := range f.Pools {
		// A node that was ordered for an earlier pod may have no room for this one.
		at := f.Signal.Since.Add(time.Duration(pool.BootMedianSeconds * float64(time.Second)))
		if !isTroubled(pool) && pool.BootMedianSeconds > 0 && (soonest == nil || at.Before(due)) {
			soonest, due = pool, at
		}
	}
	return soonest, due
}

func (f Facts) explainMark(e *draft, now time.Time) {
	for _, pool := range f.Pools {
		if isTroubled(pool) {
			e.say("Pool %s is in trouble (%s). %s", pool.Pool, pool.Condition, pool.Message)
			e.advise("Finding out why pool %s gets no node: see the autoscaler's log, and the cloud's quota and stock.", pool.Pool)
		}
	}
	var soonest *state.PoolStatus
	soonest, e.Due = f.soonest()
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

func (f Facts) timeline() timeline {
	var t timeline
	t.add(f.Signal.Created, "", "created")
	t.add(f.Promoted, "", "promoted by an operator")
	if f.Attempt != nil {
		what := "last tried by the scheduler"
		if f.Attempt.Node != "" {
			what += ", which chose node " + f.Attempt.Node
		}
		t.add(f.Attempt.At, "", what)
	}
	if f.Grant != nil && f.Grant.Decision == state.Granted {
		t.add(f.Grant.Since, "", "found to fit its quota")
	}
	t.addSpells(f.Signal.Spells())
	return t.sorted()
}
