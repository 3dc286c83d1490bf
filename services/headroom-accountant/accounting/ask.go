package accounting

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// class puts whole kinds of ask behind others, whatever their priority.
type class int

const (
	ordinary class = iota
	// overdue asks had a grant that no node answered.
	overdue
	// doubtful asks fit no pool that is known.
	doubtful
)

// rank is the part of the order in which a newcomer may take an incumbent's grant.
type rank struct {
	placeholder bool
	class       class
	// inRoot is the priority after the queues' offsets and fences; own breaks ties behind a fence.
	inRoot int64
	own    int32
	// signalOff asks may not be marked, so they are judged but not subtracted. They go ahead of their
	// peers, whose grants would otherwise keep changing a reason that no autoscaler acts on.
	signalOff bool
}

func compareRanks(a, b rank) int {
	return cmp.Or(
		order.FalseFirst(a.placeholder, b.placeholder), cmp.Compare(a.class, b.class),
		cmp.Compare(b.inRoot, a.inRoot), cmp.Compare(b.own, a.own), order.FalseFirst(b.signalOff, a.signalOff))
}

func byAge(a, b *ask) int { return cluster.CompareAge(a.pod, b.pod) }

func byRankAndAge(a, b *ask) int {
	if sign := compareRanks(a.rank, b.rank); sign != 0 {
		return sign
	}
	return byAge(a, b)
}

// ask is a pod that the core could not place.
type ask struct {
	owner *tracked
	pod   *cluster.Pod
	book  *quota.Book
	rank  rank
	// incumbent means that it had a grant before this step.
	incumbent bool

	// decision is empty while the ask is a candidate.
	decision  state.Decision
	candidate *fitindex.Entry[*ask]
	// entries has one for each meter if the ask fits, or for the one that denied it.
	entries []lineEntry
	wokenBy *line
	takenBy schemas.Pod
}

// lineEntry is an ask's place in one line.
type lineEntry struct {
	line   *line
	tier   *tier
	amount int64
	entry  *fitindex.Entry[*ask]
}

func (a *Accountant) updateAsk(t *tracked) {
	waiting := t.usage == nil && t.pod != nil && t.pod.IsAsk() && t.attempt != nil && t.attempt.Outcome == state.Waiting
	if waiting || t.grant != nil {
		a.markChanged(t)
	}
	if !waiting {
		a.timeouts.Clear(t)
	}
	if old := t.ask; old != nil {
		if waiting && old.book.Account.Equal(t.attempt.Account) && old.rank == a.rankOf(t, old.book) && old.pod.Created.Equal(t.pod.Created) && slices.Equal(old.pod.Requests, t.pod.Requests) {
			old.pod = t.pod
			return
		}
		a.dropAsk(old)
	}
	if !waiting {
		return
	}
	k := &ask{owner: t, pod: t.pod, book: a.policy.Ledger.Open(t.attempt.Account)}
	k.rank = a.rankOf(t, k.book)
	// Where the record was lost with the stream, the mark on the pod shows who had a grant.
	k.incumbent = t.pod.ShowsGrant()
	if t.grant != nil {
		k.incumbent = t.grant.Decision == state.Granted
	}
	// An ask that may not be marked has no grant to defend.
	k.incumbent = k.incumbent && !k.rank.signalOff
	if application := k.book.Account.Application; application != "" {
		a.applications.Add(application, k)
	}
	t.ask = k
	a.enqueue(k)
}

// rankOf is the order of the rule, and decides its part 5: whether signalling is on for the ask.
func (a *Accountant) rankOf(t *tracked, book *quota.Book) rank {
	r := rank{
		placeholder: t.pod.Placeholder, class: ordinary, inRoot: book.Queue.PriorityInRoot(int64(t.pod.Priority)), own: t.pod.Priority,
		signalOff: t.attempt.Prospect == state.AtMaximum || !a.policy.Config.Settings.Signal.OnFor(book.Account.Queue),
	}
	switch {
	case t.attempt.Prospect == state.Doubtful:
		r.class = doubtful
	case t.overdue && t.attempt.Prospect != state.NodeJoined:
		r.class = overdue
	}
	return r
}

// watchGrant sets the alarm at which a grant that no node has answered goes behind the others.
func (a *Accountant) watchGrant(t *tracked) {
	if t.grant.Decision == state.Granted && !t.overdue && t.attempt.Prospect != state.NodeJoined {
		a.timeouts.Set(t, t.grant.Since.Add(a.policy.Config.Settings.Signal.GrantTimeout))
	} else {
		a.timeouts.Clear(t)
	}
}

func (a *Accountant) dropAsk(k *ask) {
	a.applications.Remove(k.book.Account.Application, k)
	a.withdraw(k)
	a.dequeue(k)
	a.policy.Ledger.Close(k.book)
	k.owner.ask = nil
}

// staysSignalOff reports whether the ask was already found to fit, and may still not be marked.
func (k *ask) staysSignalOff() bool {
	return k.rank.signalOff && k.owner.grant != nil && k.owner.grant.Decision == state.SignalOff
}

// wasDeniedBy reports whether the ask was last told that this limit is short.
// Where several limits are short, staying with that one saves rewriting the pod.
// The pod itself says which it was, in case the grant was lost with the stream.
func (k *ask) wasDeniedBy(limit schemas.Limit) bool {
	if grant := k.owner.grant; grant != nil {
		return grant.Limit == limit
	}
	return k.pod.Condition.DeniedBy != "" && k.pod.Condition.DeniedBy == state.LimitKey(limit)
}

func (a *Accountant) markChanged(t *tracked) {
	if !t.changed {
		t.changed = true
		a.changed = append(a.changed, t)
	}
}

func (a *Accountant) publishGrants(now time.Time) (records []state.Record) {
	for _, t := range a.changed {
		t.changed = false
		switch k := t.ask; {
		case k == nil && t.grant != nil && a.staged[t.uid] == nil:
			t.grant = nil
			records = append(records, state.Record{Kind: state.KindGrant, Key: t.uid})
		case k != nil && k.decision != "":
			if grant := a.grantFor(k, now); grant != t.grant {
				t.grant = grant
				records = append(records, state.Record{Kind: state.KindGrant, Key: t.uid, Value: grant})
			}
			k.incumbent, k.takenBy = k.decision == state.Granted, schemas.Pod{}
			a.watchGrant(t)
			a.updateWait(t)
		}
		a.forgetIfUnused(t)
	}
	a.changed = nil
	return records
}

// grantFor returns the standing record if it still holds. Which resource is short is not
// reason enough for a new one: in a full queue that changes with every pod that ends.
func (a *Accountant) grantFor(k *ask, now time.Time) *state.Grant {
	grant := state.Grant{Decision: k.decision, Attempt: k.owner.attempt.ID, Config: a.policy.Version, Overdue: k.owner.overdue, Since: now}
	if since := k.pod.Condition.Since; k.owner.grant == nil && k.decision == state.Granted && k.pod.Marked() && !since.IsZero() {
		grant.Since = since
	}
	if k.decision == state.Denied {
		meter := k.entries[0].line.meter
		grant.Limit, grant.Resource, grant.TakenBy = meter.Scope.Limit, meter.Resource, k.takenBy
	}
	if old := k.owner.grant; old != nil && old.Decision == grant.Decision {
		if old.Attempt == grant.Attempt && old.Config == grant.Config && old.Limit == grant.Limit && old.Overdue == grant.Overdue {
			return old
		}
		grant.Since = old.Since
	}
	return &grant
}
