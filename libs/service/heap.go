package service

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets a heap double between collections. For a small one that means collecting all the time
// during a burst, and for the view of a large cluster, which is nearly all live, twice the memory.
const (
	leastGarbage = 48 << 20
	// garbagePercent is the growth that is allowed to a large heap.
	garbagePercent = 20
	paceEvery      = 250 * time.Millisecond
)

func collectionPercent(live uint64) int {
	// The runtime counts a heap as 4 MiB at least.
	return int(max(garbagePercent, 100*leastGarbage/max(live, 4<<20)))
}

// PaceCollections sets the collector's target from the size of the heap, unless GOGC does, until the context ends.
func PaceCollections(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	ticker := time.NewTicker(paceEvery)
	defer ticker.Stop()
	for percent := 0; ; {
		metrics.Read(live)
		// Setting it stops the world, so small changes are not worth it.
		if wanted := collectionPercent(live[0].Value.Uint64()); wanted == garbagePercent && percent != wanted || 10*wanted < 9*percent || 10*wanted > 12*percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}
