package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// Gang says in sentences how a gang stands. It leaves out the gang's message, which its waiting members also have.
func Gang(g *api.Gang, now time.Time) []string {
	counts := []string{fmt.Sprint(g.Running, " running"), fmt.Sprint(g.Waiting, " waiting")}
	if g.Gated > 0 {
		counts = append(counts, fmt.Sprint(g.Gated, " gated"))
	}
	minimum := "Its minimum is not known yet"
	if g.Size > 0 {
		minimum = fmt.Sprint("Its minimum is ", g.Size)
	}
	sentences := []string{fmt.Sprintf("The gang %s has been %s for %s. %s, and it has %s: %s.",
		g.Name, g.Phase, wording.Roughly(max(0, now.Sub(g.Since))), minimum, wording.Count(g.Members, "member"), strings.Join(counts, ", "))}
	say := func(applies bool, format string, arguments ...any) {
		if applies {
			sentences = append(sentences, fmt.Sprintf(format, arguments...))
		}
	}
	needs, kept := withoutPods(g.Needs), withoutPods(g.Kept)
	say(g.Succeeded > 0, "It also counts %s that succeeded.", wording.Count(g.Succeeded, "member"))
	say(len(needs) > 0 && len(g.Lacks) == 0, "The gang needs %s, all at once.", needs)
	say(len(g.Lacks) > 0, "The gang needs %s, all at once, and lacks %s of the quota of %s.", cmp.Or(needs.String(), g.Needs.String()), g.Lacks, g.Limit)
	say(len(kept) > 0, "It keeps %s of quota for members that have no node yet.", kept)
	say(g.Domain != "", "Its nodes are in %s.", g.Domain)
	say(g.AsksAt.After(now), "Only some of its nodes came, so it asks for none for %s.", wording.Roughly(g.AsksAt.Sub(now)))
	say(g.StopsAt.After(now), "Unless it is whole again, its members are stopped in %s.", wording.Roughly(g.StopsAt.Sub(now)))
	return sentences
}

// withoutPods leaves out the one slot that every pod takes.
func withoutPods(list resources.List) resources.List {
	return slices.DeleteFunc(slices.Clone(list), func(a resources.Amount) bool { return a.Name == resources.Pods })
}

// wanted returns how much of a resource must fit the quota for the pod to start.
func (f Facts) wanted(resource string) int64 {
	if f.Needs != nil {
		return f.Needs.Get(resource)
	}
	return f.Signal.Wanted().Get(resource)
}

// asker is the subject of a sentence on what is wanted.
func (f Facts) asker() string {
	if f.Needs != nil {
		return "Its gang"
	}
	return "It"
}
