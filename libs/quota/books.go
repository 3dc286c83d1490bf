// Package quota counts usage against the limits of queues, users and groups. The core and the
// accountant each keep books, so that what one enforces is what the other promises.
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

// Books holds the usage under one version of the limits. Everything in it lives only while a
// book refers to it, so users and dynamic queues that come and go leave nothing behind.
type Books struct {
	tree         *queues.Tree
	open         map[bookKey]*Book
	scopes       map[schemas.Limit]*Scope
	queues       map[string]*Queue
	applications map[string]*application
	// capacity is the cluster's size, and recent is nil unless past use counts. revision counts the changes to either.
	capacity resources.List
	recent   *recentUse
	revision uint64
}

type bookKey struct{ queue, user, groups, application string }

func newBooks(tree *queues.Tree) *Books {
	return &Books{
		tree: tree, open: map[bookKey]*Book{}, scopes: map[schemas.Limit]*Scope{}, queues: map[string]*Queue{},
		applications: map[string]*application{}, revision: 1,
	}
}

// SetCapacity gives the cluster's size, which shares are measured against. It reports whether that changed.
func (b *Books) SetCapacity(capacity resources.List) bool {
	if slices.Equal(capacity, b.capacity) {
		return false
	}
	b.capacity = slices.Clone(capacity)
	b.revision++
	return true
}

// Open returns the account's book, the same one for as long as it is open. Each call needs a Close.
func (b *Books) Open(account cluster.Account) *Book {
	key := bookKey{account.Queue, account.User, strings.Join(account.Groups, "\x00"), account.Application}
	book := b.open[key]
	if book == nil {
		book = &Book{Account: account, key: key}
		book.Leaf = b.acquireQueue(levelsUnder(b.tree.Queue(account.Queue), account))
		for book.Queue = book.Leaf; book.Queue.isLevel(); {
			book.Queue = book.Queue.Parent
		}
		book.application = b.acquireApplication(account.Application)
		for _, limit := range b.tree.Limits(account) {
			scope := b.acquireScope(limit, book.Queue)
			book.scopes = append(book.scopes, scope)
			book.Meters = append(book.Meters, scope.Meters...)
		}
		b.open[key] = book
	}
	book.opened++
	return book
}

// levelsUnder puts the user, and under that the application, below a queue that shares fairly.
// The pods of one user that name no application count as one.
func levelsUnder(queue *queues.Queue, account cluster.Account) *queues.Queue {
	if queue.FairApplications {
		for _, name := range []string{cmp.Or(account.User, queues.Nobody), account.Application} {
			queue = &queues.Queue{Path: levelPath(queue.Path, name), Parent: queue, Properties: config.Properties{IgnoresPriority: queue.IgnoresPriority}}
		}
	}
	return queue
}

// levelPath names a user or an application under its parent. No queue's name has a NUL in it.
func levelPath(parent, name string) string { return parent + "\x00" + name }

// Close undoes one Open.
func (b *Books) Close(book *Book) {
	book.opened--
	if book.opened > 0 {
		return
	}
	delete(b.open, book.key)
	for _, scope := range book.scopes {
		scope.books--
		if scope.books == 0 {
			delete(b.scopes, scope.Limit)
		}
	}
	if a := book.application; a != nil {
		a.books--
		if a.books == 0 {
			delete(b.applications, book.Account.Application)
		}
	}
	for queue := book.Leaf; queue != nil; queue = queue.Parent {
		queue.refs--
		if queue.refs > 0 {
			break
		}
		delete(b.queues, queue.Settings.Path)
		if queue.Parent != nil {
			delete(queue.Parent.children, queue)
		}
	}
}

func (b *Books) acquireApplication(name string) *application {
	if name == "" {
		return nil
	}
	if b.applications[name] == nil {
		b.applications[name] = &application{}
	}
	b.applications[name].books++
	return b.applications[name]
}

// acquireScope is given a queue at or under the limit's.
func (b *Books) acquireScope(limit queues.Limit, queue *Queue) *Scope {
	scope := b.scopes[limit.Scope]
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
		b.scopes[limit.Scope] = scope
	}
	scope.books++
	return scope
}

func (b *Books) acquireQueue(settings *queues.Queue) *Queue {
	queue := b.queues[settings.Path]
	if queue == nil {
		queue = &Queue{Settings: settings, books: b}
		if settings.Parent != nil {
			queue.attachTo(b.acquireQueue(settings.Parent))
		}
		if !queue.isLevel() {
			queue.max = b.tree.Max(settings.Path)
		}
		b.queues[settings.Path] = queue
	}
	queue.refs++
	return queue
}

func (b *Books) usesQueueNamed(name string) bool {
	for path := range b.queues {
		if strings.HasSuffix(path, "."+name) {
			return true
		}
	}
	return false
}
