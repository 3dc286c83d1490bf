package queues

import (
	"strings"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
)

// Tree is the queues of one configuration, with the annotations of the cluster's namespaces.
// SetNamespace must not run at the same time as any other method. What the methods return
// is shared and must not be changed.
type Tree struct {
	partition  *config.Partition
	root       *node
	nodes      map[string]*node
	namespaces map[string]namespace
	// namespaceRules are the rules that give a namespace the queue to which its quota applies.
	namespaceRules   []*config.Rule
	readsParentQueue bool
}

// node is a configured queue.
type node struct {
	*config.Queue
	resolved *Queue
	parent   *node
	// template is for dynamic leaves under this queue: its own, or the nearest ancestor's.
	template *config.Allowance
	users    map[string]*config.Limit
	groups   map[string]groupLimit
}

// New builds the tree of a configuration. It knows no namespaces yet.
func New(configuration *config.Config) *Tree {
	t := &Tree{partition: &configuration.Partition, nodes: map[string]*node{}, namespaces: map[string]namespace{}}
	t.root = t.add(configuration.Partition.Root, nil)
	t.namespaceRules = namespaceRules(t.partition.Rules)
	for _, rule := range t.partition.Rules {
		for ; rule != nil; rule = rule.Parent {
			t.readsParentQueue = t.readsParentQueue || isTagRule(rule, config.TagParentQueue)
		}
	}
	return t
}

func (t *Tree) add(queue *config.Queue, parent *node) *node {
	n := &node{Queue: queue, parent: parent, resolved: newQueue(queue.Path, &queue.Allowance, parent)}
	switch {
	case queue.Template != nil:
		n.template = queue.Template
	case parent != nil:
		n.template = parent.template
	default:
		n.template = &config.Allowance{Properties: config.DefaultProperties()}
	}
	n.indexLimits()
	t.nodes[queue.Path] = n
	for _, child := range queue.Children {
		t.add(child, n)
	}
	return n
}

func newQueue(path string, allowance *config.Allowance, parent *node) *Queue {
	queue := &Queue{Path: path, Guaranteed: allowance.Guaranteed, Properties: allowance.Properties}
	if parent != nil {
		queue.Parent = parent.resolved
	}
	return queue
}

// Queue returns the queue at a path, and root for "". One that is not configured, because it
// is dynamic or was removed under running pods, hangs directly under its nearest configured
// ancestor and has the child template's settings.
func (t *Tree) Queue(path string) *Queue {
	path, nearest := t.locate(path)
	if nearest.Path == path {
		return nearest.resolved
	}
	allowance := t.dynamicAllowance(path, nearest)
	return newQueue(path, &allowance, nearest)
}

// locate returns a path in lower case, with the configured queue at or nearest above it.
func (t *Tree) locate(path string) (string, *node) {
	if path == "" {
		return queuepath.Root, t.root
	}
	path = strings.ToLower(path)
	return path, t.nearest(path)
}

func (t *Tree) nearest(path string) *node {
	// Going down bounds the work by the configured depth, however long a pod's path is.
	nearest := t.root
	for end := len(queuepath.Root); end < len(path); {
		if next := strings.IndexByte(path[end+1:], '.'); next >= 0 {
			end += 1 + next
		} else {
			end = len(path)
		}
		child := t.nodes[path[:end]]
		if child == nil {
			break
		}
		nearest = child
	}
	return nearest
}

// dynamicAllowance is the child template, overridden by the annotations of the queue's namespace.
func (t *Tree) dynamicAllowance(path string, nearest *node) config.Allowance {
	allowance := *nearest.template
	owner := t.namespaces[t.ownerOf(path)]
	if allZero(owner.max) && owner.max != nil {
		// A quota that only forbids must not lift the template's other limits.
		allowance.Max = allowance.Max.Overlaid(owner.max)
	} else if owner.max != nil {
		allowance.Max = owner.max
	}
	if owner.guaranteed != nil {
		allowance.Guaranteed = owner.guaranteed
	}
	if owner.maxApplications > 0 {
		allowance.MaxApplications = owner.maxApplications
	}
	return allowance
}
