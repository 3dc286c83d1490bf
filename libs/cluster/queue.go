package cluster

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Tidemark's own API. Both resources are cluster-scoped, and a cluster may lack their definitions.
var (
	API          = schema.GroupVersion{Group: "tidemark.dev", Version: "v1"}
	Queues       = API.WithResource("queues")
	WarmRequests = API.WithResource("warmrequests")
)

// Queue is one generation of a Queue object.
type Queue struct {
	Name       string    `json:"name"`
	UID        string    `json:"uid,omitempty"`
	Generation int64     `json:"generation,omitempty"`
	Created    time.Time `json:"created,omitzero"`
	Spec       QueueSpec `json:"spec,omitzero"`
	// Problem says why the object cannot be read, in which case Spec is empty.
	Problem string `json:"problem,omitempty"`
}

// QueueSpec is the queue that an object declares. It has nothing with which a queue could gain on its
// siblings or slip a limit above it: no priority, no preemption policy, no hold and no limit for groups.
type QueueSpec struct {
	// Path is the parent's, in lower case, and the object's name.
	Path            string         `json:"path"`
	Guaranteed      resources.List `json:"guaranteed,omitempty"`
	Max             resources.List `json:"max,omitempty"`
	MaxApplications int64          `json:"maxApplications,omitempty"`
	// Users and Groups may use the queue, besides those whom a queue above it admits. "*" is everyone.
	Users      []string    `json:"users,omitempty"`
	Groups     []string    `json:"groups,omitempty"`
	UserLimits []UserLimit `json:"userLimits,omitempty"`
	// SortPolicy is fifo, fair, or empty for the parent's.
	SortPolicy string `json:"sortPolicy,omitempty"`
}

// UserLimit gives each of its users the same amount. "*" is each user whom no limit of the queue names.
type UserLimit struct {
	Users           []string       `json:"users"`
	Max             resources.List `json:"max,omitempty"`
	MaxApplications int64          `json:"maxApplications,omitempty"`
}
