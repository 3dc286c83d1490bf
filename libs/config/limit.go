package config

import (
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Wildcard stands for every user, or every group, that a queue's limits do not name.
const Wildcard = "*"

// Limit gives each of its users, and each of its groups, the same amount.
type Limit struct {
	Users           []string
	Groups          []string
	Max             resources.List
	MaxApplications int64
}

type limitSpec struct {
	Description     string   `key:"limit" doc:"Free text."`
	Users           []string `key:"users" doc:"Users who each get the full amount. \"*\" is each user not named."`
	Groups          []string `key:"groups" doc:"Groups whose members share the amount. \"*\" is one pool for everyone else."`
	Max             quota    `key:"maxresources" ifNull:"mistake" doc:"The most that may be used."`
	MaxApplications int64    `key:"maxapplications" doc:"The most applications that may run at once. If absent, no limit."`
}

// subject is a user or a group that a limit names.
type subject struct {
	kind *identityKind
	name string
}

func (s subject) String() string { return s.kind.noun + " " + wording.Quote(s.name) }

func (l limitSpec) resolve() Limit {
	return Limit{Users: l.Users, Groups: l.Groups, Max: l.Max.kubernetes(), MaxApplications: l.MaxApplications}
}

func (l limitSpec) equal(other limitSpec) bool {
	return slices.Equal(l.Users, other.Users) && slices.Equal(l.Groups, other.Groups) &&
		maps.Equal(l.Max, other.Max) && l.MaxApplications == other.MaxApplications
}

func (l *limitSpec) check(d *decoder) {
	if !d.Sound(l) {
		return
	}
	if len(l.Users)+len(l.Groups) == 0 {
		d.ErrorAt(d.At(l), "the limit applies to nobody").Advise("add users or groups")
	}
	if l.MaxApplications == 0 && len(l.Max) == 0 {
		d.ErrorAt(d.At(l), "the limit limits nothing").Advise("add maxresources, or a maxapplications above 0")
	} else {
		d.checkApplications(&l.MaxApplications)
	}
}

func (l *level) checkLimits(d *decoder) {
	l.limits, l.compared = map[subject]*limitSpec{}, map[[2]*limitSpec]bool{}
	namedGroup := false
	for i := range l.Limits {
		limit := &l.Limits[i]
		checkWithin(d, limit, l.Resources.Max, l.MaxApplications, "queue "+l.path)
		for j := range limit.Users {
			l.checkSubject(d, limit, userKind, &limit.Users[j])
		}
		for j := range limit.Groups {
			l.checkSubject(d, limit, groupKind, &limit.Groups[j])
			if limit.Groups[j] != Wildcard {
				namedGroup = true
			} else if !namedGroup {
				d.ErrorAt(d.At(&limit.Groups[j]), `group "*" needs a limit for a named group before it`).Advise("add one, or set the queue's own max instead")
			}
		}
	}
}

func (l *level) checkSubject(d *decoder, limit *limitSpec, kind *identityKind, name *string) {
	who, anyone := subject{kind, *name}, subject{kind, Wildcard}
	switch {
	case !d.Sound(name):
		return
	case who != anyone && !kind.pattern.MatchString(*name):
		d.ErrorAt(d.At(name), "a limit cannot name %s", who).Advise("%s", kind.rule)
	case l.limits[who] != nil:
		d.ErrorAt(d.At(name), "%s has two limits in queue %s", who, l.path).Advise("join them")
	case l.limits[anyone] != nil:
		d.ErrorAt(d.At(name), "%s comes after %s in queue %s", who, anyone, l.path).Advise(`put "*" last`)
	}
	l.limits[who] = limit
	if !l.checkWithinAncestors(d, limit, who) {
		l.checkWithinAncestors(d, limit, anyone)
	}
}

// checkWithinAncestors compares a limit with the ancestors' limits for a subject, and reports whether there are any.
func (l *level) checkWithinAncestors(d *decoder, limit *limitSpec, who subject) (found bool) {
	for above := l.parent; above != nil; above = above.parent {
		outer := above.limits[who]
		found = found || outer != nil
		if both := [2]*limitSpec{limit, outer}; outer != nil && !l.compared[both] {
			l.compared[both] = true
			checkWithin(d, limit, outer.Max, outer.MaxApplications, who.String()+" in queue "+above.path)
		}
	}
	return found
}

func checkWithin(d *decoder, limit *limitSpec, maximum quota, applications int64, whose string) {
	for _, name := range limit.Max.over(maximum) {
		d.MistakeAt(d.AtEntry(&limit.Max, name), "the limit of %s is above the %s of %s", limit.Max.show(name), maximum.show(name), whose).
			Advise("lower this limit or raise that one")
	}
	if applications > 0 && limit.MaxApplications > applications {
		d.ErrorAt(d.At(&limit.MaxApplications), "the limit of %d applications is above the %d of %s", limit.MaxApplications, applications, whose).
			Advise("lower this limit or raise that one")
	}
}
