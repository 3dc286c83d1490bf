// Package queues answers from the configuration alone which queue a pod belongs to and
// which limits apply to it. It keeps no usage; package quota does.
package queues

import (
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Queue is a configured or dynamic queue, with inherited and templated settings resolved.
// Queues are compared by Path: a dynamic one is built anew on each lookup.
type Queue struct {
	Path   string
	Parent *Queue
	// Guaranteed uses Kubernetes names and units: "cpu" in millicores, not "vcore".
	Guaranteed resources.List
	config.Properties
}

// Limit is one quota that an account is held to.
type Limit struct {
	Scope schemas.Limit
	// Max uses Kubernetes names and units. An absent resource is unlimited; zero forbids it.
	Max resources.List
	// MaxApplications is 0 for no limit.
	MaxApplications int64
}
