package server

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// notebookFilters says whether a server matches one value of a parameter of /servers.
var notebookFilters = map[string]func(api.Notebook, string) bool{
	"q": func(n api.Notebook, value string) bool { return mentions(value, n.User, n.Name, string(n.Status)) },
}

func (s *API) notebooks(request *http.Request) (any, error) {
	query, queryErr := searchOf(request)
	wanted, pageErr := pageOf(query, everything)
	soonestFirst, orderErr := chosen(query, "order", "stops")
	if err := cmp.Or(queryErr, pageErr, orderErr); err != nil {
		return nil, err
	}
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
			Warned: !r.Warned.IsZero(), Extensions: r.Extensions, ExtendedUntil: r.ExtendedUntil,
		})
	}
	items = matching(items, notebookFilters, query)
	slices.SortFunc(items, func(a, b api.Notebook) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.User, b.User), cmp.Compare(a.Name, b.Name), cmp.Compare(a.PodUID, b.PodUID))
	})
	if soonestFirst {
		slices.SortStableFunc(items, func(a, b api.Notebook) int {
			return cmp.Or(order.FalseFirst(a.Stops.IsZero(), b.Stops.IsZero()), a.Stops.Compare(b.Stops))
		})
	}
	return paged(view, items, wanted), nil
}
