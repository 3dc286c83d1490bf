package watcher

// latest is a channel that holds only the newest value that has not been received.
type latest[T any] chan T

func newLatest[T any]() latest[T] { return make(latest[T], 1) }

// offer never blocks, provided that it is not called concurrently.
func (l latest[T]) offer(value T) {
	l.poll()
	l <- value
}

// poll returns the waiting value, or the zero one.
func (l latest[T]) poll() (value T) {
	select {
	case value = <-l:
	default:
	}
	return value
}
