package warming

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
)

// ResolveQueue returns the full path of the queue that is to bound some seats, given in any case and with
// or without "root.". A queue that no pod could be in is an error, since it would bound nothing.
func ResolveQueue(partition *config.Partition, name string, isNamespace func(string) bool) (string, error) {
	if name == "" {
		return "", nil
	}
	path := queuepath.Full(name)
	if config.AreQueueNames(path) {
		nearest := nearestQueue(partition.Root, path)
		if nearest.Path == path || !nearest.Leaf && slices.ContainsFunc(partition.Rules, func(rule *config.Rule) bool {
			return rule.Create && mayGive(rule, path, isNamespace)
		}) {
			return path, nil
		}
	}
	return "", fmt.Errorf("queue %s is not in %s, and no placement rule leads to it", config.Quote(path), config.QueuesFile)
}

func nearestQueue(queue *config.Queue, path string) *config.Queue {
	for _, child := range queue.Children {
		if queuepath.IsUnder(path, child.Path) {
			return nearestQueue(child, path)
		}
	}
	return queue
}

// mayGive reports whether a rule gives the path to some pod, whatever its user and its labels.
func mayGive(rule *config.Rule, path string, isNamespace func(string) bool) bool {
	dot := strings.LastIndexByte(path, '.')
	parent, name := path[:max(dot, 0)], path[dot+1:]
	switch {
	case rule.Kind == config.Provided, rule.Kind == config.Tag && rule.Value == config.TagParentQueue:
		return true
	case rule.Kind == config.Fixed && queuepath.IsUnder(rule.Value, queuepath.Root):
		return path == rule.Value
	case rule.Kind == config.Fixed:
		var named bool
		if parent, named = strings.CutSuffix(path, "."+rule.Value); !named {
			return false
		}
	case rule.Kind == config.Tag && !isNamespace(name):
		return false
	}
	if rule.Parent == nil {
		return parent == config.RootQueue
	}
	return mayGive(rule.Parent, parent, isNamespace)
}
