package scheduling

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/schemas"
)

// rights says whom one ask may preempt.
//
// There can be no loop. Preempting by priority goes strictly down, and never takes a queue below
// its guarantee. Reclaiming leaves the asker's queue within its guarantee, where nobody can take from it.
type rights struct {
	asker *cluster.Pod
	queue *quota.Queue
	// byPriority and byGuarantee are false until their delays have passed.
	byPriority, byGuarantee bool
	// guaranteed is true if a guarantee on the asker's path could come to cover it.
	guaranteed bool
	// delayEnds is when the next delay passes, or zero.
	delayEnds time.Time
	fence     *quota.Queue
	relations map[*quota.Queue]*relation
}

// relation is how the asker stands to the pods of one queue.
type relation struct {
	reachable, reclaims bool
	// priority is the asker's, as seen where the two queues meet.
	priority int64
	// apart is the other queue and its ancestors below where the two meet.
	apart []*quota.Queue
}

func rightsOf(asker *cluster.Pod, queue *quota.Queue, configured *config.Config, now time.Time) rights {
	r := rights{asker: asker, queue: queue}
	if asker.NeverPreempts || asker.Placeholder || !configured.Partition.PreemptionEnabled {
		return r
	}
	passed := func(delay time.Duration) bool {
		end := asker.Created.Add(delay)
		if delay == 0 || !end.After(now) {
			return true
		}
		if r.delayEnds.IsZero() || end.Before(r.delayEnds) {
			r.delayEnds = end
		}
		return false
	}
	r.byPriority = passed(configured.Settings.Preemption.Delay)
	covered := false
	for q := queue; q.Parent != nil; q = q.Parent {
		if r.fence == nil && q.Settings.PreemptionFence {
			r.fence = q
		}
		named, within := q.Covers(asker.Requests)
		// The nearest guarantee decides: a queue over its own claims nothing on its parent's.
		covered = covered || !r.guaranteed && named && within
		r.guaranteed = r.guaranteed || named
	}
	r.byGuarantee = covered && passed(queue.Settings.PreemptionDelay)
	return r
}

// cause says why the pod may be preempted, or returns "". Whether its queue can spare it is a
// separate question, since that depends on who else is taken.
func (r *rights) cause(t *tracked) schemas.PreemptionCause {
	if t.pod.Placeholder && !r.asker.Placeholder {
		return schemas.PreemptedAsPlaceholder
	}
	outranks := r.byPriority && t.pod.Priority < r.asker.Priority
	if t.pod.PerNode || !outranks && !r.byGuarantee {
		return ""
	}
	if t.book == nil { // another scheduler's pod is in no queue, so outside every fence
		if outranks && r.fence == nil {
			return schemas.PreemptedByPriority
		}
		return ""
	}
	relation := r.relationTo(t.book.Queue)
	priority := int64(t.pod.Priority)
	for _, q := range relation.apart {
		priority = q.PriorityInParent(priority)
	}
	switch {
	case !relation.reachable:
		return ""
	case outranks && priority < relation.priority:
		return schemas.PreemptedByPriority
	case relation.reclaims && priority <= relation.priority:
		return schemas.PreemptedByGuarantee
	default:
		return ""
	}
}

// canSpare reports whether taking the pod leaves every other queue its guarantee.
func (r *rights) canSpare(t *tracked) bool {
	return t.book == nil || !slices.ContainsFunc(r.relationTo(t.book.Queue).apart, func(q *quota.Queue) bool { return !q.CanSpare(t.pod.Requests) })
}

func (r *rights) relationTo(other *quota.Queue) *relation {
	if known := r.relations[other]; known != nil {
		return known
	}
	found := &relation{priority: int64(r.asker.Priority), reachable: !other.Settings.PreemptionDisabled && (r.fence == nil || r.fence.Contains(other))}
	for q := other; !q.Contains(r.queue); q = q.Parent {
		found.apart = append(found.apart, q)
	}
	named, within := false, true
	for q := r.queue; !q.Contains(other); q = q.Parent {
		found.priority = q.PriorityInParent(found.priority)
		n, w := q.Covers(r.asker.Requests)
		named, within = named || n, within && w
	}
	found.reclaims = r.byGuarantee && named && within
	if r.relations == nil {
		r.relations = map[*quota.Queue]*relation{}
	}
	r.relations[other] = found
	return found
}
