// Package queuepath checks and compares the dotted paths of queues, such as root.physics.gpu.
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

// Parent returns a path without its last level, or "" if it has only one.
func Parent(path string) string { return path[:max(0, strings.LastIndexByte(path, '.'))] }

// NameRule says what IsName accepts.
const NameRule = "1 to 64 of the characters a-z A-Z 0-9 _ : # / @ -"

// IsName reports whether a name can be one level of a queue's path.
func IsName(name string) bool {
	return name != "" && len(name) <= 64 && !strings.ContainsFunc(name, func(c rune) bool {
		allowed := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.ContainsRune("_:#/@-", c)
		return !allowed
	})
}

// AreNames reports whether every level of a path is a valid name.
func AreNames(path string) bool {
	for name := range strings.SplitSeq(path, ".") {
		if !IsName(name) {
			return false
		}
	}
	return true
}

// IsFull reports whether a path is valid and starts at the root.
func IsFull(path string) bool { return IsUnder(path, Root) && AreNames(path) }
