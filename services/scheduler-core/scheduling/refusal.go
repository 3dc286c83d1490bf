package scheduling

import (
	"cmp"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// An ask that has twice stopped others and then could not start may preempt again only after a pause, which doubles.
const firstDisarming, lastDisarming = 10 * time.Minute, 24 * time.Hour

const bindRefused = "The API server refused to bind this pod: "

// distrust keeps an ask whose writes are refused from stopping pod after pod, and from asking for nodes, in vain.
type distrust struct {
	// node and account are those of a bind that was refused. Until a dry run of it passes, the ask
	// takes only room that is free.
	node, message string
	account       cluster.Account
	// wasted counts the times that pods were stopped for it in vain.
	wasted        int
	disarmedUntil time.Time
}

func (d *distrust) wasRefused() bool { return d != nil && d.node != "" }

func (d *distrust) mayPreemptFrom() time.Time {
	if d == nil {
		return time.Time{}
	}
	return d.disarmedUntil
}

// distrustOf reads a predecessor's attempt. It takes it that the ask has had its victims once.
func distrustOf(attempt *state.Attempt) *distrust {
	if attempt.Outcome != state.Blocked || attempt.Node == "" {
		return nil
	}
	return &distrust{node: attempt.Node, message: attempt.Message, wasted: 1}
}

func (s *Scheduler) refuseBind(t *tracked, cause string) {
	t.distrust = cmp.Or(t.distrust, &distrust{})
	t.distrust.node, t.distrust.message = t.Node, bindRefused+cause
	s.noteLoss(t)
	s.refuse(t, t.distrust.message)
}

// refuse takes an assumed ask off its node, and keeps it from being tried for a while.
func (s *Scheduler) refuse(t *tracked, message string) {
	s.noteWaste(t)
	s.setRefused(t, message)
	s.retryLater(t)
}

// noteWaste is called for an assumed ask that will not start after all.
func (s *Scheduler) noteWaste(t *tracked) {
	if !t.binding.stoppedOthers {
		return
	}
	t.distrust = cmp.Or(t.distrust, &distrust{})
	// One failure may be chance, and if it was a bind, a dry run comes before the next victim.
	if d := t.distrust; d.wasted > 0 {
		d.disarmedUntil = s.now.Add(alarms.Backoff(d.wasted, firstDisarming, lastDisarming))
	}
	t.distrust.wasted++
}

func (s *Scheduler) setRefused(t *tracked, message string) {
	s.release(t)
	t.Pod = s.counted(t, t.Pod, "")
	t.state, t.refusal = refused, message
	s.attempts.touch(t)
}

// rehearse asks the API server whether it would still refuse the bind of an ask that finds no free room.
func (s *Scheduler) rehearse(t *tracked, account cluster.Account) {
	t.distrust.account = account
	s.setRefused(t, t.distrust.message)
	s.binds.pushFor(t, t.distrust.account)
}

func (s *Scheduler) rehearsalEnded(t *tracked, result state.Result, cause string) {
	switch {
	case t.state != refused || !t.distrust.wasRefused():
	case result == state.Done:
		t.distrust.node = ""
		s.requeue(t)
	case result == state.Refused:
		t.distrust.message = bindRefused + cause
		s.setRefused(t, t.distrust.message)
		fallthrough
	default:
		s.retryLater(t)
	}
}
