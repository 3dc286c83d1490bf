package accounting

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
)

type restoredTimeouts struct {
	uid string
	state.Timeouts
}

// RestoreTimeouts takes in those of a grant that STATE has lost. The decision itself is made afresh.
func (a *Accountant) RestoreTimeouts(uid string, past state.Timeouts) {
	if past.Count > 0 {
		a.restored = append(a.restored, restoredTimeouts{uid, past})
	}
}

// recall gives the restored timeouts to their pods, now that all are known. They may be stale, so an ask stays
// overdue only if its time is not up or, where that had not begun, if it still has the grant that timed out.
func (a *Accountant) recall(now time.Time) {
	for _, past := range a.restored {
		t := a.pods[past.uid]
		if t == nil || t.pod == nil || t.timedOut != nil {
			continue
		}
		stillGranted := t.pod.ShowsGrant() && !t.pod.Condition.Since.After(past.Last)
		past.Overdue = past.Overdue && (past.Retry.After(now) || past.Retry.IsZero() && stillGranted)
		t.timedOut = &past.Timeouts
		a.adopt(t, t.grant)
	}
	a.restored = nil
}
