package state

import (
	"time"

	"github.com/tidemark-dev/tidemark/schemas"
)

// PoolStatus is a pool's standing, as last announced. It is keyed by the pool's name.
type PoolStatus struct {
	schemas.PoolChanged
	// Changed is when it was announced.
	Changed time.Time `json:"changed"`
}
