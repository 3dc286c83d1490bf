package server

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

func (s *API) status(*http.Request) (any, error) {
	now := time.Now()
	status := api.Status{Version: service.Version(), Now: now.UTC(), Asks: map[string]int{}, Placeholders: map[string]int{}, TraceURL: s.traceURL}
	status.View = s.mirror.read(now, func(r *records) {
		status.Problems = r.problems(&s.mirror.culler, now)
		status.Config, status.Pools, status.Buffers = r.version, len(r.pools), len(r.buffers)
		status.Queues, status.IdleGPUs = len(r.queues), r.ledger.IdleGPUs
		if root := r.queues[queuepath.Root]; root != nil {
			status.Running, status.ActiveUsers = root.Running, root.ActiveUsers
		}
		for _, signal := range r.signals {
			if signal.Ask.Placeholder {
				status.Placeholders[string(signal.Reason)]++
			} else {
				status.Asks[string(signal.Reason)]++
			}
		}
	})
	return status, nil
}

func (s *API) pools(*http.Request) (any, error) {
	var pools []*state.PoolStatus
	view := s.mirror.read(time.Now(), func(r *records) { pools = byKey(r.pools) })
	return listOf(view, pools), nil
}

func byKey[T any](values map[string]*T) []*T {
	sorted := make([]*T, 0, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		sorted = append(sorted, values[key])
	}
	return sorted
}
