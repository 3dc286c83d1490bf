package queueobjects

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// tree is the queues that are in force at some point of a compilation.
type tree struct {
	file     *config.Partition
	reserved func(path string) bool
	nodes    map[string]*node
	// count and bytes are those of every last good generation, in force or not.
	count, bytes int
}

type node struct {
	// Of a queue of the file, the spec has only the path and the amounts.
	cluster.QueueSpec
	parent *node
	// inFile is nil for an object's queue.
	inFile *config.Queue
	// given is what its children are guaranteed.
	given resources.List
}

type refusal struct {
	reason  state.QueueReason
	message string
}

func refuse(reason state.QueueReason, format string, args ...any) *refusal {
	return &refusal{reason, fmt.Sprintf(format, args...)}
}

func newTree(file *config.Partition, reserved func(string) bool) *tree {
	t := &tree{file: file, reserved: reserved, nodes: map[string]*node{}}
	t.addFromFile(file.Root, nil)
	return t
}

// addFromFile returns what a subtree is guaranteed. For a resource that a queue does not name, that is what its children are.
func (t *tree) addFromFile(queue *config.Queue, parent *node) resources.List {
	n := &node{parent: parent, inFile: queue}
	n.QueueSpec = cluster.QueueSpec{Path: queue.Path, Guaranteed: queue.Guaranteed, Max: queue.Max, MaxApplications: queue.MaxApplications}
	t.nodes[queue.Path] = n
	for _, child := range queue.Children {
		n.given = n.given.Plus(t.addFromFile(child, n))
	}
	return n.given.Covering(n.Guaranteed)
}

// restore puts the last good generation in force if it still has a place. A parent that has shrunk since
// does not unseat it, which would lift its limits: the parent's maximum holds anyway, and the guarantee is cut.
func (t *tree) restore(o *state.QueueObject) {
	o.InForce = false
	if o.LastGood == nil {
		return
	}
	spec := o.LastGood.Spec
	t.count, t.bytes = t.count+1, t.bytes+len(encode(spec))
	if t.checkPlace(spec.Path, true) == nil {
		spec.Guaranteed = spec.Guaranteed.CappedBy(t.spare(spec.Path))
		t.put(spec)
		o.InForce = true
	}
}

func (t *tree) put(spec cluster.QueueSpec) {
	n := t.nodes[spec.Path]
	if n == nil {
		n = &node{parent: t.nodes[queuepath.Parent(spec.Path)]}
		t.nodes[spec.Path] = n
	}
	n.parent.given = n.parent.given.Minus(n.Guaranteed).Plus(spec.Guaranteed)
	n.QueueSpec, n.inFile = spec, nil
}

// judge gives an object its verdict, and reports whether that put a new generation in force.
func (t *tree) judge(o *state.QueueObject) (edited bool) {
	why := t.check(o)
	if why != nil {
		o.Reason, o.Message = why.reason, why.message
		if o.InForce && o.Live != nil {
			o.Message += ". The last accepted spec stays in force"
		}
		return false
	}
	o.Reason, o.Message = state.QueueAccepted, "It is in force as "+o.Live.Spec.Path
	if o.InForce && Same(o.Live, o.LastGood) {
		return false
	}
	t.count, t.bytes = t.totalsWith(o)
	t.put(o.Live.Spec)
	o.LastGood, o.InForce = o.Live, true
	return true
}

func (t *tree) check(o *state.QueueObject) *refusal {
	switch {
	case o.Live == nil:
		return refuse(state.QueueDeleted, "the object was deleted")
	case o.Live.Problem != "":
		return refuse(state.QueueInvalid, "%s", o.Live.Problem)
	case o.LastGood != nil && o.LastGood.Spec.Path != o.Live.Spec.Path && o.Abandoned():
		return refuse(state.QueueParentChanged, "a deleted Queue of this name is still in force as %s; this one is accepted once that has no pods and no children", o.LastGood.Spec.Path)
	case o.LastGood != nil && o.LastGood.Spec.Path != o.Live.Spec.Path:
		return refuse(state.QueueParentChanged, "spec.parent cannot change from %s; set it back, or delete the Queue and create it again", queuepath.Parent(o.LastGood.Spec.Path))
	}
	if !o.InForce {
		if why := t.checkPlace(o.Live.Spec.Path, o.LastGood != nil); why != nil {
			return why
		}
	}
	if entry := t.file.Find(o.Live.Spec.Path); entry != nil && !entry.OnlyHolds() {
		return refuse(state.QueueNameTaken, "%s is also in %s, which sets nothing for it; ask an administrator to remove that entry", entry.Path, config.QueuesFile)
	}
	if count, bytes := t.totalsWith(o); count > max(t.count, MaxQueues) || bytes > max(t.bytes, MaxBytes) {
		return refuse(state.QueueTooMany, "at most %d Queues are accepted, with %d KiB of specs in all; delete or shorten some", MaxQueues, MaxBytes>>10)
	}
	return cmp.Or(t.checkMax(o.Live.Spec), t.checkGuarantee(o.Live.Spec))
}

// totalsWith is what count and bytes would be if an object were accepted.
func (t *tree) totalsWith(o *state.QueueObject) (count, bytes int) {
	count, bytes = t.count+1, t.bytes+len(encode(o.Live.Spec))
	if o.LastGood != nil {
		count, bytes = count-1, bytes-len(encode(o.LastGood.Spec))
	}
	return count, bytes
}

// checkPlace checks a path's parent and name. An object that has had the name before keeps it against all but the file.
// A child's path is longer than its parent's, so there can be no cycle.
func (t *tree) checkPlace(path string, had bool) *refusal {
	parent, taken := t.nodes[queuepath.Parent(path)], t.nodes[path]
	switch {
	case parent == nil:
		return refuse(state.QueueInvalidParent, "the parent %s is neither in %s nor an accepted Queue", queuepath.Parent(path), config.QueuesFile)
	case parent.inFile != nil && parent.inFile.Leaf:
		return refuse(state.QueueInvalidParent, "the parent %s is a leaf; ask an administrator to give it parent: true in %s", parent.Path, config.QueuesFile)
	case taken != nil && (!had || !t.yields(path)):
		return refuse(state.QueueNameTaken, "%s is in %s already; choose another name", path, config.QueuesFile)
	case had:
		return nil
	case queues.IsFallback(path):
		return refuse(state.QueueNameTaken, "%s takes the pods that no rule places, so only %s may declare it", path, config.QueuesFile)
	case parent.inFile != nil && t.reserved(path):
		return refuse(state.QueueNameTaken, "a placement rule keeps %s for a namespace, a user or a queue of its own; choose another name or parent", path)
	}
	return nil
}

// yields reports whether the file has a queue at a path, which an object that had the path first may fill.
// Releasing a hold must not swap the object's limits for none.
func (t *tree) yields(path string) bool {
	entry := t.file.Find(path)
	return entry != nil && (entry.OnlyHolds() || entry.OnlyNames(t.file.Find(queuepath.Parent(path))))
}

func (t *tree) checkMax(spec cluster.QueueSpec) *refusal {
	within := func(maximum resources.List, applications int64, whose string) *refusal {
		for _, amount := range spec.Max.Covering(spec.Guaranteed) {
			if most, bounded := maximum.Lookup(amount.Name); bounded && amount.Value > most {
				return refuse(state.QueueExceedsParent, "%s %s is above the max of %s in %s", amount.Figure(), amount.Name, figure(amount.Name, most), whose)
			}
		}
		if applications > 0 && spec.MaxApplications > applications {
			return refuse(state.QueueExceedsParent, "%d applications are above the %d of %s", spec.MaxApplications, applications, whose)
		}
		return nil
	}
	for above := t.nodes[queuepath.Parent(spec.Path)]; above != nil; above = above.parent {
		if why := within(above.Max, above.MaxApplications, above.Path); why != nil {
			return why
		}
	}
	if template := t.file.TemplateFor(spec.Path); template != nil {
		return within(template.Max, template.MaxApplications, "the childtemplate for "+queuepath.Parent(spec.Path))
	}
	return nil
}

func (t *tree) checkGuarantee(spec cluster.QueueSpec) *refusal {
	if len(spec.Guaranteed) == 0 {
		return nil
	}
	spare := t.spare(spec.Path)
	for _, amount := range spec.Guaranteed {
		if left := spare.Get(amount.Name); amount.Value > left {
			return refuse(state.QueueExceedsParent, "a guarantee of %s %s is above the %s that %s can give it out of its own guarantee",
				amount.Figure(), amount.Name, figure(amount.Name, left), queuepath.Parent(spec.Path))
		}
	}
	return nil
}

// spare is the most that a queue may be guaranteed. A guarantee is a right to preempt, so it comes
// only out of what the parent is itself guaranteed, and has not given to another child.
func (t *tree) spare(path string) resources.List {
	parent := t.nodes[queuepath.Parent(path)]
	spare := parent.Guaranteed.Minus(parent.given)
	if own := t.nodes[path]; own != nil {
		spare = spare.Plus(own.Guaranteed)
	}
	if template := t.file.TemplateFor(path); template != nil && len(template.Guaranteed) > 0 {
		spare = spare.CappedBy(template.Guaranteed)
	}
	return spare.Positive()
}

func figure(name string, value int64) string {
	return resources.Amount{Name: name, Value: value}.Figure()
}

// declared is in the order of paths, which puts parents first.
func (t *tree) declared() (specs []cluster.QueueSpec) {
	for _, path := range slices.Sorted(maps.Keys(t.nodes)) {
		if n := t.nodes[path]; n.inFile == nil {
			specs = append(specs, n.QueueSpec)
		}
	}
	return specs
}
