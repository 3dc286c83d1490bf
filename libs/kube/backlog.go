package kube

import (
	"sync"

	"github.com/tidemark-dev/tidemark/libs/fairqueue"
)

// eventBacklog is how many Events a backlog holds: about half a minute of the budget.
const eventBacklog = 512

// backlog holds the Events that wait to be written. Tenants take turns, and when it is full the
// one that has the most in it loses its newest.
type backlog struct {
	mutex  sync.Mutex
	turns  *fairqueue.Queue[timedEvent]
	shares map[string]*share
}

// share is what one queue has in a backlog. Each user's entries are in the order of their turns.
type share struct {
	count int
	users map[string][]*fairqueue.Entry[timedEvent]
}

func newBacklog() *backlog {
	return &backlog{turns: fairqueue.New(func(_, _ timedEvent) int { return 0 }), shares: map[string]*share{}}
}

// push reports whether an Event, this or another, was dropped.
func (b *backlog) push(event timedEvent) (dropped bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	tenant := event.Tenant
	if b.shares[tenant.Queue] == nil {
		b.shares[tenant.Queue] = &share{users: map[string][]*fairqueue.Entry[timedEvent]{}}
	}
	b.keep(tenant, append(b.entries(tenant), b.turns.Push(tenant, event)))
	if b.turns.Len() <= eventBacklog {
		return false
	}
	tenant.Queue = largest(b.shares, tenant.Queue, func(s *share) int { return s.count })
	tenant.User = largest(b.shares[tenant.Queue].users, tenant.User, func(entries []*fairqueue.Entry[timedEvent]) int { return len(entries) })
	entries := b.entries(tenant)
	entries[len(entries)-1].Remove()
	b.keep(tenant, entries[:len(entries)-1])
	return true
}

func (b *backlog) pop() (timedEvent, bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	event, found := b.turns.Pop()
	if found {
		b.keep(event.Tenant, b.entries(event.Tenant)[1:])
	}
	return event, found
}

func (b *backlog) entries(tenant fairqueue.Tenant) []*fairqueue.Entry[timedEvent] {
	return b.shares[tenant.Queue].users[tenant.User]
}

// keep replaces a tenant's entries.
func (b *backlog) keep(tenant fairqueue.Tenant, entries []*fairqueue.Entry[timedEvent]) {
	s := b.shares[tenant.Queue]
	s.count += len(entries) - len(s.users[tenant.User])
	s.users[tenant.User] = entries
	if len(entries) == 0 {
		delete(s.users, tenant.User)
	}
	if s.count == 0 {
		delete(b.shares, tenant.Queue)
	}
}

// largest returns the key of the largest value, and prefers the given key in a tie.
func largest[V any](values map[string]V, key string, size func(V) int) string {
	most := size(values[key])
	for other, value := range values {
		if n := size(value); n > most {
			key, most = other, n
		}
	}
	return key
}
