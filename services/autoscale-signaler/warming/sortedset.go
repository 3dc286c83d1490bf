package warming

import (
	"cmp"

	"github.com/tidemark-dev/tidemark/libs/fitindex"
)

// sortedSet is a set that knows its least key. The zero value is empty.
type sortedSet[K cmp.Ordered] struct {
	order   *fitindex.Index[K]
	entries map[K]*fitindex.Entry[K]
}

func (s *sortedSet[K]) add(key K) {
	if s.entries == nil {
		s.order, s.entries = fitindex.New(cmp.Compare[K]), map[K]*fitindex.Entry[K]{}
	}
	if s.entries[key] == nil {
		s.entries[key] = s.order.Insert(key, fitindex.Size{})
	}
}

func (s *sortedSet[K]) remove(key K) {
	s.entries[key].Remove()
	delete(s.entries, key)
}

func (s *sortedSet[K]) least() (key K, found bool) {
	if len(s.entries) == 0 {
		return key, false
	}
	return s.order.First(), true
}
