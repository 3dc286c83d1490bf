package faults

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// staleFor is how long after its preemptor has ceased to wait an eviction may still land, since a
// partition holds up the scheduler-core's view and its writes.
const staleFor = longestOutage + 10*time.Second

var uidPattern = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// need is the case that an ask has for preempting.
type need int

const (
	noNeed need = iota
	// A contested ask lacks room or quota if other asks have been given what they could take. The
	// API server does not show that until they are bound.
	contested
	// A shutOut ask lacks room or quota beside the pods that are bound.
	shutOut
)

// waiter is an ask that outranks others. The scheduler-core may have decided on any moment of its
// wait, so need is the greatest that it has had.
type waiter struct {
	pod  *corev1.Pod
	need need
	// ended is zero while it waits.
	ended time.Time
}

func (o *observer) followWaiters() {
	pods := slices.Collect(maps.Values(o.pods))
	for _, pod := range pods {
		if isAsk(pod) && priorityOf(pod) > 0 && o.waiters[pod.UID] == nil {
			o.waiters[pod.UID] = &waiter{pod: pod}
		}
	}
	for uid, w := range o.waiters {
		switch pod := o.pods[uid]; {
		case pod != nil && isAsk(pod):
			if w.need < shutOut {
				w.need = max(w.need, needOf(pod, pods))
			}
		case w.ended.IsZero():
			w.ended = time.Now()
		case time.Since(w.ended) > staleFor:
			delete(o.waiters, uid)
		}
	}
}

func needOf(pod *corev1.Pod, pods []*corev1.Pod) need {
	people := filter(pods, isObstacle)
	if !fitsAnyNode(pod, people) || !fitsQuota(pod, people) {
		return shutOut
	}
	// Each rival is counted once in its quota, and on every node that it could have been given.
	charged, seated := slices.Clone(people), slices.Clone(people)
	for _, rival := range filter(pods, func(rival *corev1.Pod) bool { return rival != pod && isAsk(rival) }) {
		isVictim, before := outrankedBy(rival), len(seated)
		if !fitsQuotaWithout(rival, people, isVictim) {
			continue
		}
		staying := slices.DeleteFunc(slices.Clone(people), isVictim)
		for i := range sharedNodes {
			seat := *rival
			if seat.Spec.NodeName = fmt.Sprint("shared-", i); rival.Spec.NodeSelector == nil && fitsNode(rival, seat.Spec.NodeName, staying) {
				seated = append(seated, &seat)
			}
		}
		if len(seated) > before {
			charged = append(charged, rival)
		}
	}
	if !fitsAnyNode(pod, seated) || !fitsQuota(pod, charged) {
		return contested
	}
	return noNeed
}

// preemptorIn returns the waiter that a victim's message names, or nil. Its own user is told the name, and others the UID.
func (o *observer) preemptorIn(message string) *waiter {
	for _, w := range o.waiters {
		if strings.Contains(message, "your pod "+w.pod.Name+",") {
			return w
		}
	}
	return o.waiters[types.UID(uidPattern.FindString(message))]
}

func (o *observer) checkPreemption(victim *corev1.Pod, message string) {
	switch w := o.preemptorIn(message); {
	case w == nil || priorityOf(w.pod) <= priorityOf(victim):
		o.report(victim, "was stopped without cause: %s", message)
	case w.need == noNeed:
		o.report(victim, "was preempted without need: %s had room and quota all along", w.pod.Name)
	default:
		o.counts.Preemptions++
		if w.need == shutOut {
			o.counts.PlainlyNeeded++
		}
	}
}
