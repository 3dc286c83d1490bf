package lab

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// State is where a pod stands: the reason of its PodScheduled=False condition, or one of those below.
type State string

// The common states.
const (
	// Untouched is an unbound pod without a reason. It is not part of a history.
	Untouched State = ""
	Bound     State = "Bound"
	// Refused is a pod that its kubelet failed because the node had no room for it, or a claim was not reserved for it.
	Refused State = "Refused"
	// Contradicted is a bound pod whose PodScheduled condition is False.
	Contradicted State = "Contradicted"
	Deleted      State = "Deleted"

	Marked              State = corev1.PodReasonUnschedulable
	Gated               State = corev1.PodReasonSchedulingGated
	QuotaExceeded       State = "QuotaExceeded"
	AutoscalingDisabled State = "AutoscalingDisabled"
	Blocked             State = "Blocked"
)

// Tally counts pods by state.
type Tally map[State]int

// Recorder keeps each pod's states in the order that the API server reported them.
type Recorder struct {
	mutex     sync.Mutex
	histories map[string][]State
}

// StateOf reads a pod's state.
func StateOf(pod *corev1.Pod) State {
	at := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse
	})
	switch {
	case pod.Status.Reason == refusalReason:
		return Refused
	case pod.Spec.NodeName != "" && at >= 0:
		return Contradicted
	case pod.Spec.NodeName != "":
		return Bound
	case at >= 0:
		return State(pod.Status.Conditions[at].Reason)
	default:
		return Untouched
	}
}

func (r *Recorder) record(pod *corev1.Pod, gone bool) {
	state := StateOf(pod)
	if gone {
		state = Deleted
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	history := r.histories[pod.Name]
	if state != last(history) {
		history = append(history, state)
	}
	r.histories[pod.Name] = history
}

// History returns the states that a pod has been through.
func (r *Recorder) History(pod string) []State {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.histories[pod])
}

// State returns a pod's present state.
func (r *Recorder) State(pod string) State { return last(r.History(pod)) }

// Tally counts the pods that exist.
func (r *Recorder) Tally() Tally {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	tally := Tally{}
	for _, history := range r.histories {
		tally[last(history)]++
	}
	delete(tally, Deleted)
	return tally
}

// Entries counts how often any pod has entered each state.
func (r *Recorder) Entries() Tally {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	tally := Tally{}
	for _, history := range r.histories {
		for _, state := range history {
			tally[state]++
		}
	}
	return tally
}

func last(history []State) State {
	if len(history) == 0 {
		return Untouched
	}
	return history[len(history)-1]
}
