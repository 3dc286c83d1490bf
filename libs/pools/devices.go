package pools

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
)

// A node's devices are part of its Allocatable here, as an amount of each class. So pools learn them, and wait for them, as they do a plugin's.

func (c *Catalog) setWatched(name string, object *cluster.Node) {
	if object == nil {
		delete(c.watched, name)
		c.setNode(name, nil)
		return
	}
	c.watched[name] = object
	c.setNode(name, c.inventory.Equip(object))
}

func (c *Catalog) settleDevices() {
	names, all := c.inventory.Settle()
	if all {
		names, c.regroup = slices.Collect(maps.Keys(c.watched)), true
	}
	for _, name := range names {
		if object := c.watched[name]; object != nil {
			c.setWatched(name, object)
		}
	}
}

// learnSlices keeps what was known while no node of the type has any, or nothing about them has changed.
func learnSlices(old *cluster.Lesson, instanceType string, teachers []*node) []*cluster.ResourceSlice {
	known := old.Types[instanceType].Slices
	teachers = slices.DeleteFunc(slices.Clone(teachers), func(n *node) bool { return n.instanceType != instanceType || len(n.object.Slices) == 0 })
	if !slices.ContainsFunc(teachers, func(n *node) bool { return n.taught != old }) {
		return known
	}
	slices.SortFunc(teachers, func(a, b *node) int { return strings.Compare(a.object.Name, b.object.Name) })
	own := make([][]*cluster.ResourceSlice, len(teachers))
	for i, n := range teachers {
		own[i] = n.object.Slices
	}
	if sample := devices.Sample(own); !equality.Semantic.DeepEqual(sample, known) {
		return sample
	}
	return known
}

// withoutSlices is for a lesson that is too large to store.
func withoutSlices(lesson *cluster.Lesson) *cluster.Lesson {
	smaller := *lesson
	smaller.Types = maps.Clone(lesson.Types)
	for name, seen := range smaller.Types {
		seen.Slices = nil
		smaller.Types[name] = seen
	}
	return &smaller
}
