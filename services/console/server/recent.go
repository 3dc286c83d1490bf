package server

import (
	"cmp"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tidemark-dev/tidemark/services/console/api"
)

const maxRecent, defaultRecent = 1000, 100

// recent keeps the last events of one kind. They may repeat, and come out of order.
type recent[T any] struct {
	mutex sync.RWMutex
	// entries is ordered oldest first.
	entries []entry[T]
}

type entry[T any] struct {
	id   string
	time time.Time
	item T
}

func (r *recent[T]) add(id string, at time.Time, item T) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if slices.ContainsFunc(r.entries, func(e entry[T]) bool { return e.id == id }) {
		return
	}
	place, _ := slices.BinarySearchFunc(r.entries, at, func(e entry[T], t time.Time) int { return e.time.Compare(t) })
	r.entries = slices.Insert(r.entries, place, entry[T]{id, at, item})
	r.entries = r.entries[max(0, len(r.entries)-maxRecent):]
}

// list answers newest first.
func (r *recent[T]) list(request *http.Request, view api.View) (any, error) {
	query, queryErr := parameters(request, "limit", "offset")
	wanted, pageErr := pageOf(query, defaultRecent)
	if err := cmp.Or(queryErr, pageErr); err != nil {
		return nil, err
	}
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	items := make([]T, 0, len(r.entries))
	for _, e := range slices.Backward(r.entries) {
		items = append(items, e.item)
	}
	return paged(view, items, wanted), nil
}
