package preemption

import (
	"math"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Rights says whom one ask may preempt.
//
// There can be no loop. Preempting by priority goes strictly down, and takes no queue below any part of
// its guarantee. Reclaiming raises the asker's queue toward its guarantee of a resource, and takes
// only from queues that keep theirs of it.
type Rights struct {
	// Each is false until its delay has passed. ByGuarantee needs a guarantee that names something which the ask requests.
	state.Rights
	asker *cluster.Pod
	queue *quota.Queue
	// reclaims is true if that guarantee has room for the ask now, in at least one resource.
	reclaims bool
	// DelayEnds is when the next delay passes, or zero.
	DelayEnds time.Time
	fence     *quota.Queue
	relations map[*quota.Queue]*relation
}

// relation is how the asker stands to the pods of one queue.
type relation struct {
	reachable bool
	claim
	// priority is the asker's, as seen where the two queues meet.
	priority int64
	// apart is the other queue and its ancestors below where the two meet.
	apart []*quota.Queue
}

// claim is what the guarantees of some queues say of an ask, resource by resource.
type claim struct {
	// owed names the resources in which the ask is within them all, and exceeded those in which it is not.
	owed, exceeded []string
}

func (c *claim) add(queue *quota.Queue, requests resources.List) {
	for _, wanted := range requests {
		switch named, within := queue.Covers(wanted.Name, wanted.Value); {
		case !within:
			c.owed, c.exceeded = multimap.Without(c.owed, wanted.Name), append(c.exceeded, wanted.Name)
		case named && !slices.Contains(c.owed, wanted.Name) && !slices.Contains(c.exceeded, wanted.Name):
			c.owed = append(c.owed, wanted.Name)
		}
	}
}

// NoRights lets an ask displace placeholders, and nobody else.
func NoRights(asker *cluster.Pod, queue *quota.Queue) *Rights {
	return &Rights{asker: asker, queue: queue}
}

// Nobody is the priority below which there is no pod.
const Nobody = math.MinInt32

// RightsOf gives no rights before notBefore.
func RightsOf(asker *cluster.Pod, queue *quota.Queue, configured *config.Config, notBefore, now time.Time) Rights {
	r := Rights{asker: asker, queue: queue}
	if asker.NeverPreempts || asker.Placeholder || !configured.Partition.PreemptionEnabled {
		return r
	}
	passed := func(delay time.Duration) bool {
		end := notBefore
		if delay > 0 {
			end = alarms.Latest(end, asker.Created.Add(delay))
		}
		if end.After(now) {
			r.DelayEnds = alarms.Earliest(r.DelayEnds, end)
		}
		return !end.After(now)
	}
	r.ByPriority = passed(configured.Settings.Preemption.Delay)
	// The nearest guarantee decides: a queue over its own claims nothing on its parent's.
	var nearest claim
	for q := queue; q.Parent != nil; q = q.Parent {
		if r.fence == nil && q.Settings.PreemptionFence {
			r.fence = q
		}
		if len(nearest.owed) == 0 {
			nearest.add(q, asker.Charges())
		}
	}
	r.ByGuarantee = len(nearest.owed)+len(nearest.exceeded) > 0 && passed(queue.Settings.PreemptionDelay)
	r.reclaims = r.ByGuarantee && len(nearest.owed) > 0
	return r
}

// Reach is the priority below which the ask may find victims.
func (r *Rights) Reach() int32 {
	switch {
	case r.reclaims:
		return math.MaxInt32 // offsets can put any pod's priority within reach
	case r.ByPriority:
		return r.asker.Priority
	default:
		return Nobody
	}
}

// over says by which rights a real pod is within reach. Whether its queue can spare it is a
// separate question, since that depends on who else is taken.
func (r *Rights) over(t *Resident) (over state.Rights) {
	outranks := r.ByPriority && t.Pod.Priority < r.asker.Priority
	if t.Pod.PerNode || !outranks && !r.reclaims {
		return over
	}
	if t.Book == nil { // another scheduler's pod is in no queue, so outside every fence
		return state.Rights{ByPriority: outranks && r.fence == nil}
	}
	relation := r.relationTo(t.Book.Queue)
	// The pods that a promoted one has passed would otherwise take its place as soon as it had one.
	if !relation.reachable || t.Book.Queue == r.queue && t.Owner.Promoted() {
		return over
	}
	priority := int64(t.Pod.Priority)
	for _, q := range relation.apart {
		priority = q.PriorityInParent(priority)
	}
	return state.Rights{ByPriority: outranks && priority < relation.priority, ByGuarantee: r.reclaims && len(relation.owed) > 0 && priority <= relation.priority}
}

// cause says why a victim may be taken now, by an ask that lacks these resources. It is empty if a guarantee forbids that.
func (r *Rights) cause(v *Victim, lacked []string) schemas.PreemptionCause {
	if v.Book == nil {
		return schemas.PreemptedByPriority
	}
	relation := r.relationTo(v.Book.Queue)
	if v.over.ByPriority && relation.spares(v, nil) {
		return schemas.PreemptedByPriority
	}
	if !v.over.ByGuarantee {
		return ""
	}
	claimed := func(resource string) bool {
		return slices.Contains(lacked, resource) && slices.Contains(relation.owed, resource)
	}
	usesClaimed := func(used resources.Amount) bool { return claimed(used.Name) }
	whollyOwed := len(relation.exceeded) == 0 && (len(lacked) == 0 || slices.ContainsFunc(lacked, claimed))
	// A queue that has borrowed what the ask is owed cannot keep it by using little of its other guarantees. Devices are exempt.
	incidental := func(q *quota.Queue, resource string) bool {
		return whollyOwed && !slices.Contains(lacked, resource) && !resources.IsDevice(resource) &&
			slices.ContainsFunc(v.Pod.Charges(), func(used resources.Amount) bool {
				named, _ := q.Spares(used.Name, used.Value)
				return named && claimed(used.Name)
			})
	}
	if (whollyOwed || slices.ContainsFunc(v.Pod.Charges(), usesClaimed)) && relation.spares(v, incidental) {
		return schemas.PreemptedByGuarantee
	}
	return ""
}

// follows reports whether a member may be taken with the rest of its gang, though it may use nothing that the ask lacks.
func (r *Rights) follows(v *Victim, lacked []string) bool {
	return v.Book == nil || r.cause(v, lacked) != "" || r.relationTo(v.Book.Queue).spares(v, nil)
}

// spares reports whether the victim's queues keep their guarantees without it, but for those that they yield.
func (r *relation) spares(v *Victim, yielded func(*quota.Queue, string) bool) bool {
	return !slices.ContainsFunc(r.apart, func(q *quota.Queue) bool {
		return slices.ContainsFunc(v.Pod.Charges(), func(used resources.Amount) bool {
			_, spares := q.Spares(used.Name, used.Value)
			return !spares && (yielded == nil || !yielded(q, used.Name))
		})
	})
}

func (r *Rights) relationTo(other *quota.Queue) *relation {
	if known := r.relations[other]; known != nil {
		return known
	}
	found := &relation{priority: int64(r.asker.Priority), reachable: !other.Settings.PreemptionDisabled && (r.fence == nil || r.fence.Contains(other))}
	for q := other; !q.Contains(r.queue); q = q.Parent {
		found.apart = append(found.apart, q)
	}
	for q := r.queue; !q.Contains(other); q = q.Parent {
		found.priority = q.PriorityInParent(found.priority)
		found.add(q, r.asker.Charges())
	}
	if r.relations == nil {
		r.relations = map[*quota.Queue]*relation{}
	}
	r.relations[other] = found
	return found
}
