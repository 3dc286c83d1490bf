package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// ParsePublished is Parse for the watcher's record, with the queues that objects declare.
func ParsePublished(published *state.Config) (*Config, yamlfile.Problems) {
	parsed, problems := Parse(published.Queues, published.Settings)
	return parsed.With(published.Objects), problems
}

// With returns the configuration with the queues that objects declare, which package queueobjects
// has accepted and put parents first. Each takes pods, and other objects' queues too, so
// that a new child stops no pod of its parent.
func (c *Config) With(declared []cluster.QueueSpec) *Config {
	if c == nil || len(declared) == 0 {
		return c
	}
	with, byPath := *c, map[string]*Queue{}
	with.Partition.Root = c.Partition.Root.clone(byPath)
	with.Partition.leaves, with.limited = maps.Clone(c.Partition.leaves), map[string]bool{}
	maps.Copy(with.limited, c.limited)
	for _, spec := range declared {
		parent, queue := byPath[queuepath.Parent(spec.Path)], byPath[spec.Path]
		if parent == nil {
			continue
		}
		if queue == nil {
			queue = &Queue{Path: spec.Path}
			parent.Children, byPath[spec.Path] = append(parent.Children, queue), queue
		}
		queue.declare(spec, parent, c.Partition.TemplateFor(spec.Path))
		with.Partition.leaves[spec.Path] = true
		named := slices.Concat(queue.Guaranteed, queue.Max)
		for _, limit := range queue.Limits {
			named = append(named, limit.Max...)
		}
		for _, amount := range named {
			with.limited[amount.Name] = true
		}
	}
	return &with
}

// StillTrue takes the problems of the files alone, and drops the warnings that the queues of objects have answered.
func (c *Config) StillTrue(problems yamlfile.Problems) yamlfile.Problems {
	answered := map[string]bool{admitsNobody: c.Partition.Root.admitsAnyone()}
	for _, mention := range c.Settings.QueueMentions() {
		answered[strings.ToLower(unknownQueue(*mention.Path))] = c.Partition.MayExist(*mention.Path, anywhere)
	}
	return slices.DeleteFunc(slices.Clone(problems), func(problem yamlfile.Problem) bool { return answered[strings.ToLower(problem.Message)] })
}

func (q *Queue) admitsAnyone() bool {
	return q.Access.Everyone || len(q.Access.Users)+len(q.Access.Groups) > 0 || slices.ContainsFunc(q.Children, (*Queue).admitsAnyone)
}

func (q *Queue) clone(byPath map[string]*Queue) *Queue {
	twin := *q
	twin.Children, byPath[q.Path] = nil, &twin
	for _, child := range q.Children {
		twin.Children = append(twin.Children, child.clone(byPath))
	}
	return &twin
}

// declare fills in a new queue, or one that the file only names or holds. The template may be nil.
func (q *Queue) declare(spec cluster.QueueSpec, parent *Queue, template *Allowance) {
	hold := q.Properties.Hold
	q.Leaf, q.FromObject = true, true
	q.Allowance = Allowance{Guaranteed: spec.Guaranteed, Max: spec.Max, MaxApplications: spec.MaxApplications, Properties: parent.Properties.inheritable()}
	q.Properties.Hold = hold
	if template != nil {
		q.boundBy(template)
	}
	if spec.SortPolicy != "" {
		q.Properties.FairApplications = spec.SortPolicy == "fair"
	}
	q.Access = ACL{Everyone: slices.Contains(spec.Users, Wildcard) || slices.Contains(spec.Groups, Wildcard), Users: namesOf(spec.Users), Groups: namesOf(spec.Groups)}
	for _, limit := range spec.UserLimits {
		q.Limits = append(q.Limits, Limit{Users: limit.Users, Max: limit.Max, MaxApplications: limit.MaxApplications})
	}
}

// boundBy gives an allowance the template's maxima where it has none or higher ones, and the policies that the template sets.
func (a *Allowance) boundBy(template *Allowance) {
	maxima := template.Max.Values()
	for _, own := range a.Max {
		if most, bounded := maxima[own.Name]; !bounded || own.Value < most {
			maxima[own.Name] = own.Value
		}
	}
	a.Max = resources.FromValues(maxima)
	if most := template.MaxApplications; most > 0 {
		a.MaxApplications = min(most, cmp.Or(a.MaxApplications, most))
	}
	inherited, set := a.Properties, template.Properties
	set.FairApplications = set.FairApplications || inherited.FairApplications
	set.IgnoresPriority = set.IgnoresPriority || inherited.IgnoresPriority
	set.PreemptionDisabled = set.PreemptionDisabled || inherited.PreemptionDisabled
	set.Hold = cmp.Or(inherited.Hold, set.Hold)
	if set.PreemptionDelay == DefaultProperties().PreemptionDelay {
		set.PreemptionDelay = inherited.PreemptionDelay
	}
	a.Properties = set
}

func namesOf(list []string) Names {
	set := Names{}
	for _, name := range list {
		set[name] = true
	}
	return set
}

// Find returns the configured queue at a path in lower case, or nil.
func (p *Partition) Find(path string) *Queue {
	if _, configured := p.leaves[path]; !configured {
		return nil
	}
	queue := p.Root
	for queue.Path != path {
		queue = queue.Children[slices.IndexFunc(queue.Children, func(child *Queue) bool { return queuepath.IsUnder(path, child.Path) })]
	}
	return queue
}

// TemplateFor returns the child template that bounds an object's queue, or nil. That is its parent's own or,
// where a pod could have had a dynamic queue at the path, the one which that queue would have had.
func (p *Partition) TemplateFor(path string) *Allowance {
	if p.Find(queuepath.Parent(path)) == nil {
		return nil // the object above it is bounded already
	}
	dynamic := slices.ContainsFunc(p.Rules, func(rule *Rule) bool {
		return rule.Create && anywhere.match(strings.Split(path, "."), anywhere.pattern(rule), false)
	})
	for above := queuepath.Parent(path); above != ""; above = queuepath.Parent(above) {
		if queue := p.Find(above); queue.Template != nil {
			return queue.Template
		}
		if !dynamic {
			break
		}
	}
	return nil
}

// OnlyHolds reports whether a queue is written down for nothing but a hold on it, or on queues under it.
// That is how an operator holds an object's queue, out of reach of whoever edits the object.
func (q *Queue) OnlyHolds() bool {
	return q.isBare() && (q.Properties.Hold != "" || len(q.Children) > 0) && !slices.ContainsFunc(q.Children, func(child *Queue) bool { return !child.OnlyHolds() })
}

// OnlyNames reports whether a queue and those under it set nothing but holds, if that. It is what is left of one
// that OnlyHolds when the property is removed.
func (q *Queue) OnlyNames(parent *Queue) bool {
	inherited := parent.Properties.inheritable()
	inherited.Hold = q.Properties.Hold
	return q.isBare() && q.Properties == inherited && (q.Leaf || len(q.Children) > 0) &&
		!slices.ContainsFunc(q.Children, func(child *Queue) bool { return !child.OnlyNames(q) })
}

func (q *Queue) isBare() bool {
	return len(q.Guaranteed)+len(q.Max)+len(q.Limits)+len(q.Access.Users)+len(q.Access.Groups) == 0 &&
		q.MaxApplications == 0 && !q.Access.Everyone && q.Template == nil &&
		q.Properties.PriorityOffset == 0 && !q.Properties.PriorityFence && !q.Properties.PreemptionFence
}

// Reserves reports whether a rule creates a queue at or under a path for a namespace, for a user or by a fixed
// name. A name that pods choose freely is nobody's.
func (p *Partition) Reserves(path string, tags Tags) bool {
	return slices.ContainsFunc(p.Rules, func(rule *Rule) bool {
		pattern := tags.pattern(rule)
		return rule.Create && !slices.Contains(pattern, AnyPath) && tags.match(strings.Split(path, "."), pattern, true)
	})
}
