package queues

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/config"
)

// In a pattern, these stand for names that a pod chooses. No queue's name has a star.
const (
	anyLevel = "*"
	anyPath  = "**"
)

// MayExist reports whether a queue is configured, or a rule could put a pod of one of these
// namespaces in it or under it.
func (t *Tree) MayExist(path string, namespaces []string) bool {
	path, nearest := t.locate(path)
	if nearest.Path == path || nearest.Leaf {
		return nearest.Path == path
	}
	levels := strings.Split(path, ".")
	for _, rule := range t.rules {
		gives := func(namespace string) bool { return rule.Create && startsPattern(levels, t.pattern(rule, namespace)) }
		if gives("") || slices.ContainsFunc(namespaces, gives) {
			return true
		}
	}
	return false
}

// pattern returns the levels of the paths that a rule gives in a namespace, as far as they are known.
func (t *Tree) pattern(rule *config.Rule, namespace string) []string {
	switch {
	case rule == nil:
		return []string{config.RootQueue}
	case rule.Kind == config.Provided:
		return []string{anyPath}
	case rule.Kind == config.User:
		return append(t.pattern(rule.Parent, namespace), anyLevel)
	}
	name, _ := t.nameFor(rule, &request{namespace: namespace})
	path, full := relativePath(rule, name)
	if full {
		return strings.Split(path, ".")
	}
	return append(t.pattern(rule.Parent, namespace), strings.Split(path, ".")...)
}

func startsPattern(levels, pattern []string) bool {
	for i, level := range levels {
		switch {
		case i == len(pattern):
			return false
		case pattern[i] == anyPath:
			return true
		case pattern[i] != anyLevel && pattern[i] != level:
			return false
		}
	}
	return true
}

// Paths returns the paths of the configured queues, sorted.
func (t *Tree) Paths() []string { return slices.Sorted(maps.Keys(t.nodes)) }
