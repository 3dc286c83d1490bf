// Package quota counts usage against the limits of queues, users and groups. The core and the
// accountant each keep a ledger, so that what one enforces is what the other promises.
package quota

import (
	"iter"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Ledger holds the usage under one version of the limits. Everything in it lives only while a
// book refers to it, so users and dynamic queues that come and go leave nothing behind.
type Ledger struct {
	tree   *queues.Tree
	books  map[bookKey]*Book
	scopes map[schemas.Limit]*Scope
	queues map[string]*Queue
	// capacity is the cluster's size, and resizes counts its changes.
	capacity resources.List
	resizes  uint64
}

// Book is an account resolved to the meters and the queue that it draws on.
type Book struct {
	Account cluster.Account
	Queue   *Queue
	// Leaf is the lowest level of the scheduling order: Queue, or under it their application, if the
	// queue shares fairly among applications.
	Leaf *Queue
	// Meters is ordered most specific first.
	Meters []*Meter
	key    bookKey
	scopes []*Scope
	opened int
}

type bookKey struct{ queue, user, groups, application string }

func newLedger(tree *queues.Tree) *Ledger {
	return &Ledger{tree: tree, books: map[bookKey]*Book{}, scopes: map[schemas.Limit]*Scope{}, queues: map[string]*Queue{}, resizes: 1}
}

// SetCapacity gives the cluster's size, which the shares of queues without a guarantee are measured against.
// It reports whether that changed.
func (l *Ledger) SetCapacity(capacity resources.List) bool {
	if slices.Equal(capacity, l.capacity) {
		return false
	}
	l.capacity = slices.Clone(capacity)
	l.resizes++
	return true
}

// Open returns the account's book, the same one for as long as it is open. Each call needs a Close.
func (l *Ledger) Open(account cluster.Account) *Book {
	key := bookKey{account.Queue, account.User, strings.Join(account.Groups, "\x00"), account.Application}
	book := l.books[key]
	if book == nil {
		book = &Book{Account: account, key: key}
		if leaf := l.tree.Queue(account.Queue); leaf.FairApplications && account.Application != "" {
			// No queue's name has a space in it.
			book.Leaf = l.acquireQueue(&queues.Queue{Path: leaf.Path + " " + account.Application, Parent: leaf, Properties: config.Properties{IgnoresPriority: leaf.IgnoresPriority}})
			book.Queue = book.Leaf.Parent
		} else {
			book.Leaf = l.acquireQueue(leaf)
			book.Queue = book.Leaf
		}
		for _, limit := range l.tree.Limits(account) {
			scope := l.acquireScope(limit)
			book.scopes = append(book.scopes, scope)
			book.Meters = append(book.Meters, scope.Meters...)
		}
		l.books[key] = book
	}
	book.opened++
	return book
}

// Close undoes one Open.
func (l *Ledger) Close(book *Book) {
	book.opened--
	if book.opened > 0 {
		return
	}
	delete(l.books, book.key)
	for _, scope := range book.scopes {
		scope.books--
		if scope.books == 0 {
			delete(l.scopes, scope.Limit)
		}
	}
	for queue := book.Leaf; queue != nil; queue = queue.Parent {
		queue.refs--
		if queue.refs > 0 {
			break
		}
		delete(l.queues, queue.Settings.Path)
	}
}

func (l *Ledger) acquireScope(limit queues.Limit) *Scope {
	scope := l.scopes[limit.Scope]
	if scope == nil {
		scope = &Scope{Limit: limit.Scope}
		for _, most := range limit.Max {
			meter := &Meter{Scope: scope, Resource: most.Name, Max: most.Value}
			if limit.Scope.User == "" && limit.Scope.Group == "" {
				meter.byPriority = byPriority{}
			}
			scope.Meters = append(scope.Meters, meter)
		}
		if limit.MaxApplications > 0 {
			scope.Meters = append(scope.Meters, &Meter{Scope: scope, Resource: Applications, Max: limit.MaxApplications, running: map[string]int{}})
		}
		l.scopes[limit.Scope] = scope
	}
	scope.books++
	return scope
}

func (l *Ledger) acquireQueue(settings *queues.Queue) *Queue {
	queue := l.queues[settings.Path]
	if queue == nil {
		queue = &Queue{Settings: settings, ledger: l}
		if settings.Parent != nil {
			queue.Parent = l.acquireQueue(settings.Parent)
		}
		l.queues[settings.Path] = queue
	}
	queue.refs++
	return queue
}

func (l *Ledger) usesQueueNamed(name string) bool {
	for path := range l.queues {
		if strings.HasSuffix(path, "."+name) {
			return true
		}
	}
	return false
}

// Charge counts a pod as running.
func (b *Book) Charge(load Load) {
	for _, meter := range b.Meters {
		meter.add(load, b.Account.Application)
	}
	b.Leaf.count(load, (*resources.Tally).Add)
}

// Refund undoes Charge, and must be given the same load.
func (b *Book) Refund(load Load) {
	for _, meter := range b.Meters {
		meter.remove(load, b.Account.Application)
	}
	b.Leaf.count(load, (*resources.Tally).Subtract)
}

// Hold keeps an ask's quota from asks of no higher priority.
func (b *Book) Hold(load Load) {
	for _, meter := range b.Meters {
		meter.hold(load, 1)
	}
}

// Unhold undoes Hold, and must be given the same load.
func (b *Book) Unhold(load Load) {
	for _, meter := range b.Meters {
		meter.hold(load, -1)
	}
}

// Crowded reports whether a placeholder that was charged stands in quota that real pods now use.
func (b *Book) Crowded(load Load) bool {
	return slices.ContainsFunc(b.Meters, func(m *Meter) bool { return m.Placeholders > max(0, m.Room()) && m.Demand(load, "") > 0 })
}

// Short yields the meters that have no room for a pod, most specific first, with how much each lacks.
func (b *Book) Short(load Load) iter.Seq2[*Meter, int64] {
	return func(yield func(*Meter, int64) bool) {
		for _, meter := range b.Meters {
			demand := meter.Demand(load, b.Account.Application)
			if lack := demand - meter.RoomFor(load); demand > 0 && lack > 0 && !yield(meter, lack) {
				return
			}
		}
	}
}

// Fits reports whether every meter has room for a pod.
func (b *Book) Fits(load Load) bool {
	for range b.Short(load) {
		return false
	}
	return true
}
