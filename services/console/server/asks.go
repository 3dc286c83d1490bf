package server

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// maxFilterValues bounds the work of one request.
const maxFilterValues = 32

// askFilters says whether a signal matches one value of a parameter of /asks.
var askFilters = map[string]func(*state.Signal, string) bool{
	"namespace": func(s *state.Signal, value string) bool { return s.Ask.Pod.Namespace == value },
	"name":      func(s *state.Signal, value string) bool { return s.Ask.Pod.Name == value },
	"user":      func(s *state.Signal, value string) bool { return s.Ask.User == value },
	"queue":     func(s *state.Signal, value string) bool { return queuepath.IsUnder(s.Ask.Queue, value) },
	"q": func(s *state.Signal, value string) bool {
		return slices.ContainsFunc([]string{s.Ask.Pod.Namespace + "/" + s.Ask.Pod.Name, s.Ask.Queue, s.Ask.User}, func(field string) bool {
			return strings.Contains(strings.ToLower(field), strings.ToLower(value))
		})
	},
}

// parameters returns a request's query, which may have the known names only.
func parameters(request *http.Request, known ...string) (url.Values, error) {
	query, err := url.ParseQuery(request.URL.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("the query cannot be read: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("unknown parameter %.40q: want %s", name, strings.Join(known, ", "))
		}
		if len(query[name]) > maxFilterValues {
			return nil, fmt.Errorf("%s may be given at most %d times", name, maxFilterValues)
		}
	}
	return query, nil
}

func number(query url.Values, name string, otherwise, least, most int) (int, error) {
	value, err := strconv.Atoi(cmp.Or(query.Get(name), strconv.Itoa(otherwise)))
	if err != nil || value < least || value > most {
		return 0, fmt.Errorf("%s must be from %d to %d", name, least, most)
	}
	return value, nil
}

func (s *API) listAsks(w http.ResponseWriter, request *http.Request) {
	query, queryErr := parameters(request, "namespace", "name", "queue", "user", "reason", "q", "limit", "offset")
	limit, limitErr := number(query, "limit", defaultLimit, 1, api.MaxLimit)
	offset, offsetErr := number(query, "offset", 0, 0, math.MaxInt32)
	if err := cmp.Or(queryErr, limitErr, offsetErr); err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	asks, signals := api.Asks{Reasons: map[string]int{}}, []*state.Signal{}
	asks.View = s.mirror.read(time.Now(), func(r *records) { signals = slices.AppendSeq(signals, maps.Values(r.signals)) })
	for name, matches := range askFilters {
		if values := query[name]; values != nil {
			signals = slices.DeleteFunc(signals, func(signal *state.Signal) bool {
				return !slices.ContainsFunc(values, func(value string) bool { return matches(signal, value) })
			})
		}
	}
	for _, signal := range signals {
		asks.Reasons[string(signal.Reason)]++
	}
	if reasons := query["reason"]; reasons != nil {
		signals = slices.DeleteFunc(signals, func(signal *state.Signal) bool { return !slices.Contains(reasons, string(signal.Reason)) })
	}
	slices.SortFunc(signals, byAge)
	asks.Total, signals = len(signals), signals[min(offset, len(signals)):]
	asks.Items = signals[:min(limit, len(signals))]
	if len(signals) > limit {
		asks.Next = offset + limit
	}
	answer(w, http.StatusOK, asks)
}

// byAge is the order of cluster.CompareAge.
func byAge(a, b *state.Signal) int {
	if order := a.Created.Compare(b.Created); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Ask.Pod.Name, b.Ask.Pod.Name), cmp.Compare(a.Ask.Pod.UID, b.Ask.Pod.UID))
}

func (s *API) queues(w http.ResponseWriter, _ *http.Request) {
	queues := []*api.Queue{}
	view := s.mirror.read(time.Now(), func(r *records) { queues = slices.AppendSeq(queues, maps.Values(r.queues)) })
	// As plain text, root.a-b would come between root.a and root.a.x.
	slices.SortFunc(queues, func(a, b *api.Queue) int {
		return slices.Compare(strings.Split(a.Name, "."), strings.Split(b.Name, "."))
	})
	answer(w, http.StatusOK, api.List[*api.Queue]{View: view, Items: queues, Total: len(queues)})
}
