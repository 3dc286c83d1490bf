package api

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// notebooksSource is the culler's name for the Notebook objects.
	notebooksSource = "notebooks"
	// A source is overdue after this many of its intervals, and this long besides.
	missedPasses, passGrace = 3, 5 * time.Minute
)

// problems joins the watcher's and the culler's, the failing ones first. It is never nil.
func (r *records) problems(now time.Time) []state.Problem {
	problems := append([]state.Problem{}, r.configProblems...)
	for _, source := range byKey(r.sources) {
		problems = append(problems, source.Problems...)
	}
	if r.config != nil {
		culling := &r.config.Settings.Culling
		for i := range culling.Hubs {
			problems = append(problems, r.unreported(culling.Hubs[i].URL, &culling.Hubs[i].CullPolicy, now)...)
		}
		if culling.Notebooks != nil {
			problems = append(problems, r.unreported(notebooksSource, &culling.Notebooks.CullPolicy, now)...)
		}
	}
	slices.SortStableFunc(problems, func(a, b state.Problem) int {
		switch {
		case a.Failing == b.Failing:
			return 0
		case a.Failing:
			return -1
		default:
			return 1
		}
	})
	return problems
}

// unreported keeps a culler that is not running from passing for one that finds nothing wrong.
// It does not fail, since it is also so for a moment after each start.
func (r *records) unreported(name string, policy *config.CullPolicy, now time.Time) []state.Problem {
	if source := r.sources[name]; source != nil && (source.Error != "" || now.Sub(source.LastPass) < missedPasses*policy.Every+passGrace) {
		return nil
	}
	return []state.Problem{{
		Code: state.ProblemCullerBlind, Message: "The idle-culler has no current report on " + name, Fix: "if this lasts, check that it is running",
	}}
}
