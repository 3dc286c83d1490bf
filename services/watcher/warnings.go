package watcher

import (
	"log/slog"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/queues"
)

// warnings observes a kind, and warns once of whatever cannot be read in an object, for as long as it stays so.
type warnings struct {
	log *slog.Logger
	// said holds the causes that stand, by key.
	said map[string][]string
}

func (w *warnings) observe(key string, value any, _, _ bool) {
	before := w.said[key]
	w.forget(key)
	warn := func(cause, message string, args ...any) {
		w.said[key] = append(w.said[key], cause)
		if !slices.Contains(before, cause) {
			w.log.Warn(message, args...)
		}
	}
	unreadable := func(what, problem string) {
		if problem != "" {
			warn(what, "cannot read "+what+", so any pod may ask for a node: "+problem)
		}
	}
	switch value := value.(type) {
	case *cluster.Namespace:
		for _, problem := range queues.NamespaceProblems(value) {
			warn(problem, "a namespace's "+problem, "namespace", key)
		}
	case *cluster.NodeGroup:
		unreadable("the "+value.Kind+" "+key, value.Problem)
	case *cluster.AutoscalerStatus:
		unreadable("Cluster Autoscaler's status in "+key, value.Problem)
	}
}

func (w *warnings) forget(key string) { delete(w.said, key) }
