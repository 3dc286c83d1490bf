package scheduling

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/queues"
)

// An ask whose queue an operator holds is in no group, so it has no grant, reservation or joining node, and
// is never tried. Only a change of configuration holds or releases a queue, and its recount finds every ask.

// holdMessage is what the pods of a queue are told of its hold, or "" if there is none.
func holdMessage(queue *queues.Queue) string {
	held := queue.HeldBy()
	if held == nil {
		return ""
	}
	return "An operator holds the queue " + held.Path + ` ("` + held.Hold + `"). Nothing starts in it until it is released, and a new node would not help.`
}

// awaitRelease sets an idle ask aside if its queue is held, and reports whether it did.
func (s *Scheduler) awaitRelease(t *tracked, account cluster.Account) bool {
	if !s.policy.Tree.IsHeld(account.Queue) {
		return false
	}
	// The time that it is held is no time first in line.
	t.state, t.refusal, t.wanted, t.standing = queueHeld, holdMessage(s.policy.Tree.Queue(account.Queue)), new(account), nil
	return true
}

// inHeldQueue reports whether the queue of a pod on a node is held.
func (t *tracked) inHeldQueue() bool { return t.Book != nil && t.Book.Queue.Settings.HeldBy() != nil }

// heldBack reports whether an assumed pod's queue is held while the pod can still be taken back.
func (t *tracked) heldBack() bool { return t.inHeldQueue() && t.Revocable() }

// takeBackHeld follows a recount. The members of a gang's minimum go together, at its review.
func (s *Scheduler) takeBackHeld(counted []*tracked) {
	for _, t := range counted {
		if t.state.assumed() && (t.gang == nil || t.ordinary) && t.heldBack() {
			s.requeue(t)
		}
	}
}

// finishesGang reports whether a held pod's bind, which a predecessor began, is one that its gang has already started on.
func (t *tracked) finishesGang() bool {
	return t.state == queueHeld && t.gang != nil && slices.ContainsFunc(t.gang.members, func(member *tracked) bool { return member.state == bound })
}
