package server

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

func (s *API) status(*http.Request) (any, error) {
	status := api.Status{Version: service.Version(), Asks: map[string]int{}, TraceURL: s.traceURL}
	now := time.Now()
	status.View = s.mirror.read(now, func(r *records) {
		status.Problems = r.problems(&s.mirror.culler, now)
		status.Config, status.Pools, status.Buffers = r.version, len(r.pools), len(r.buffers)
		status.Queues, status.IdleGPUs = len(r.queues), r.ledger.IdleGPUs
		if root := r.queues[queuepath.Root]; root != nil {
			status.Running, status.ActiveUsers = root.Running, root.ActiveUsers
		}
		for _, signal := range r.signals {
			status.Asks[string(signal.Reason)]++
		}
	})
	return status, nil
}

func (s *API) pools(*http.Request) (any, error) {
	var pools []*state.PoolStatus
	view := s.mirror.read(time.Now(), func(r *records) { pools = byKey(r.pools) })
	return listOf(view, pools), nil
}

func (s *API) queues(*http.Request) (any, error) {
	queues := []*api.Queue{}
	view := s.mirror.read(time.Now(), func(r *records) { queues = slices.AppendSeq(queues, maps.Values(r.queues)) })
	// As plain text, root.a-b would come between root.a and root.a.x.
	slices.SortFunc(queues, func(a, b *api.Queue) int {
		return slices.Compare(strings.Split(a.Name, "."), strings.Split(b.Name, "."))
	})
	return listOf(view, queues), nil
}

func (s *API) notebooks(*http.Request) (any, error) {
	var known map[string]*state.Server
	view := s.mirror.read(time.Now(), func(r *records) { known = maps.Clone(r.servers) })
	items := make([]api.Notebook, 0, len(known))
	for key, r := range known {
		// That is how the culler keys a server without a pod.
		if strings.HasPrefix(key, state.PodlessPrefix) {
			key = ""
		}
		items = append(items, api.Notebook{
			PodUID: key, Source: r.Source, User: r.User, Name: r.Name, Status: r.Status, Why: r.Why,
			Started: r.Started, IdleSince: r.IdleSince, Stops: r.Stops, DryRun: r.DryRun,
		})
	}
	slices.SortFunc(items, func(a, b api.Notebook) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.User, b.User), cmp.Compare(a.Name, b.Name), cmp.Compare(a.PodUID, b.PodUID))
	})
	return listOf(view, items), nil
}

func byKey[T any](values map[string]*T) []*T {
	sorted := make([]*T, 0, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		sorted = append(sorted, values[key])
	}
	return sorted
}
