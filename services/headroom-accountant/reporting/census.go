package reporting

import (
	"cmp"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/accounting"
)

// census counts who uses quota and who waits. Counting a pod costs a step for each queue above it.
type census struct {
	// byLimit has one for each queue and each group's limit that has pods. A user's limit is that
	// user's share in the queue's.
	byLimit map[schemas.Limit]*limitUsage
	// charged heads each user's list of pods, the last to be charged first.
	charged map[string]*charge
	// touched is the limits whose status may have changed since the last report.
	touched map[schemas.Limit]struct{}
}

func newCensus() census {
	return census{byLimit: map[schemas.Limit]*limitUsage{}, charged: map[string]*charge{}, touched: map[schemas.Limit]struct{}{}}
}

// limitUsage is the pods under one limit, together and by user.
type limitUsage struct {
	share
	users map[string]*share
	// active counts the users who have a running pod.
	active int
	// applications is the meter of the queue's own maxapplications, if it has one.
	applications *quota.Meter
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
		if meter.Resource == quota.Applications && !meter.Scope.Personal() && c.byLimit[meter.Scope.Limit] != nil {
			c.byLimit[meter.Scope.Limit].applications = meter
		}
	}
}

func (c *census) countIn(limit schemas.Limit, user string, change counts, requests resources.List) {
	r := c.byLimit[limit]
	if r == nil {
		r = &limitUsage{users: map[string]*share{}}
		c.byLimit[limit] = r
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
		delete(c.byLimit, limit)
	}
}

// shareOf returns the share that a limit bounds, or nil if no pod is under it.
func (c *census) shareOf(limit schemas.Limit) *share {
	switch r := c.byLimit[schemas.Limit{Queue: limit.Queue, Group: limit.Group}]; {
	case r == nil:
		return nil
	case limit.User != "":
		return r.users[limit.User]
	default:
		return &r.share
	}
}

func (c *census) activeUsers() int {
	if root := c.byLimit[schemas.Limit{Queue: queuepath.Root}]; root != nil {
		return root.active
	}
	return 0
}

// charge is a pod's place in its user's list.
type charge struct {
	usage          *accounting.Usage
	previous, next *charge
}

func countsOf(u *accounting.Usage, sign int) counts {
	if u.Bound {
		return counts{charged: sign, running: sign}
	}
	return counts{charged: sign}
}

// Charged implements accounting.Observer.
func (c *census) Charged(u *accounting.Usage) {
	if u.Load.Placeholder {
		return
	}
	user := userOf(u.Book)
	first := &charge{usage: u, next: c.charged[user]}
	if first.next != nil {
		first.next.previous = first
	}
	c.charged[user], u.Note = first, first
	c.count(u.Book, countsOf(u, 1), u.Load.Requests)
}

// Bound implements accounting.Observer.
func (c *census) Bound(u *accounting.Usage) {
	if !u.Load.Placeholder {
		c.count(u.Book, counts{running: 1}, nil)
	}
}

// Refunded implements accounting.Observer.
func (c *census) Refunded(u *accounting.Usage) {
	if u.Load.Placeholder {
		return
	}
	own := u.Note.(*charge)
	switch {
	case own.previous != nil:
		own.previous.next = own.next
	case own.next != nil:
		c.charged[userOf(u.Book)] = own.next
	default:
		delete(c.charged, userOf(u.Book))
	}
	if own.next != nil {
		own.next.previous = own.previous
	}
	c.count(u.Book, countsOf(u, -1), u.Load.Requests)
}

// WaitChanged implements accounting.Observer.
func (c *census) WaitChanged(before, after *accounting.Wait) {
	if after != nil {
		c.countWait(after, 1)
		c.deny(after.DeniedBy, 1)
	}
	if before != nil {
		c.deny(before.DeniedBy, -1)
		c.countWait(before, -1)
	}
}

func (c *census) countWait(w *accounting.Wait, sign int) {
	change := counts{waiting: sign}
	if w.Granted {
		change.grants = sign
	}
	c.count(w.Book, change, w.Requests)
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
