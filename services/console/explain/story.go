package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// atOnce is the longest wait that needs no reason. Kubernetes' times are in whole seconds.
const atOnce = 2 * time.Second

// Past is what is known of a pod that no longer waits.
type Past struct {
	Story *state.Story
	// Gone is true if the pod is known to have finished or been deleted, whether or not its story says when.
	Gone bool
	// By is the pod that preempted it, if its name is known.
	By schemas.Pod
}

// waits has what a pod did in each reason, and what would spare the next one that.
var waits = map[schemas.Reason]struct{ what, help string }{
	schemas.ReasonUnschedulable:        {"for a new node", "Keeping a seat warm would spare the next pod this wait: see `tidemark warm --help`."},
	schemas.ReasonQuotaExceeded:        {"for quota", "A higher limit, or a smaller request, would shorten the next pod's wait. `tidemark queues` shows the limits."},
	schemas.ReasonBudgetExhausted:      {"for its budget to renew", ""},
	schemas.ReasonQueueHeld:            {"while its queue was held", ""},
	schemas.ReasonWaitingForPreemption: {"for other pods to make way", ""},
	schemas.ReasonWaitingForVolume:     {"for its volumes", ""},
	schemas.ReasonWaitingForDevice:     {"for its devices", ""},
	schemas.ReasonWaitingForNode:       {"for a node that was on its way", ""},
	schemas.ReasonNoMatchingPool:       {"for a pool that could host it", ""},
	schemas.ReasonPoolAtMaximum:        {"for room, with its pools at their maximum", "A higher maximum for one of its pools would shorten the next pod's wait."},
	schemas.ReasonAutoscalingDisabled:  {"for room, without asking for a node", ""},
	schemas.ReasonWaitingForGang:       {"for its gang", ""},
	schemas.ReasonBlocked:              {"while it was blocked", ""},
	gated:                              {"behind its scheduling gates", ""},
}

var causes = map[schemas.PreemptionCause]string{
	schemas.PreemptedByPriority:   "a pod of higher priority needed its room or its quota",
	schemas.PreemptedByGuarantee:  "another queue took back what it is guaranteed",
	schemas.PreemptedAsBrokenGang: "its gang stayed below its minimum until its timeout",
}

// Explain says why the pod's start took as long as it did, and what became of it.
func (p Past) Explain(now time.Time) api.Explanation {
	s := p.Story
	e := draft{api.Explanation{Ask: s.Ask, Created: s.Created, Story: s, Fate: p.fate(), PreemptedBy: p.By, Timeline: p.timeline()}}
	waited := p.waited()
	switch e.Fate {
	case api.Placed:
		e.Summary = "It was " + p.placement() + "."
	case api.Preempted:
		e.Summary = "It was preempted" + ago(cmp.Or(s.Preemption.At, s.Ended), now) + p.cause() + "."
	case api.Ended:
		e.Summary = "It has finished or was deleted, at a time that is not on record."
		if !s.Ended.IsZero() {
			e.Summary = "It finished or was deleted" + ago(s.Ended, now) + "."
		}
	case api.Deleted:
		e.Summary = "It was deleted" + ago(s.Ended, now) + ", after waiting " + briefly(waited) + ". It never had a node."
	default:
		e.Summary = "It went while Tidemark was away. When last seen, it was waiting."
	}
	if s.Preemption != nil && s.Preemption.By != "" {
		by := "the pod with the UID " + s.Preemption.By
		if p.By.Name != "" {
			by = p.By.Namespace + "/" + p.By.Name
		}
		e.say("It made way for %s.", by)
	}
	if s.Node != "" && e.Fate != api.Placed {
		e.say("It had been %s.", p.placement())
	}
	if stopped := p.stopped(); !s.Placed.IsZero() && !stopped.IsZero() {
		e.say("It had its node for %s.", wording.Roughly(max(0, stopped.Sub(s.Placed))))
	}
	p.explainWait(&e, waited)
	return e.Explanation
}

func (p Past) fate() api.Fate {
	switch s := p.Story; {
	case s.Preemption != nil:
		return api.Preempted
	case s.Node != "" && (p.Gone || !s.Ended.IsZero()):
		return api.Ended
	case s.Node != "":
		return api.Placed
	case !s.Ended.IsZero():
		return api.Deleted
	default:
		return api.Unknown
	}
}

// waited is zero where it is not known.
func (p Past) waited() time.Duration {
	until := p.Story.Placed
	if p.Story.Node == "" {
		until = p.Story.Ended
	}
	if until.IsZero() || p.Story.Created.IsZero() {
		return 0
	}
	return max(0, until.Sub(p.Story.Created))
}

func (p Past) stopped() time.Time {
	if preemption := p.Story.Preemption; preemption != nil {
		return cmp.Or(preemption.At, p.Story.Ended)
	}
	return p.Story.Ended
}

func (p Past) placement() string {
	switch s, text := p.Story, "placed on node "+p.Story.Node; {
	case s.Placed.IsZero() || s.Created.IsZero():
		return text
	case len(s.Reasons) == 0 && p.waited() < atOnce:
		return text + " at once"
	default:
		return text + " after " + briefly(p.waited())
	}
}

func (p Past) cause() string {
	cause := p.Story.Preemption.Cause
	if cause == "" {
		return ""
	}
	return ": " + cmp.Or(causes[cause], string(cause))
}

func ago(at, now time.Time) string {
	if at.IsZero() {
		return ""
	}
	return " " + wording.Roughly(max(0, now.Sub(at))) + " ago"
}

// explainWait gives the reasons, longest first, and owns up to the time that has none.
func (p Past) explainWait(e *draft, waited time.Duration) {
	s := p.Story
	reasons := slices.SortedFunc(maps.Keys(s.Seconds), func(a, b schemas.Reason) int {
		return cmp.Or(cmp.Compare(s.Seconds[b], s.Seconds[a]), cmp.Compare(a, b))
	})
	for i, reason := range reasons {
		spent := time.Duration(s.Seconds[reason] * float64(time.Second))
		e.say("It waited %s %s (%s).", briefly(spent), cmp.Or(waits[reason].what, "with another reason"), reason)
		if help := waits[reason].help; i == 0 && help != "" && spent >= atOnce {
			e.advise("%s", help)
		}
		waited -= spent
	}
	if waited >= atOnce {
		e.say("No reason is on record for %s of its wait: Tidemark was busy or away, or that part of the story is no longer kept.", wording.Roughly(waited))
	}
	if s.Marks > 1 {
		e.say("It asked for a node %d times.", s.Marks)
	}
	if s.Node == "" && s.Message != "" {
		e.say("It was last told: %s", s.Message)
	}
}

func briefly(spent time.Duration) string {
	if spent < time.Second {
		return "under 1s"
	}
	return wording.Roughly(spent)
}

func (p Past) timeline() timeline {
	var t timeline
	s := p.Story
	t.add(s.Created, "", "created")
	t.addSpells(s.Reasons)
	t.add(s.Placed, "", "placed on node "+s.Node)
	if s.Preemption != nil {
		t.add(s.Preemption.At, "", fmt.Sprintf("preempted (%s)", s.Preemption.Cause))
	}
	if s.Node == "" {
		t.add(s.Ended, "", "deleted")
	} else {
		t.add(s.Ended, "", "ended")
	}
	return t.sorted()
}
