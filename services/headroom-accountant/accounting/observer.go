package accounting

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Observer is told what the accountant counts, as it changes. No decision rests on it.
type Observer interface {
	// Recounting says that the limits have changed. All that was told is void, and is told again.
	Recounting()
	// Charged, Bound and Refunded follow one Usage. Bound is left out if it was bound from the start.
	Charged(*Usage)
	Bound(*Usage)
	Refunded(*Usage)
	// WaitChanged replaces one Wait of a pod by another. Either may be nil.
	WaitChanged(before, after *Wait)
	// LimitChanged says that what is used or granted under a limit may have changed.
	LimitChanged(*quota.Scope)
}

type unobserved struct{}

func (unobserved) Recounting()               {}
func (unobserved) Charged(*Usage)            {}
func (unobserved) Bound(*Usage)              {}
func (unobserved) Refunded(*Usage)           {}
func (unobserved) WaitChanged(_, _ *Wait)    {}
func (unobserved) LimitChanged(*quota.Scope) {}

// Observe sets the observer, before the first Step.
func (a *Accountant) Observe(observer Observer) { a.observer = observer }

// Policy returns the limits in force. The caller must not change them.
func (a *Accountant) Policy() *quota.Policy { return &a.policy }

// Granted returns how much of a meter is promised to waiting asks.
func (a *Accountant) Granted(meter *quota.Meter) (granted int64) {
	if l := a.lines[meter]; l != nil {
		granted = l.total
	}
	return granted
}

// Describe returns the pod with this UID and the account that it waits in, as far as they are known.
func (a *Accountant) Describe(uid string) (schemas.Pod, cluster.Account) {
	switch t := a.pods[uid]; {
	case t == nil:
		return schemas.Pod{UID: uid}, cluster.Account{}
	case t.attempt == nil:
		return t.ref(), cluster.Account{}
	default:
		return t.ref(), t.attempt.Account
	}
}

// Wait is a real pod without a node, whether or not it could be granted.
type Wait struct {
	Book     *quota.Book
	Requests resources.List
	Granted  bool
	// DeniedBy is set only for the limit of a user or a group.
	DeniedBy *quota.Scope
}

// updateWait brings the pod's Wait in line with its attempt, and with the decision on its ask.
func (a *Accountant) updateWait(t *tracked) {
	old := t.wait
	waiting := t.pod != nil && t.pod.IsAsk() && !t.pod.Placeholder &&
		t.attempt != nil && t.attempt.Outcome != state.Placing && t.attempt.Account.Queue != ""
	switch {
	case waiting:
		k := a.deciding(t)
		w := Wait{Requests: t.charges(t.pod.Requests), Granted: k != nil && k.decision == state.Granted}
		if k != nil && k.decision == state.Denied {
			if scope := k.entries[0].line.meter.Scope; scope.Personal() {
				w.DeniedBy = scope
			}
		}
		if old != nil && old.Granted == w.Granted && old.DeniedBy == w.DeniedBy &&
			old.Book.Account.Equal(t.attempt.Account) && slices.Equal(old.Requests, w.Requests) {
			return
		}
		w.Book = a.policy.Books.Open(t.attempt.Account)
		t.wait = new(w)
	case old == nil:
		return
	default:
		t.wait = nil
	}
	a.observer.WaitChanged(old, t.wait)
	if old != nil {
		a.policy.Books.Close(old.Book)
	}
}
