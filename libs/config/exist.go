package config

import (
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
)

// In a pattern, these stand for levels that are not known. No queue's name has a star.
const (
	anyLevel     = "*"
	anyNamespace = "*namespace"
	// AnyPath stands for one level or more.
	AnyPath = "**"
)

// Tags is what tag rules could read of some namespaces.
type Tags struct {
	IsNamespace func(name string) bool
	// ParentQueue is the one that they name, which may be empty, or AnyPath if that is not known.
	ParentQueue string
}

// anywhere stands for any namespaces that there could be.
var anywhere = Tags{IsNamespace: func(string) bool { return true }, ParentQueue: AnyPath}

// MayExist reports whether a queue is configured, or a rule could put a pod in it or under it.
func (p *Partition) MayExist(path string, tags Tags) bool { return p.reaches(path, tags, true) }

// MayGive reports whether a queue is configured, or a rule could put a pod in that very queue.
func (p *Partition) MayGive(path string, tags Tags) bool { return p.reaches(path, tags, false) }

func (p *Partition) reaches(path string, tags Tags, orUnder bool) bool {
	path = strings.ToLower(path)
	if nearest := nearestIn(p.leaves, path); nearest == path || p.leaves[nearest] {
		return nearest == path
	}
	return slices.ContainsFunc(p.Rules, func(rule *Rule) bool {
		return rule.Create && tags.match(strings.Split(path, "."), tags.pattern(rule), orUnder)
	})
}

// pattern returns the levels of the paths that a rule gives.
func (t Tags) pattern(rule *Rule) []string {
	var name string
	switch {
	case rule == nil:
		return []string{queuepath.Root}
	case rule.Kind == Provided:
		name = AnyPath
	case rule.Kind == User:
		name = anyLevel
	case rule.Kind == Fixed:
		name = rule.Value
	case rule.Value == TagNamespace:
		name = anyNamespace
	case rule.Value == TagParentQueue:
		name = t.ParentQueue
	}
	path, full := rule.Levels(name)
	if full || name == AnyPath {
		return strings.Split(path, ".")
	}
	return append(t.pattern(rule.Parent), strings.Split(path, ".")...)
}

func (t Tags) match(levels, pattern []string, orUnder bool) bool {
	if len(levels) == 0 || len(pattern) == 0 {
		return len(levels) == 0 && (len(pattern) == 0 || orUnder)
	}
	switch rest := t.match(levels[1:], pattern[1:], orUnder); pattern[0] {
	case AnyPath:
		return rest || t.match(levels[1:], pattern, orUnder)
	case anyLevel:
		return rest
	case anyNamespace:
		return rest && t.IsNamespace(levels[0])
	default:
		return rest && pattern[0] == levels[0]
	}
}

// nearestIn returns a full path itself if it is configured, else its nearest ancestor that is.
func nearestIn(leaves map[string]bool, path string) string {
	nearest := queuepath.Root
	for _, name := range strings.Split(path, ".")[1:] {
		if _, configured := leaves[nearest+"."+name]; !configured {
			break
		}
		nearest += "." + name
	}
	return nearest
}
