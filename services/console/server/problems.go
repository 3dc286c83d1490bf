package server

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// A source is overdue after this many of its intervals, and this long besides.
	missedPasses, passGrace = 3, 5 * time.Minute
	// settleTime is what the culler gets to report after a start, an outage or an edit.
	settleTime = time.Minute
)

// cullSources returns the interval between passes of each source that is configured.
func (r *records) cullSources() map[string]time.Duration {
	sources := map[string]time.Duration{}
	if r.config == nil {
		return sources
	}
	for _, hub := range r.config.Settings.Culling.Hubs {
		sources[hub.URL] = hub.Every
	}
	if notebooks := r.config.Settings.Culling.Notebooks; notebooks != nil {
		sources[state.NotebooksSource] = notebooks.Every
	}
	return sources
}

// cullerWatch knows since when a report of the culler has been due. It outlasts a reading of STATE.
type cullerWatch struct {
	// version is that of the view's configuration.
	version string
	// changed is when the view last became current, or got that configuration.
	changed time.Time
	// configured is when the view first had each of its sources.
	configured map[string]time.Time
}

// restart notes that the view has become current, or has another configuration.
func (w *cullerWatch) restart(r *records, now time.Time) {
	configured := map[string]time.Time{}
	for name := range r.cullSources() {
		configured[name] = cmp.Or(w.configured[name], now)
	}
	*w = cullerWatch{r.version, now, configured}
}

// problems joins those of the services, the failing ones first. It is never nil.
func (r *records) problems(culler *cullerWatch, now time.Time) []state.Problem {
	problems := append(append([]state.Problem{}, r.configProblems...), r.ledger.Problems...)
	for _, source := range byKey(r.sources) {
		problems = append(problems, source.Problems...)
	}
	problems = append(problems, culler.unreported(r, now)...)
	slices.SortStableFunc(problems, func(a, b state.Problem) int { return order.TrueFirst(a.Failing, b.Failing) })
	return problems
}

// unreported keeps a culler that is not running from passing for one that finds nothing wrong.
// A source whose last pass failed has a problem of its own.
func (w *cullerWatch) unreported(r *records, now time.Time) (problems []state.Problem) {
	settled := w.version == r.version && now.Sub(w.changed) >= settleTime
	intervals := r.cullSources()
	for _, name := range slices.Sorted(maps.Keys(intervals)) {
		source := cmp.Or(r.sources[name], new(state.CullSource))
		if source.Error != "" || now.Sub(source.LastPass) < missedPasses*intervals[name]+passGrace {
			continue
		}
		problems = append(problems, state.Problem{
			Code: state.ProblemCullerBlind, Message: "The idle-culler has no current report on " + name, Fix: "if this lasts, check that it is running",
			Failing: settled && (!source.LastPass.IsZero() || now.Sub(w.configured[name]) >= passGrace),
		})
	}
	return problems
}
