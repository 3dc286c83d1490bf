// Package quota counts usage against the limits of queues, users and groups. The core and the
// accountant each keep a ledger, so that what one enforces is what the other promises.
package quota

import (
	"cmp"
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
	tree         *queues.Tree
	books        map[bookKey]*Book
	scopes       map[schemas.Limit]*Scope
	queues       map[string]*Queue
	applications map[string]*application
	// capacity is the cluster's size, and resizes counts its changes.
	capacity resources.List
	resizes  uint64
}

type bookKey struct{ queue, user, groups, application string }

func newLedger(tree *queues.Tree) *Ledger {
	return &Ledger{
		tree: tree, books: map[bookKey]*Book{}, scopes: map[schemas.Limit]*Scope{}, queues: map[string]*Queue{},
		applications: map[string]*application{}, resizes: 1,
	}
}

// SetCapacity gives the cluster's size, which shares are measured against. It reports whether that changed.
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
		book.Leaf = l.acquireQueue(levelsUnder(l.tree.Queue(account.Queue), account))
		for book.Queue = book.Leaf; book.Queue.isLevel(); {
			book.Queue = book.Queue.Parent
		}
		book.application = l.acquireApplication(account.Application)
		for _, limit := range l.tree.Limits(account) {
			scope := l.acquireScope(limit, book.Queue)
			book.scopes = append(book.scopes, scope)
			book.Meters = append(book.Meters, scope.Meters...)
		}
		l.books[key] = book
	}
	book.opened++
	return book
}

// levelsUnder puts the user, and under that the application, below a queue that shares fairly.
// The pods of one user that name no application count as one. No queue's name has a NUL in it.
func levelsUnder(queue *queues.Queue, account cluster.Account) *queues.Queue {
	if queue.FairApplications {
		for _, name := range []string{cmp.Or(account.User, queues.Nobody), account.Application} {
			queue = &queues.Queue{Path: queue.Path + "\x00" + name, Parent: queue, Properties: config.Properties{IgnoresPriority: queue.IgnoresPriority}}
		}
	}
	return queue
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
	if a := book.application; a != nil {
		a.books--
		if a.books == 0 {
			delete(l.applications, book.Account.Application)
		}
	}
	for queue := book.Leaf; queue != nil; queue = queue.Parent {
		queue.refs--
		if queue.refs > 0 {
			break
		}
		delete(l.queues, queue.Settings.Path)
		if queue.Parent != nil {
			delete(queue.Parent.children, queue)
		}
	}
}

func (l *Ledger) acquireApplication(name string) *application {
	if name == "" {
		return nil
	}
	if l.applications[name] == nil {
		l.applications[name] = &application{}
	}
	l.applications[name].books++
	return l.applications[name]
}

// acquireScope is given a queue at or under the limit's.
func (l *Ledger) acquireScope(limit queues.Limit, queue *Queue) *Scope {
	scope := l.scopes[limit.Scope]
	if scope == nil {
		for queue.Settings.Path != limit.Scope.Queue {
			queue = queue.Parent
		}
		scope = &Scope{Limit: limit.Scope, Queue: queue}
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

func (l *Ledger) acquireQueue(settings *queues.Queue) *Queue {
	queue := l.queues[settings.Path]
	if queue == nil {
		queue = &Queue{Settings: settings, ledger: l}
		if settings.Parent != nil {
			queue.attachTo(l.acquireQueue(settings.Parent))
		}
		if !queue.isLevel() {
			queue.max = l.tree.Max(settings.Path)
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
