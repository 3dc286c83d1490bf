package config

import "github.com/tidemark-dev/tidemark/libs/resources"

// level is a queue together with its ancestors, for the checks that compare them.
type level struct {
	*queueSpec
	path   string
	parent *level
	limits map[subject]*limitSpec
	// compared holds pairs of an own limit and an ancestor's, which many names can share.
	compared map[[2]*limitSpec]bool
}

// checkHierarchy checks a subtree and returns what it is guaranteed: its top queue's own
// guarantee or, where that has none, the sum of its children's.
func checkHierarchy(d *decoder, l *level) quota {
	guaranteed, maximum := &l.Resources.Guaranteed, &l.Resources.Max
	for _, name := range guaranteed.over(*maximum) {
		d.MistakeAt(d.AtEntry(guaranteed, name), "queue %s is guaranteed %s, above its max of %s", l.path, guaranteed.show(name), maximum.show(name)).
			Advise("lower the guarantee or raise the max")
	}
	l.parent.eachMaxBelow(*maximum, func(above *level, name string) {
		d.MistakeAt(d.AtEntry(maximum, name), "queue %s has a max of %s, above the %s of %s", l.path, maximum.show(name), above.Resources.Max.show(name), above.path).
			Advise("lower this max or raise that one")
	})
	l.checkMaxApplications(d)
	l.checkLimits(d)
	if l.isLeaf() && !l.Template.isEmpty() {
		d.MistakeAt(d.At(&l.Template), "childtemplate has no effect, because %s is a leaf", l.path).Advise("add parent: true")
	}
	template := &l.Template.Resources
	for _, name := range template.Guaranteed.over(template.Max) {
		d.WarnAt(d.AtEntry(&template.Guaranteed, name), "the template's guarantee of %s cannot be used above its max of %s", template.Guaranteed.show(name), template.Max.show(name)).
			Advise("lower the guarantee or raise the max")
	}

	sum := quota{}
	for i := range l.Queues {
		child := &level{queueSpec: &l.Queues[i], path: l.path + "." + pathName(l.Queues[i].Name), parent: l}
		for name, value := range checkHierarchy(d, child) {
			sum[name] = min(resources.MaxValue, sum[name]+value)
		}
	}
	for _, name := range sum.over(guaranteed.unlessAllZero()) {
		d.MistakeAt(d.AtEntry(guaranteed, name), "the queues under %s are guaranteed %s in all, above its own %s", l.path, sum.show(name), guaranteed.show(name)).
			Advise("lower their guarantees or raise this one")
	}
	l.eachMaxBelow(sum, func(above *level, name string) {
		bound := &above.Resources.Max
		d.MistakeAt(d.AtEntry(bound, name), "the queues under %s are guaranteed %s in all, above the max of %s in %s", l.path, sum.show(name), bound.show(name), above.path).
			Advise("lower their guarantees or raise this max")
	})
	if guaranteed.unlessAllZero() == nil {
		return sum
	}
	return *guaranteed
}

// eachMaxBelow finds, for each resource, the nearest level from l upward whose max is below the amount.
func (l *level) eachMaxBelow(amounts quota, found func(above *level, name string)) {
	reported := map[string]bool{}
	for ; l != nil && len(amounts) > 0; l = l.parent {
		for _, name := range amounts.over(l.Resources.Max) {
			if !reported[name] {
				reported[name] = true
				found(l, name)
			}
		}
	}
}

func (l *level) checkMaxApplications(d *decoder) {
	if l.parent == nil || l.parent.MaxApplications == 0 || !d.Sound(&l.MaxApplications) {
		return
	}
	// An entry that only holds a Queue would take its name if it set more.
	if l.MaxApplications == 0 && l.resolve(nil).OnlyHolds() {
		return
	}
	if most := l.parent.MaxApplications; l.MaxApplications == 0 || l.MaxApplications > most {
		d.ErrorAt(d.At(&l.MaxApplications, l.queueSpec), "queue %s may run more applications than the %d of %s", l.path, most, l.parent.path).
			Advise("give it a maxapplications from 1 to %d", most)
	}
}
