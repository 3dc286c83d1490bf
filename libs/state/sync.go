package state

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// WatcherHeartbeat says whether the watcher's view is whole. Everything that the watcher knew is ahead of it in the stream.
type WatcherHeartbeat struct {
	// Synced is false while the watcher is listing or cannot watch. No service acts on such a view.
	Synced bool `json:"synced"`
	// Answered is the last SyncRequest that no earlier write to a pod or a resource claim is missing for.
	Answered string `json:"answered,omitempty"`
	// At is the API server's clock, by which usage is counted. It is zero while counting must wait.
	At time.Time `json:"at,omitzero"`
	// EndingsSince is from when the stream has the ending of every pod that a watcher saw end.
	EndingsSince time.Time `json:"endingsSince,omitzero"`
	// PodsVersion is the resourceVersion from which the next watcher asks for the deletions that it has missed. It is set along with At.
	PodsVersion string `json:"podsVersion,omitempty"`
}

// Heartbeat says that a service is at work. It is for people, and tells the watcher that the statuses of queues are current.
type Heartbeat struct{}

// HeartbeatInterval is how often a service that is at work says so.
const HeartbeatInterval = 2 * time.Second

// Heartbeats has a kind for each service that scheduling needs, but for the watcher, which has the WatcherHeartbeat.
var Heartbeats = []Kind{KindCoreHeartbeat, KindAccountantHeartbeat, KindSignalerHeartbeat}

// SyncRequest is a new core that has no whole journal, asking to see every bind and allocation that its predecessor made.
type SyncRequest struct {
	ID string `json:"id"`
}

// Progress says how far the core has decided: as of Sequence, every waiting ask is over its
// quota or fits no node. The attempts that say so are ahead of it in the stream.
type Progress struct {
	Sequence uint64 `json:"sequence,string"`
	// Devices is what the devices of all slices would be charged. It adds to the size of the cluster, by which shares are measured.
	Devices resources.List `json:"devices,omitempty"`
}

// Config is the last valid configuration. The watcher always publishes one, empty if need be.
// The files travel as text, so that there is one parser and no second format.
type Config struct {
	// Version is a digest of all the rest.
	Version  string `json:"version"`
	Queues   []byte `json:"queues,omitempty"`
	Settings []byte `json:"settings,omitempty"`
	// Objects has the queues that Queue objects have in force, parents first. config.ParsePublished adds them to the files'.
	Objects []cluster.QueueSpec `json:"objects,omitempty"`
}
