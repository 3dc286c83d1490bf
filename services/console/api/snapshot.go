package api

import (
	"encoding/json"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// SnapshotTimeout bounds the reading and sending of a Snapshot.
const SnapshotTimeout = 2 * time.Minute

// Snapshot answers /snapshot, for `tidemark diff`. Its records are internal, and change between releases.
type Snapshot struct {
	View View `json:"view"`
	// Release is the console's, and Time is by its clock.
	Release string    `json:"release"`
	Time    time.Time `json:"time"`
	// Records are in the order of STATE, so a later one replaces an earlier one of its kind and key.
	Records []SnapshotRecord `json:"records"`
}

// SnapshotRecord is a record of STATE. A deletion has no value.
type SnapshotRecord struct {
	Kind  state.Kind      `json:"kind"`
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value,omitzero"`
}
