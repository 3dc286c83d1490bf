package telemetry

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tidemark-dev/tidemark/schemas"
)

// Span is a finished piece of work for one pod.
type Span struct {
	Pod schemas.Pod
	// Lineage may be left out if the Tracer's Members know the pod.
	Lineage Lineage
	// Queue, User and Pools are what the span can be found by, besides its pod. Jaeger wants all
	// the tags of a search on one span, so each span carries as many as are known.
	Queue, User string
	Pools       []string
	Name        string
	// A zero Start or End means now.
	Start, End time.Time
	// Root makes this the span that all others of the pod hang from. It is recorded once.
	Root bool
	// Attributes with an empty string for a value are left out.
	Attributes []attribute.KeyValue
	// By is the pod that brought this about, if any. The span names it and links to its trace.
	By schemas.Pod
	// Error, if not empty, marks the span as failed.
	Error string
}

func (s *Span) attributes() []attribute.KeyValue {
	all := append([]attribute.KeyValue{
		attribute.String("k8s.namespace.name", s.Pod.Namespace),
		attribute.String("k8s.pod.name", s.Pod.Name),
		attribute.String("k8s.pod.uid", s.Pod.UID),
		attribute.String("tidemark.gang", s.Lineage.Gang.Name),
		attribute.String("tidemark.queue", s.Queue),
		attribute.String("tidemark.user", s.User),
	}, s.Attributes...)
	if s.By.Name != "" {
		all = append(all, attribute.String("tidemark.by", s.By.Namespace+"/"+s.By.Name))
	}
	return slices.DeleteFunc(all, func(a attribute.KeyValue) bool {
		return a.Value.Type() == attribute.STRING && a.Value.AsString() == ""
	})
}
