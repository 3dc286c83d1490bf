package queues

import (
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/config"
)

// MayExist reports whether a queue is configured, or a rule could put a pod of one of these
// namespaces in it or under it.
func (t *Tree) MayExist(path string, namespaces []string) bool {
	// The namespace "" stands for one that is yet to come.
	return slices.ContainsFunc(append([]string{""}, namespaces...), func(namespace string) bool {
		return t.partition.MayExist(path, config.Tags{
			IsNamespace: func(name string) bool { return name == namespace }, ParentQueue: t.namespaces[namespace].parentQueue,
		})
	})
}

// Paths returns the paths of the configured queues, sorted.
func (t *Tree) Paths() []string { return slices.Sorted(maps.Keys(t.nodes)) }
