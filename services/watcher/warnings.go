package watcher

import (
	"log/slog"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/queues"
)

// namespaceCheck observes namespaces, and warns once of each quota annotation that cannot be read.
type namespaceCheck struct {
	log  *slog.Logger
	said map[string][]string
}

func newNamespaceCheck(log *slog.Logger) *namespaceCheck {
	return &namespaceCheck{log: log, said: map[string][]string{}}
}

func (c *namespaceCheck) observe(value any, _, _ bool) {
	namespace := value.(*cluster.Namespace)
	problems := queues.NamespaceProblems(namespace)
	for _, problem := range problems {
		if !slices.Contains(c.said[namespace.Name], problem) {
			c.log.Warn("a namespace's "+problem, "namespace", namespace.Name)
		}
	}
	c.said[namespace.Name] = problems
}

func (c *namespaceCheck) forget(name string) { delete(c.said, name) }
