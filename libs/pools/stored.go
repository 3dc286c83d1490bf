package pools

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// Lessons are stored in one ConfigMap. Only the autoscale-signaler writes it, and each catalog lets what is
// stored replace what it has learned itself, so services agree however long each has been running.

const (
	// maxIdleLessons bounds what is remembered of pools that are gone.
	maxIdleLessons = 64
	// maxLessonBytes keeps the ConfigMap, and its record, well within their limits.
	maxLessonBytes = 512 << 10
)

func (c *Catalog) setLessons(stored *cluster.Lessons) {
	c.lessons, c.regroup = map[string]*cluster.Lesson{}, true
	if stored != nil {
		maps.Copy(c.lessons, stored.Pools)
	}
}

// setLesson gives a pool a lesson, and has its young nodes looked at again if that changes what is expected of them.
func (c *Catalog) setLesson(e *entry, lesson *cluster.Lesson) {
	if lesson == e.lesson {
		return
	}
	e.lesson, c.lessons[e.name], c.storable = lesson, lesson, nil
	for name, n := range e.nodes {
		if n.young {
			c.staleNodes[name] = true
		}
	}
}

// Lessons returns what should be stored. It is the same pointer for as long as nothing has been learned.
func (c *Catalog) Lessons() *cluster.Lessons {
	c.refresh()
	if c.storable != nil {
		return c.storable
	}
	gone := func(name string) int { return map[bool]int{true: 1}[c.byName[name] == nil] }
	names := slices.SortedFunc(maps.Keys(c.lessons), func(a, b string) int { return cmp.Or(gone(a)-gone(b), cmp.Compare(a, b)) })
	kept, size := map[string]*cluster.Lesson{}, 0
	for _, name := range names {
		lesson := c.lessons[name]
		if size > maxLessonBytes/2 {
			lesson = withoutSlices(lesson)
		}
		data, _ := json.Marshal(lesson) // plain data, which cannot fail to encode
		if says := len(lesson.Types) > 0 || lesson.Origin.After != 0; says && size+len(name)+len(data) <= maxLessonBytes {
			kept[name], size = lesson, size+len(name)+len(data)
		}
	}
	c.storable = &cluster.Lessons{Pools: orNil(kept)}
	return c.storable
}

// forgetIdleLessons keeps those of a few pools that are gone, since one may be back soon.
func (c *Catalog) forgetIdleLessons() {
	idle := slices.DeleteFunc(slices.Sorted(maps.Keys(c.lessons)), func(name string) bool { return c.byName[name] != nil })
	if len(c.entries) == 0 || len(idle) <= len(c.entries)+maxIdleLessons {
		return
	}
	for _, name := range idle[maxIdleLessons:] {
		delete(c.lessons, name)
	}
}
