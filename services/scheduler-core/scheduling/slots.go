package scheduling

// swapOut removes an item that knows its own index, in constant time.
func swapOut[T any](list []*T, item *T, slot func(*T) *int) []*T {
	last := len(list) - 1
	at := *slot(item)
	list[at] = list[last]
	*slot(list[at]) = at
	list[last] = nil
	return list[:last]
}
