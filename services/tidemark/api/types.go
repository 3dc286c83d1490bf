// Package api is Tidemark's read-only JSON API, and its client. It needs only NATS and Redis,
// holds no Lease and never reads the pods.
package api

import (
	"encoding/json"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// Prefix starts every path. Within it, fields are only added.
const Prefix = "/api/v1"

// View is part of every answer, and says how far it can be trusted.
type View struct {
	Stale  bool   `json:"stale"`
	Reason string `json:"reason,omitempty"`
	// AsOf is when the view was last known to be current.
	AsOf time.Time `json:"asOf,omitzero"`
}

// Status answers /status.
type Status struct {
	View    View   `json:"view"`
	Version string `json:"version"`
	// Config is the digest of the configuration in force.
	Config  string `json:"config,omitempty"`
	Pools   int    `json:"pools"`
	Buffers int    `json:"buffers"`
	// Asks counts the waiting pods by reason.
	Asks map[string]int `json:"asks"`
}

// List answers for a collection.
type List[T any] struct {
	View  View `json:"view"`
	Items []T  `json:"items"`
	// Total counts what matched, which may be more than Items holds.
	Total int `json:"total"`
}

// Buffer is an item of /buffers.
type Buffer struct {
	state.BufferStatus
	// Week holds the openings of the next seven days.
	Week []state.Opening `json:"week"`
}

// Ask answers /asks/{uid}.
type Ask struct {
	View View `json:"view"`
	// Signal is absent until the pod has been told why it waits.
	Signal *state.Signal `json:"signal,omitempty"`
	// Attempt and Grant come from Redis, and Incomplete says why they could not.
	Attempt    json.RawMessage `json:"attempt,omitempty"`
	Grant      json.RawMessage `json:"grant,omitempty"`
	Incomplete string          `json:"incomplete,omitempty"`
}

// failure is the body of any answer but 200.
type failure struct {
	Error string `json:"error"`
}
