package kube

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Leadership is one unbroken spell as the holder of a Lease. Its methods may be called from any goroutine.
type Leadership struct {
	// renewed is when the last successful write was sent. It is nil once the leadership is over.
	renewed atomic.Pointer[time.Time]
	abandon func()

	mu sync.Mutex
	// settles is when the writes of earlier holders, and the patient ones of this, can no longer land.
	settles time.Time
	// warned is true while the Lease tells a successor to outwait patient writes.
	warned bool
}

// Valid reports whether no one else can have the Lease yet. Unlike the leadership's context, it is
// right at once when a paused process resumes. It is cheap.
func (l *Leadership) Valid() bool {
	renewed := l.renewed.Load()
	return renewed != nil && time.Since(*renewed) < leadershipValidity
}

// Settles returns when the writes that earlier holders may have in flight, and the patient ones of this holder, can no longer land.
func (l *Leadership) Settles() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.settles
}

// MayBePatient reports whether a write that a successor must outwait may take state.PatientTimeout
// from now. If not, it may once the next renewal has put that on the Lease.
func (l *Leadership) MayBePatient() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settles = alarms.Latest(l.settles, time.Now().Add(state.PatientTimeout))
	return l.warned
}

// Abandon lets the Lease expire without waiting for the work to return.
func (l *Leadership) Abandon() { l.abandon() }

func (l *Leadership) inherit(outwait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settles = time.Time{}
	if outwait > 0 {
		l.settles = time.Now().Add(outwait)
	}
}

// outwaitFor returns what a write of the Lease must tell a successor, or 0. A Lease that is held
// implies state.PromptTimeout, and may stand until just before a patient write begins.
func (l *Leadership) outwaitFor(held bool) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	left := time.Until(l.settles)
	if held && left > state.PromptTimeout {
		return state.PatientTimeout
	}
	l.warned = false
	if held || left <= 0 {
		return 0
	}
	return left.Truncate(time.Second) + time.Second
}

func (l *Leadership) noteRenewal(sent time.Time, outwait time.Duration) {
	l.renewed.Store(&sent)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.warned = outwait == state.PatientTimeout
}
