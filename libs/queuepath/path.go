// Package queuepath compares the dotted paths of queues, such as root.physics.gpu.
package queuepath

import "strings"

// Root is the queue that all others are under.
const Root = "root"

// IsUnder reports whether a queue is another or lies under it, whatever the case of either.
func IsUnder(queue, ancestor string) bool {
	n := len(ancestor)
	return len(queue) >= n && strings.EqualFold(queue[:n], ancestor) && (len(queue) == n || queue[n] == '.')
}

// Full takes a name as people type it, in any case and with or without "root.".
func Full(name string) string {
	if !IsUnder(name, Root) {
		name = Root + "." + name
	}
	return strings.ToLower(name)
}
