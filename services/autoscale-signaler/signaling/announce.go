package signaling

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fairqueue"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Scale-up events come from comparing the pod with what was last announced of it, not from
// making a write. So a write whose reply was lost, or whose author died, is announced all the same.

// marks is how often the ask has been marked. The pod's own count is behind if its annotation was refused.
func (a *ask) marks() int {
	marks := max(a.pod.Marks, a.markLanded)
	if a.signal != nil {
		marks = max(marks, a.signal.Marks)
	}
	if !a.pod.Marked() {
		return marks
	}
	if last := a.signal; last != nil && a.pod.Marks == 0 && !last.ScaleUpTriggered && a.pod.Condition.Since.After(last.Since) {
		// Its writer may have died, and then only its time shows that this mark is a new one.
		marks = max(marks, last.Marks+1)
	}
	if last := a.signal; last != nil && last.ScaleUpTriggered && last.Since.Unix() == a.pod.Condition.Since.Unix() {
		// This is the mark that was announced. One that was sent before the watcher showed it has failed.
		return max(marks, 1)
	}
	return max(marks, a.markSent, 1)
}

// announced returns the last signal, or stands in for it: with none, only the latest mark is told.
func (a *ask) announced() state.Signal {
	if a.signal != nil {
		return *a.signal
	}
	return state.Signal{Marks: a.inheritedMarks}
}

// describe gives the pod's charge, if it has one, in place of its requests, which lack its claims and its model.
func (s *Signaler) describe(pod *cluster.Pod, account cluster.Account) (described schemas.Ask, charges resources.List) {
	if account.User == "" {
		// A pod that may use no queue is still somebody's.
		account.User = cmp.Or(pod.Wanted.User, queues.Nobody)
	}
	described = state.DescribeAsk(pod, account)
	if charge := s.charges[pod.UID]; charge != nil {
		described.Requests, charges = charge.Amounts.Map(), charge.Amounts
	}
	return described, charges
}

func (s *Signaler) announceCondition(a *ask) {
	condition, before := a.pod.Condition, a.announced()
	// The store drops what has no signal, so a restored one that still holds does not wait for an attempt.
	resumes := a.past != nil && a.shows(a.past)
	if condition.Reason == "" || a.pod.Gated() || a.attempt == nil && a.signal == nil && !resumes {
		return
	}
	now := state.Signal{
		Ask: before.Ask, Charges: before.Charges, ScaleUpTriggered: a.pod.Marked(), Reason: schemas.Reason(condition.Reason),
		Message: condition.Message, Marks: a.marks(), Since: condition.Since,
		Created: a.pod.Created, Pools: before.Pools,
	}
	if a.attempt == nil && resumes {
		now.Ask, now.Charges = s.describe(a.pod, cluster.Account{Queue: a.past.Ask.Queue, User: a.past.Ask.User})
	} else if a.signal == nil || a.attempt != nil && a.attempt.Account.Queue != "" {
		now.Ask, now.Charges = s.describe(a.pod, a.attempt.Account)
	}
	if a.attempt != nil && len(a.attempt.Pools) > 0 {
		now.Pools = a.attempt.Pools
	}
	switch {
	case a.signal == nil || !a.shows(a.signal):
		s.beginSpell(a, &now)
		s.announceWaiting(a, &now)
	case saysTheSame(&now, a.signal):
		return
	default:
		keepSpell(&now, a.signal)
	}
	marked := s.announceNewMark(a, before, now)
	if marked && !now.ScaleUpTriggered && a.share != nil {
		// Another pod carries its mark, and no node has come.
		s.announceRetraction(a, now)
	} else if marked && !now.ScaleUpTriggered {
		if (now.Reason == schemas.ReasonWaitingForVolume || now.Reason == schemas.ReasonWaitingForDevice || now.Reason == schemas.ReasonWaitingForNode) && a.attempt != nil {
			s.announceFulfilment(a, before, now, a.attempt.Node)
		} else {
			s.announceRetraction(a, now)
		}
	}
	a.signal, a.past = &now, nil
	s.effects.Records = append(s.effects.Records, state.Record{Kind: state.KindSignal, Key: a.uid, Value: a.signal})
}

// announceNewMark tells of a mark that was not announced yet. It reports whether consumers now
// believe that a mark stands.
func (s *Signaler) announceNewMark(a *ask, before, now state.Signal) bool {
	if now.Marks <= before.Marks {
		return before.ScaleUpTriggered
	}
	if before.ScaleUpTriggered {
		// The reset in between was never seen, so its reason is not known.
		before.Reason, before.Message = "", ""
		s.announceRetraction(a, before)
	}
	requested := schemas.ScaleUpRequested{Ask: now.Ask, Mark: now.Marks}
	if now.ScaleUpTriggered {
		requested.Message = now.Message
	}
	s.announce(a, now.Marks, requested)
	return true
}

func (s *Signaler) announceRetraction(a *ask, signal state.Signal) {
	retracted := schemas.ScaleUpRetracted{Ask: signal.Ask, Mark: signal.Marks, Reason: signal.Reason, Message: signal.Message}
	if signal.Reason == schemas.ReasonQuotaExceeded {
		retracted.TakenBy = a.takenBy
	}
	s.announce(a, signal.Marks, retracted)
}

func (s *Signaler) announceFulfilment(a *ask, before, now state.Signal, node string) {
	fulfilled := schemas.ScaleUpFulfilled{Ask: now.Ask, Mark: now.Marks, Node: node}
	if before.ScaleUpTriggered && !before.Since.IsZero() {
		fulfilled.WaitedSeconds = max(0, s.now.Sub(before.Since).Seconds())
	}
	s.announce(a, now.Marks, fulfilled)
}

// announceEnd closes the story of an ask that was bound or deleted.
func (s *Signaler) announceEnd(a *ask) {
	before := a.announced()
	last := state.Signal{Ask: before.Ask, Marks: before.Marks, Reason: schemas.ReasonDeleted, Message: "The pod was deleted."}
	node, ended := "", s.now
	if pod := a.pod; pod != nil {
		// A bind may be old news to a signaler that was away. Its time has whole seconds.
		if latest := pod.Scheduled.Add(time.Second); pod.Node != "" && !pod.Scheduled.IsZero() && latest.Before(ended) {
			ended = latest
		}
		node, last.Marks = pod.Node, a.marks()
		if pod.ChargedTo != nil && node != "" {
			last.Ask, _ = s.describe(pod, *pod.ChargedTo)
		} else if a.signal == nil {
			last.Ask, _ = s.describe(pod, pod.Wanted)
		}
		s.effects.Ended = append(s.effects.Ended, Ending{last.Ask, pod.Created, ended, node, last.Marks, before.Pools})
	} else if a.signal != nil && !before.Created.IsZero() {
		// The pod went while no signaler was at work.
		s.effects.Ended = append(s.effects.Ended, Ending{last.Ask, before.Created, ended, "", last.Marks, before.Pools})
	}
	s.tellWait(a, &last, node, ended)
	if node != "" {
		message := fmt.Sprintf("Successfully assigned %s/%s to %s", a.pod.Namespace, a.pod.Name, node)
		tenant := fairqueue.Tenant{Queue: last.Ask.Queue, User: last.Ask.User}
		s.effects.Notices = append(s.effects.Notices, Notice{state.Notice{Pod: last.Ask.Pod, Reason: "Scheduled", Message: message}, tenant})
	}
	marked := s.announceNewMark(a, before, last)
	if marked && node == "" {
		s.announceRetraction(a, last)
	} else if marked {
		s.announceFulfilment(a, before, last, node)
	}
	if a.signal != nil {
		s.effects.Waits = append(s.effects.Waits, Wait{before, ended})
		a.signal = nil
		s.effects.Records = append(s.effects.Records, state.Record{Kind: state.KindSignal, Key: a.uid})
	}
}

func (s *Signaler) announce(a *ask, mark int, data schemas.Data) {
	id := fmt.Sprintf("%s.%s.%d", a.uid, data.EventName(), mark)
	s.effects.Announcements = append(s.effects.Announcements, state.Announcement{ID: id, Time: s.now, Data: data})
}
