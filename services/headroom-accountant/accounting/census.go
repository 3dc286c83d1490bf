package accounting

import (
	"cmp"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// census counts who holds and who waits, for people to read. No decision rests on it. Counting a
// pod costs a step for each queue above it.
type census struct {
	// rolls has one for each queue and each group's limit that has pods. A user's limit is that
	// user's share in the queue's roll.
	rolls map[schemas.Limit]*roll
	// charged heads each user's list of pods, the last to be charged first.
	charged map[string]*usage
	// touched holds the limits whose status may have changed since the last report.
	touched map[schemas.Limit]struct{}
}

func newCensus() census {
	return census{rolls: map[schemas.Limit]*roll{}, charged: map[string]*usage{}, touched: map[schemas.Limit]struct{}{}}
}

type roll struct {
	share
	users map[string]*share
	// active counts the users who have a running pod.
	active int
}

type share struct {
	used, granted resources.Tally
	counts
	// denials counts the asks that this user's or group's limit denies, and scope is that limit.
	denials int
	scope   *quota.Scope
}

type counts struct{ charged, running, waiting, grants int }

// add counts pods in or out, one at a time.
func (s *share) add(change counts, requests resources.List) {
	s.counts = counts{s.charged + change.charged, s.running + change.running, s.waiting + change.waiting, s.grants + change.grants}
	adjust(&s.used, change.charged, requests)
	adjust(&s.granted, change.grants, requests)
}

func adjust(tally *resources.Tally, sign int, requests resources.List) {
	if sign > 0 {
		tally.Add(requests)
	} else if sign < 0 {
		tally.Subtract(requests)
	}
}

func userOf(book *quota.Book) string { return cmp.Or(book.Account.User, queues.Nobody) }

func (c *census) count(book *quota.Book, change counts, requests resources.List) {
	user := userOf(book)
	for queue := book.Queue; queue != nil; queue = queue.Parent {
		c.countIn(schemas.Limit{Queue: queue.Settings.Path}, user, change, requests)
	}
	for _, meter := range book.Meters {
		if scope := meter.Scope; scope.Limit.Group != "" && meter == scope.Meters[0] {
			c.countIn(scope.Limit, user, change, requests)
		}
	}
}

func (c *census) countIn(limit schemas.Limit, user string, change counts, requests resources.List) {
	r := c.rolls[limit]
	if r == nil {
		r = &roll{users: map[string]*share{}}
		c.rolls[limit] = r
	}
	s := r.users[user]
	if s == nil {
		s = &share{}
		r.users[user] = s
	}
	r.active += min(1, s.running+change.running) - min(1, s.running)
	r.add(change, requests)
	s.add(change, requests)
	if limit.Group == "" || r.denials > 0 {
		c.touched[limit] = struct{}{}
	}
	if s.denials > 0 {
		c.touched[s.scope.Limit] = struct{}{}
	}
	if s.counts == (counts{}) {
		delete(r.users, user)
	}
	if r.counts == (counts{}) {
		delete(c.rolls, limit)
	}
}

// shareOf returns the share that a limit bounds, or nil if no pod is under it.
func (c *census) shareOf(limit schemas.Limit) *share {
	switch r := c.rolls[schemas.Limit{Queue: limit.Queue, Group: limit.Group}]; {
	case r == nil:
		return nil
	case limit.User != "":
		return r.users[limit.User]
	default:
		return &r.share
	}
}

// charge counts in the pod's usage.
func (c *census) charge(t *tracked) {
	u := t.usage
	if u.load.Placeholder {
		return
	}
	user := userOf(u.book)
	if u.owner, u.next = t, c.charged[user]; u.next != nil {
		u.next.previous = u
	}
	c.charged[user] = u
	change := counts{charged: 1}
	if t.running = t.tenant.bound; t.running {
		change.running = 1
	}
	c.count(u.book, change, u.load.Requests)
}

// noteBind counts a charged pod as running once it has its node.
func (c *census) noteBind(t *tracked) {
	if !t.running && t.tenant.bound && !t.usage.load.Placeholder {
		t.running = true
		c.count(t.usage.book, counts{running: 1}, nil)
	}
}

// refund undoes charge.
func (c *census) refund(t *tracked) {
	u := t.usage
	if u.load.Placeholder {
		return
	}
	switch {
	case u.previous != nil:
		u.previous.next = u.next
	case u.next != nil:
		c.charged[userOf(u.book)] = u.next
	default:
		delete(c.charged, userOf(u.book))
	}
	if u.next != nil {
		u.next.previous = u.previous
	}
	change := counts{charged: -1}
	if t.running {
		change.running, t.running = -1, false
	}
	c.count(u.book, change, u.load.Requests)
}

// wait is a pod without a node, as it was counted.
type wait struct {
	book     *quota.Book
	requests resources.List
	granted  bool
	// deniedBy is set only for the limit of a user or a group.
	deniedBy *quota.Scope
}

// updateWait brings the census in line with the pod's attempt, and with the decision on its ask.
func (a *Accountant) updateWait(t *tracked) {
	old := t.wait
	waiting := t.pod != nil && t.pod.IsAsk() && !t.pod.Placeholder &&
		t.attempt != nil && t.attempt.Outcome != state.Placing && t.attempt.Account.Queue != ""
	if t.wait = nil; waiting {
		w := wait{requests: t.pod.Requests}
		if k := t.ask; k != nil {
			w.granted = k.decision == state.Granted
			if k.decision == state.Denied {
				if scope := k.stakes[0].line.meter.Scope; scope.Limit != (schemas.Limit{Queue: scope.Limit.Queue}) {
					w.deniedBy = scope
				}
			}
		}
		if old != nil && old.granted == w.granted && old.deniedBy == w.deniedBy &&
			old.book.Account.Equal(t.attempt.Account) && slices.Equal(old.requests, w.requests) {
			t.wait = old
			return
		}
		w.book = a.policy.Ledger.Open(t.attempt.Account)
		t.wait = new(w)
		a.census.count(w.book, w.counts(1), w.requests)
		a.census.deny(w.deniedBy, 1)
	}
	if old != nil {
		a.census.deny(old.deniedBy, -1)
		a.census.count(old.book, old.counts(-1), old.requests)
		a.policy.Ledger.Close(old.book)
	}
}

func (w *wait) counts(sign int) counts {
	if w.granted {
		return counts{waiting: sign, grants: sign}
	}
	return counts{waiting: sign}
}

// deny must be called while the ask is counted, so that its share exists.
func (c *census) deny(scope *quota.Scope, sign int) {
	if scope == nil {
		return
	}
	if s := c.shareOf(scope.Limit); s != nil {
		s.denials, s.scope = s.denials+sign, scope
		c.touched[scope.Limit] = struct{}{}
	}
}
