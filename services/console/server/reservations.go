package server

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/services/console/api"
)

func (s *API) listReservations(request *http.Request) (any, error) {
	query, queryErr := parameters(request, "limit", "offset")
	wanted, pageErr := pageOf(query, defaultLimit)
	if err := cmp.Or(queryErr, pageErr); err != nil {
		return nil, err
	}
	var reservers []api.Reserver
	view := s.mirror.read(time.Now(), func(r *records) {
		for uid, attempt := range r.reserving {
			if signal := r.signals[uid]; signal != nil && attempt.Reserves != nil {
				reservers = append(reservers, api.Reserver{Ask: signal.Ask, Reservation: *attempt.Reserves})
			}
		}
	})
	slices.SortFunc(reservers, func(a, b api.Reserver) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Pod.UID, b.Pod.UID))
	})
	return paged(view, reservers, wanted), nil
}
