// Package quota counts usage against the limits of queues, users and groups. The core and the
// accountant each keep a ledger, so that what one enforces is what the other promises.
package quota

import (
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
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
}

// Book is an account resolved to the meters and the queue that it draws on.
type Book struct {
	Account cluster.Account
	Queue   *Queue
	// Meters is ordered most specific first.
	Meters []*Meter
	key    bookKey
	scopes []*Scope
	opened int
}

type bookKey struct{ queue, user, groups, application string }

// Queue is a queue with the usage of everything under it.
type Queue struct {
	Settings *queues.Queue
	Parent   *Queue
	Used     resources.Tally
	holders  int
}

func newLedger(tree *queues.Tree) *Ledger {
	return &Ledger{tree: tree, books: map[bookKey]*Book{}, scopes: map[schemas.Limit]*Scope{}, queues: map[string]*Queue{}}
}

// Open returns the account's book, the same one for as long as it is open. Each call needs a Close.
func (l *Ledger) Open(account cluster.Account) *Book {
	key := bookKey{account.Queue, account.User, strings.Join(account.Groups, "\x00"), account.Application}
	book := l.books[key]
	if book == nil {
		book = &Book{Account: account, Queue: l.holdQueue(l.tree.Queue(account.Queue)), key: key}
		for _, limit := range l.tree.Limits(account) {
			scope := l.holdScope(limit)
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
	if book.opened--; book.opened > 0 {
		return
	}
	delete(l.books, book.key)
	for _, scope := range book.scopes {
		if scope.books--; scope.books == 0 {
			delete(l.scopes, scope.Limit)
		}
	}
	for queue := book.Queue; queue != nil; queue = queue.Parent {
		if queue.holders--; queue.holders > 0 {
			break
		}
		delete(l.queues, queue.Settings.Path)
	}
}

func (l *Ledger) holdScope(limit queues.Limit) *Scope {
	scope := l.scopes[limit.Scope]
	if scope == nil {
		scope = &Scope{Limit: limit.Scope}
		for _, most := range limit.Max {
			scope.Meters = append(scope.Meters, &Meter{Scope: scope, Resource: most.Name, Max: most.Value})
		}
		if limit.MaxApplications > 0 {
			scope.Meters = append(scope.Meters, &Meter{Scope: scope, Resource: Applications, Max: limit.MaxApplications, running: map[string]int{}})
		}
		l.scopes[limit.Scope] = scope
	}
	scope.books++
	return scope
}

func (l *Ledger) holdQueue(settings *queues.Queue) *Queue {
	queue := l.queues[settings.Path]
	if queue == nil {
		queue = &Queue{Settings: settings}
		if settings.Parent != nil {
			queue.Parent = l.holdQueue(settings.Parent)
		}
		l.queues[settings.Path] = queue
	}
	queue.holders++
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
func (b *Book) Charge(pod *cluster.Pod) {
	for _, meter := range b.Meters {
		meter.add(pod, b.Account.Application)
	}
	for queue := b.Queue; queue != nil; queue = queue.Parent {
		queue.Used.Add(pod.Requests)
	}
}

// Refund undoes Charge, and must be given the same value.
func (b *Book) Refund(pod *cluster.Pod) {
	for _, meter := range b.Meters {
		meter.remove(pod, b.Account.Application)
	}
	for queue := b.Queue; queue != nil; queue = queue.Parent {
		queue.Used.Subtract(pod.Requests)
	}
}

// Short returns the most specific meter that has no room for the pod, or nil.
func (b *Book) Short(pod *cluster.Pod) *Meter {
	for _, meter := range b.Meters {
		if demand := meter.Demand(pod, b.Account.Application); demand > 0 && demand > meter.Room() {
			return meter
		}
	}
	return nil
}

// Lift turns the priority of something in the queue into the priority that its siblings see.
func (q *Queue) Lift(priority int64) int64 {
	if q.Settings.PriorityFence {
		priority = 0
	}
	return priority + int64(q.Settings.PriorityOffset)
}
