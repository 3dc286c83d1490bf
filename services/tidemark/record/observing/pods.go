package observing

import (
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
)

// Pod takes in a pod as it is, or as it last was before it was deleted.
func (o *Observer) Pod(object *corev1.Pod, deleted bool, now time.Time) {
	uid := o.Names.uid(string(object.UID))
	delete(o.unlisted, uid)
	old, known := o.pods[uid]
	entry := journal.Entry{At: now}
	if !known || old != nil {
		if entry.Pod = o.follow(old, object, deleted, now); reflect.DeepEqual(entry.Pod, old) {
			entry.Pod = nil
		}
	}
	if deleted && (known || entry.Pod != nil) {
		entry.Deleted = uid
	}
	if entry.Pod != nil || entry.Deleted != "" {
		o.note(entry)
	}
}

// follow returns what is known of a pod now. It is nil for one that has no part in the recording.
func (o *Observer) follow(old *journal.Pod, object *corev1.Pod, deleted bool, now time.Time) *journal.Pod {
	finished := object.Status.Phase == corev1.PodSucceeded || object.Status.Phase == corev1.PodFailed
	// Had such a pod still been running at the start, the first list would have shown it.
	if old == nil && finished && (o.opening || object.CreationTimestamp.Time.Before(o.from.Truncate(time.Second))) || isGangPlaceholder(object) {
		return old
	}
	p := describe(o.Home, object)
	o.Names.replaceInPod(p)
	if old != nil {
		// A pod that is resized counts with the most that it had.
		p.Requests, p.Arrived, p.Marked, p.Bound = p.Requests.Covering(old.Requests), old.Arrived, old.Marked, old.Bound
	}
	o.date(p, old != nil, object, now)

	switch {
	case finished || deleted && object.DeletionTimestamp != nil:
		ending := asTidemarks(object)
		ending.Spec.NodeName = "any"
		p.Ended = alarms.Latest(rounded(trim.Ending(o.Home, ending, deleted, now).Ended), lastOf(p))
	case deleted:
		p.End = o.untoldEnd(lastOf(p), now)
	}
	p.Evicted = !p.Ended.IsZero() && slices.ContainsFunc(object.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue && c.Reason == "EvictionByEvictionAPI"
	})
	return p
}

// date fills in the times that the pod has newly come to.
func (o *Observer) date(p *journal.Pod, known bool, object *corev1.Pod, now time.Time) {
	var scheduled corev1.PodCondition
	for _, condition := range object.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			scheduled = condition
		}
	}
	changed := o.timeOf(scheduled.LastTransitionTime.Time, now)
	switch {
	case !p.Arrived.IsZero():
	case len(object.Spec.SchedulingGates) > 0:
		return
	case !known:
		p.Arrived = o.timeOf(object.CreationTimestamp.Time, now)
	case scheduled.Status == corev1.ConditionTrue:
		p.Arrived = changed
	default: // Nothing tells when its gates were lifted.
		p.Arrived = o.timeOf(time.Time{}, now)
	}
	switch {
	case p.Node == "" && p.Marked.IsZero() && scheduled.Reason == corev1.PodReasonUnschedulable:
		// The condition keeps its time when only its reason changes, so fresh news says more.
		if known && !o.Blind() {
			changed = o.timeOf(time.Time{}, now)
		}
		p.Marked = alarms.Latest(changed, p.Arrived)
	case p.Node == "" || !p.Bound.IsZero():
	case scheduled.Status == corev1.ConditionTrue || known:
		p.Bound = alarms.Latest(changed, lastOf(p))
	default: // It was created on its node.
		p.Bound = p.Arrived
	}
}

// lastOf is the last time in a pod's life so far.
func lastOf(p *journal.Pod) time.Time {
	return alarms.Latest(p.Arrived, alarms.Latest(p.Marked, p.Bound))
}
