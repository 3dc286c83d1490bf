package server

import (
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// maxCatchUp is how long services that are at work get to report on what they found. One pod that cannot be
// given a reason must not keep the view stale.
const maxCatchUp = 10 * time.Second

// reading is one pass over STATE. After a loss of STATE the watcher is in sync seconds before the others have
// said anything, and until then the records would tell of a cluster in which nothing runs or waits.
type reading struct {
	*records
	// head is the last sequence from before the reading began.
	head  uint64
	whole bool

	// beats has when NATS stored the last heartbeat of each service.
	beats map[state.Kind]time.Time
	// atWork is when they were first all found at work, and backlog has the UIDs of the asks of that moment.
	atWork   time.Time
	backlog  []string
	attempts map[string]*state.Attempt
}

func newReading(head uint64) *reading {
	return &reading{records: newRecords(), head: head, beats: map[state.Kind]time.Time{}, attempts: map[string]*state.Attempt{}}
}

func (r *reading) take(delivery bus.Delivery) {
	switch r.apply(delivery.Record); {
	case r.whole:
	case delivery.Record.Kind == state.KindAttempt:
		state.Mirror(r.attempts, delivery.Record)
	case slices.Contains(state.Heartbeats, delivery.Record.Kind):
		r.beats[delivery.Record.Kind] = delivery.Stored
	}
}

// lacks is asked at each heartbeat of a watcher that is in sync. It says why the reading is not whole, or nothing from then on.
func (r *reading) lacks(heartbeat bus.Delivery) string {
	if r.whole {
		return ""
	}
	silent := slices.DeleteFunc(slices.Clone(state.Heartbeats), func(kind state.Kind) bool {
		stored, heard := r.beats[kind]
		return heard && heartbeat.Stored.Sub(stored) <= maxSilence
	})
	if len(silent) > 0 {
		return notAtWork(silent)
	}
	if r.atWork.IsZero() {
		r.atWork, r.backlog = heartbeat.Arrived, r.pods.asks()
	}
	if covered := r.coversBacklog() && r.coversSettings(); !covered && heartbeat.Arrived.Sub(r.atWork) < maxCatchUp {
		return "the services are catching up with the cluster"
	}
	r.whole, r.backlog, r.attempts = true, nil, nil
	return ""
}

// coversBacklog reports whether each of those asks has a seat, or else has its reason and is counted in its queue.
func (r *reading) coversBacklog() bool {
	queued := 0
	for _, uid := range r.backlog {
		switch attempt, signal := r.attempts[uid], r.signals[uid]; {
		case !r.pods.byUID[uid].ask || attempt != nil && attempt.Charged():
		case attempt == nil || signal == nil:
			return false
		case attempt.Account.Queue != "" && !signal.Ask.Placeholder:
			queued++
		}
	}
	root := r.queues[queuepath.Root]
	return queued == 0 || root != nil && root.Waiting >= queued
}

func (r *reading) coversSettings() bool {
	return r.config == nil ||
		!slices.ContainsFunc(r.config.Settings.Pools, func(pool config.Pool) bool { return r.pools[pool.Name] == nil }) &&
			!slices.ContainsFunc(r.config.Settings.Buffers, func(buffer config.Buffer) bool { return r.buffers[buffer.Name] == nil })
}

func notAtWork(heartbeats []state.Kind) string {
	services := make([]string, len(heartbeats))
	for i, kind := range heartbeats {
		services[i] = string(kind.Publisher())
	}
	return "no " + strings.Join(services, " or ") + " is at work"
}
