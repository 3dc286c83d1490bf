package signaling

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// A spell is the time for which one reason stands.

// gated is the API server's reason. It stays on the pod after its last gate has gone, until Tidemark gives another.
const gated schemas.Reason = corev1.PodReasonSchedulingGated

// shows reports whether the pod is still in a signal's spell. The API server keeps whole seconds, so only the
// count tells a reason from the same one that came back at once.
func (a *ask) shows(signal *state.Signal) bool {
	condition := a.pod.Condition
	return condition.Reason == string(signal.Reason) && condition.Since.Unix() == signal.Since.Unix() && a.pod.Reasons <= signal.Reasons
}

// saysTheSame compares what may change within a spell.
func saysTheSame(a, b *state.Signal) bool {
	return a.Marks == b.Marks && a.Message == b.Message && a.Ask.Queue == b.Ask.Queue && a.Ask.User == b.Ask.User &&
		a.Ask.CreatorSpan == b.Ask.CreatorSpan && a.Ask.Placeholder == b.Ask.Placeholder && slices.Equal(a.Pools, b.Pools) && slices.Equal(a.Charges, b.Charges)
}

func keepSpell(now, last *state.Signal) {
	now.Since, now.Reasons, now.Earlier, now.Older = last.Since, last.Reasons, last.Earlier, last.Older
}

// beginSpell numbers a new reason, and ends the one before, or resumes one that was restored.
// The pod's own count is behind if its annotation was refused.
func (s *Signaler) beginSpell(a *ask, now *state.Signal) {
	switch last := cmp.Or(a.signal, a.past); {
	case last == nil:
		now.Reasons = max(a.pod.Reasons, 1)
	case a.shows(last):
		keepSpell(now, last)
		now.Reasons = max(now.Reasons, 1)
	default:
		now.Reasons = max(a.pod.Reasons, last.Reasons+1)
		now.Continue(last)
	}
	if a.signal != nil {
		s.effects.Waits = append(s.effects.Waits, Wait{*a.signal, now.Since})
	}
}

// announceWaiting makes the id of what the pod itself shows. The count alone would do, if it could always be written.
func (s *Signaler) announceWaiting(a *ask, now *state.Signal) {
	if now.Reason == gated {
		return
	}
	waiting := schemas.AskWaiting{Ask: now.Ask, Reason: now.Reason, Message: now.Message, Since: now.Since.UTC()}
	if now.Previous() != gated {
		waiting.PreviousReason = now.Previous()
	}
	id := fmt.Sprintf("%s.%s.%d.%d", a.uid, schemas.NameAskWaiting, now.Reasons, now.Since.Unix())
	s.effects.Announcements = append(s.effects.Announcements, state.Announcement{ID: id, Time: s.now, Data: waiting})
}
