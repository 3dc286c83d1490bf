package config

import (
	"slices"
	"strings"
)

// RuleKind says where a placement rule takes a queue's name from.
type RuleKind string

// The kinds of placement rule.
const (
	Provided RuleKind = "provided"
	User     RuleKind = "user"
	Fixed    RuleKind = "fixed"
	Tag      RuleKind = "tag"
)

// The tags that a Tag rule can read.
const (
	TagNamespace   = "namespace"
	TagParentQueue = "namespace.parentqueue"
)

// Rule is a placement rule.
type Rule struct {
	Kind RuleKind
	// Value is the queue of a Fixed rule or the tag of a Tag rule, in lower case.
	Value  string
	Create bool
	Parent *Rule
	Filter Filter
}

type ruleSpec struct {
	Name   RuleKind   `key:"name" required:"true" oneOf:"provided user fixed tag" doc:"Where the queue's name comes from."`
	Value  string     `key:"value" doc:"For fixed, the queue. For tag, namespace or namespace.parentqueue."`
	Create bool       `key:"create" default:"false" doc:"Allow a queue that is not configured."`
	Parent *ruleSpec  `key:"parent" doc:"A rule that gives the parent queue. If absent, root."`
	Filter filterSpec `key:"filter" doc:"The users and groups to whom the rule applies."`
}

func (r *ruleSpec) resolve() *Rule {
	if r == nil {
		return nil
	}
	return &Rule{Kind: r.Name, Value: strings.ToLower(r.Value), Create: r.Create, Parent: r.Parent.resolve(), Filter: r.Filter.filter}
}

func (r *ruleSpec) check(d *decoder) {
	tags := []string{TagNamespace, TagParentQueue}
	switch at := d.at(&r.Value, r); {
	case r.Name == "" || !d.sound(&r.Value):
	case r.Name == Provided || r.Name == User:
		if r.Value != "" {
			d.warnAt(at, "the value of a %s rule has no effect", r.Name).fix("remove it")
		}
	case r.Value == "":
		if d.sound(r) {
			d.errorAt(at, "a %s rule needs a value", r.Name).fix("give a fixed rule its queue, and a tag rule its tag, such as %s", TagNamespace)
		}
	case r.Name == Tag:
		if !slices.Contains(tags, strings.ToLower(r.Value)) {
			d.mistakeAt(at, "no pod has the tag %s, so the rule never applies", Quote(r.Value)).fix("%s", suggest(r.Value, tags))
		}
	case !AreQueueNames(r.Value):
		d.errorAt(at, "a fixed rule cannot name the queue %s", Quote(r.Value)).fix("use %s between the dots", QueueNameRule)
	case isQueuePath(r.Value) && r.Parent != nil:
		d.warnAt(d.at(&r.Parent), "the parent rule has no effect, because %s is a full path", Quote(r.Value)).fix("remove it")
	}
}

// checkTarget checks the queue of a fixed rule against the configured ones.
// It returns the path that the rule gives, or "" if that depends on the pod.
func (r *ruleSpec) checkTarget(d *decoder, leaves map[string]bool, asParent bool) string {
	path := strings.ToLower(r.Value)
	if r.Name != Fixed || !isQueuePath(path) {
		parent := RootQueue
		if r.Parent != nil {
			parent = r.Parent.checkTarget(d, leaves, true)
		}
		if r.Name != Fixed || parent == "" || !AreQueueNames(path) {
			return ""
		}
		path = parent + "." + path
	}
	at, nearest := d.at(&r.Value), nearestIn(leaves, path)
	switch leaf := leaves[nearest]; {
	case leaf && (nearest != path || asParent):
		d.errorAt(at, "the rule puts queues under %s, which is a leaf", nearest).fix("give that queue parent: true")
	case nearest != path && !r.Create && d.sound(r):
		d.errorAt(at, "queue %s does not exist", Quote(path)).fix("define it, or give the rule create: true")
	case nearest == path && !leaf && !asParent:
		d.errorAt(at, "queue %s is a parent, and pods run only in leaves", path).fix("name a leaf, or use this rule as the parent of another")
	default:
		return path
	}
	return ""
}
