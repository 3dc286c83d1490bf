package config

import (
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/wording"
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

// Levels turns a name into levels under the rule's parent, unless it is a full path.
// A user's name is never a path, or choosing one would choose any queue.
func (r *Rule) Levels(name string) (path string, full bool) {
	first, _, dotted := strings.Cut(name, ".")
	rooted := strings.EqualFold(first, queuepath.Root)
	if r.Kind == Fixed || rooted && dotted && r.Kind != User {
		return name, rooted
	}
	return strings.ReplaceAll(name, ".", "_dot_"), false
}

type ruleSpec struct {
	Name   RuleKind   `key:"name" required:"true" oneOf:"provided user fixed tag" doc:"Where the queue's name comes from."`
	Value  string     `key:"value" longest:"4096" doc:"For fixed, the queue. For tag, namespace or namespace.parentqueue."`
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
	switch at := d.At(&r.Value, r); {
	case r.Name == "" || !d.Sound(&r.Value):
	case r.Name == Provided || r.Name == User:
		if r.Value != "" {
			d.WarnAt(at, "the value of a %s rule has no effect", r.Name).Advise("remove it")
		}
	case r.Value == "":
		if d.Sound(r) {
			d.ErrorAt(at, "a %s rule needs a value", r.Name).Advise("give a fixed rule its queue, and a tag rule its tag, such as %s", TagNamespace)
		}
	case r.Name == Tag:
		if !slices.Contains(tags, strings.ToLower(r.Value)) {
			d.MistakeAt(at, "no pod has the tag %s, so the rule never applies", wording.Quote(r.Value)).Advise("%s", wording.Suggest(r.Value, tags))
		}
	case !queuepath.AreNames(r.Value):
		d.ErrorAt(at, "a fixed rule cannot name the queue %s", wording.Quote(r.Value)).Advise("use %s between the dots", queuepath.NameRule)
	case queuepath.IsFull(r.Value) && r.Parent != nil:
		d.WarnAt(d.At(&r.Parent), "the parent rule has no effect, because %s is a full path", wording.Quote(r.Value)).Advise("remove it")
	}
}

// checkTarget checks the queue of a fixed rule against the configured ones.
// It returns the path that the rule gives, or "" if that depends on the pod.
func (r *ruleSpec) checkTarget(d *decoder, leaves map[string]bool, asParent bool) string {
	path := strings.ToLower(r.Value)
	if r.Name != Fixed || !queuepath.IsFull(path) {
		parent := queuepath.Root
		if r.Parent != nil {
			parent = r.Parent.checkTarget(d, leaves, true)
		}
		if r.Name != Fixed || parent == "" || !queuepath.AreNames(path) {
			return ""
		}
		path = parent + "." + path
	}
	at, nearest := d.At(&r.Value), nearestIn(leaves, path)
	switch leaf := leaves[nearest]; {
	case leaf && (nearest != path || asParent):
		d.ErrorAt(at, "the rule puts queues under %s, which is a leaf", nearest).Advise("give that queue parent: true")
	case nearest != path && !r.Create && d.Sound(r):
		d.ErrorAt(at, "queue %s does not exist", wording.Quote(path)).Advise("define it, or give the rule create: true")
	case nearest == path && !leaf && !asParent:
		d.ErrorAt(at, "queue %s is a parent, and pods run only in leaves", path).Advise("name a leaf, or use this rule as the parent of another")
	default:
		return path
	}
	return ""
}
