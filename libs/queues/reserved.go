package queues

import "github.com/tidemark-dev/tidemark/libs/config"

// Reserved returns a test of whether a path belongs to the dynamic queue of an existing namespace, of a user
// or of a fixed rule, or to one above it. The test holds until the next SetNamespace.
func (t *Tree) Reserved(isNamespace func(string) bool) func(path string) bool {
	parentQueues := map[string]bool{"": true}
	for _, annotated := range t.namespaces {
		parentQueues[annotated.parentQueue] = true
	}
	return func(path string) bool {
		for parentQueue := range parentQueues {
			if t.partition.Reserves(path, config.Tags{IsNamespace: isNamespace, ParentQueue: parentQueue}) {
				return true
			}
		}
		return t.ownerOf(path) != ""
	}
}

// IsFallback reports whether the queue at a path would take every pod that no rule places.
func IsFallback(path string) bool { return path == defaultQueue }
