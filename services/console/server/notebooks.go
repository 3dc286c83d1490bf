package server

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

func (s *API) notebooks(w http.ResponseWriter, _ *http.Request) {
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
	answer(w, http.StatusOK, api.List[api.Notebook]{View: view, Items: items, Total: len(items)})
}
