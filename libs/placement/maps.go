package placement

import "slices"

// setsBy files values under keys, and forgets a key with its last value.
type setsBy[K, V comparable] map[K]map[V]struct{}

// add reports whether the value is new under that key.
func (m setsBy[K, V]) add(key K, value V) bool {
	set := m[key]
	if set == nil {
		set = map[V]struct{}{}
		m[key] = set
	}
	before := len(set)
	set[value] = struct{}{}
	return len(set) > before
}

func (m setsBy[K, V]) remove(key K, value V) {
	if delete(m[key], value); len(m[key]) == 0 {
		delete(m, key)
	}
}

// listsBy is setsBy for a few values under each of many keys. It keeps their order.
type listsBy[K, V comparable] map[K][]V

func (m listsBy[K, V]) add(key K, value V) { m[key] = append(m[key], value) }

func (m listsBy[K, V]) remove(key K, value V) {
	if m[key] = without(m[key], value); len(m[key]) == 0 {
		delete(m, key)
	}
}

// without removes one occurrence.
func without[T comparable](list []T, item T) []T {
	if at := slices.Index(list, item); at >= 0 {
		return slices.Delete(list, at, at+1)
	}
	return list
}

// addTo changes a count, forgets it at zero, and returns it.
func addTo[K comparable](counts map[K]int, key K, delta int) int {
	count := counts[key] + delta
	if count == 0 {
		delete(counts, key)
	} else {
		counts[key] = count
	}
	return count
}
