package warming

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// One large buffer leaves most of the writes to the others.
	maxInFlight, maxInFlightPerBuffer = 32, 8
	// echoTimeout is how long the watcher has to show a write before it is made again.
	echoTimeout = 3 * time.Second
	retryPause  = 250 * time.Millisecond

	firstBackoff, maxBackoff = time.Second, time.Minute
	// troubleMemory is how long after a failure the next one still lengthens the backoff.
	troubleMemory = 2 * maxBackoff
)

// Write creates a placeholder, or deletes a placeholder or a warm request, in Tidemark's namespace.
type Write struct {
	Buffer string
	Name   string
	// Create is nil for a deletion, whose preconditions are UID and, for a request, Version.
	Create       *corev1.Pod
	UID, Version string
	// Request is true for a warm request. That is a ConfigMap, or with Object a WarmRequest, which has no namespace.
	Request, Object bool
}

// trouble is a run of refusals or failed placeholders.
type trouble struct {
	failures int
	retryAt  time.Time
	reason   string
	// warm is how many seats were warm at the last failure.
	warm int
}

// Ended takes the result of a write. The reason is for one that did not succeed. A create whose
// name is taken by a placeholder that has failed counts as refused.
func (w *Warmer) Ended(write *Write, result state.Result, reason string, now time.Time) {
	b := w.touch(write.Buffer)
	w.inFlight--
	b.inFlight--
	var forgetAt time.Time
	switch t := &b.trouble; result {
	case state.Done:
		forgetAt = now.Add(echoTimeout)
		if write.Create == nil && !write.Request && b.pods[write.UID] == nil {
			forgetAt = now
		}
	case state.Postponed:
		forgetAt = now.Add(retryPause)
	case state.Unknown, state.Refused:
		// Writes that were sent together fail as one.
		if !t.retryAt.After(now) {
			t.failures++
			t.retryAt = now.Add(alarms.Backoff(t.failures, firstBackoff, maxBackoff))
		}
		forgetAt, t.reason, t.warm = t.retryAt, reason, b.census.warm
	}
	if b.writes[write.Name] == write { // else the watcher has shown it already
		b.forgetAt.Set(write.Name, forgetAt)
	}
}

// expire forgets the writes that the watcher should have shown by now, and trouble that has passed.
// A placeholder that was made may still fail, so only one that got warm is a sign of that.
func (w *Warmer) expire(b *buffer) {
	for name := range b.forgetAt.Due(w.now) {
		w.forgetWrite(b, name)
	}
	if b.trouble.failures > 0 && (w.now.Sub(b.trouble.retryAt) > troubleMemory || b.census.warm > b.trouble.warm) {
		b.trouble = trouble{}
	}
}

func (w *Warmer) forgetWrite(b *buffer, name string) {
	if b.writes[name].Create != nil {
		b.creating--
	}
	delete(b.writes, name)
	b.forgetAt.Clear(name)
	b.numbers.release(name)
	for _, p := range b.named[name] {
		w.refile(b, p)
	}
}

// start reports whether the write could be started. If not, whatever stood in its way brings the buffer back.
func (w *Warmer) start(b *buffer, write Write) bool {
	limit := maxInFlightPerBuffer
	if b.trouble.failures > 0 {
		limit = 1
	}
	if b.inFlight >= limit || write.Create != nil && b.trouble.retryAt.After(w.now) {
		return false
	}
	if w.inFlight >= maxInFlight {
		w.changed[b.name] = true
		return false
	}
	write.Buffer = b.name
	b.writes[write.Name] = &write
	if write.Create != nil {
		b.creating++
	}
	for _, p := range b.named[write.Name] {
		w.refile(b, p)
	}
	b.inFlight++
	w.inFlight++
	w.effects.Writes = append(w.effects.Writes, &write)
	return true
}

func (w *Warmer) reconcile(b *buffer) {
	toMake, toKeep := b.wanted()
	for p := b.surplus(toMake, toKeep); p != nil; p = b.surplus(toMake, toKeep) {
		if started := w.start(b, Write{Name: p.Name, UID: p.UID}); !started {
			break
		}
	}
	// Outdated placeholders count as present. They are replaced only once they are gone, so that
	// their successors do not ask for nodes of their own.
	for b.seat != nil && b.census.present+b.creating < toMake {
		name := b.freeName()
		if started := w.start(b, Write{Name: name, Create: b.seat.pod(name)}); !started {
			return
		}
		b.forgetVanished(name)
	}
	for name, found := b.vanishedNames.least(); found; name, found = b.vanishedNames.least() {
		if handled := b.nameIsTaken(name) || w.start(b, Write{Name: name, UID: b.vanished[name]}); !handled {
			break
		}
		b.forgetVanished(name)
	}
	w.deleteRequests(b, toKeep == 0)
}

// surplus returns the next placeholder to delete, or nil.
func (b *buffer) surplus(toMake, toKeep int) *placeholder {
	switch c := &b.census; {
	case c.outdated.Len() > 0:
		return c.outdated.First()
	case c.pending.Len() > 0 && c.pending.Len()+c.bound.count > toMake:
		return c.pending.First()
	case c.bound.count > toKeep:
		return c.bound.first()
	}
	return nil
}
