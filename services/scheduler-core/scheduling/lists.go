package scheduling

import "slices"

func without[T comparable](list []T, item T) []T {
	if at := slices.Index(list, item); at >= 0 {
		return slices.Delete(list, at, at+1)
	}
	return list
}

func removeFrom[K, T comparable](lists map[K][]T, key K, item T) {
	if lists[key] = without(lists[key], item); len(lists[key]) == 0 {
		delete(lists, key)
	}
}

// swapOut removes an item that knows its own index, in constant time.
func swapOut[T any](list []*T, item *T, slot func(*T) *int) []*T {
	last := len(list) - 1
	at := *slot(item)
	list[at] = list[last]
	*slot(list[at]) = at
	list[last] = nil
	return list[:last]
}
