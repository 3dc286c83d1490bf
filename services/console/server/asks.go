package server

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// askFilters says whether a signal matches one value of a parameter of /asks.
var askFilters = map[string]func(*state.Signal, string) bool{
	"namespace": func(s *state.Signal, value string) bool { return s.Ask.Pod.Namespace == value },
	"name":      func(s *state.Signal, value string) bool { return s.Ask.Pod.Name == value },
	"user":      func(s *state.Signal, value string) bool { return s.Ask.User == value },
	"gang":      func(s *state.Signal, value string) bool { return s.Ask.Gang == value },
	"queue":     func(s *state.Signal, value string) bool { return queuepath.IsUnder(s.Ask.Queue, value) },
	"q": func(s *state.Signal, value string) bool {
		return mentions(value, s.Ask.Pod.Namespace+"/"+s.Ask.Pod.Name, s.Ask.Queue, s.Ask.User, s.Ask.Gang)
	},
}

func (s *API) listAsks(request *http.Request) (any, error) {
	query, queryErr := parameters(request, "namespace", "name", "queue", "user", "gang", "reason", "q", "fold", "placeholders", "limit", "offset")
	wanted, pageErr := pageOf(query, defaultLimit)
	fold, foldErr := chosen(query, "fold", "gangs")
	placeholders, placeholdersErr := chosen(query, "placeholders", "true")
	if err := cmp.Or(queryErr, pageErr, foldErr, placeholdersErr); err != nil {
		return nil, err
	}
	now := time.Now()
	asks, signals := api.Asks{Reasons: map[string]int{}}, []*state.Signal{}
	view := s.mirror.read(now, func(r *records) { signals = slices.AppendSeq(signals, maps.Values(r.signals)) })
	signals = slices.DeleteFunc(signals, func(signal *state.Signal) bool { return signal.Ask.Placeholder && !placeholders })
	signals = matching(signals, askFilters, query)
	for _, signal := range signals {
		asks.Reasons[string(signal.Reason)]++
	}
	if reasons := query["reason"]; reasons != nil {
		signals = slices.DeleteFunc(signals, func(signal *state.Signal) bool { return !slices.Contains(reasons, string(signal.Reason)) })
	}
	slices.SortFunc(signals, byAge)
	var folded map[string]int
	if fold {
		signals, folded = foldGangs(signals)
		asks.Folded = map[string]int{}
	}
	listed := paged(view, signals, wanted)
	asks.List = api.List[api.Waiting]{View: view, Items: make([]api.Waiting, len(listed.Items)), Total: listed.Total, Next: listed.Next}
	s.mirror.read(now, func(r *records) {
		for i, signal := range listed.Items {
			asks.Items[i] = api.Waiting{Signal: signal, Why: r.gistOf(signal, now), Promoted: r.promotions[signal.Ask.Pod.UID].At}
			if more := folded[signal.Ask.Pod.UID]; more > 0 {
				asks.Folded[signal.Ask.Pod.UID] = more
			}
		}
	})
	return asks, nil
}

// foldGangs keeps the first of a gang's members that have one reason, and counts the others under its UID.
func foldGangs(signals []*state.Signal) (kept []*state.Signal, folded map[string]int) {
	first, folded := map[[3]string]string{}, map[string]int{}
	for _, signal := range signals {
		alike := [3]string{signal.Ask.Pod.Namespace, signal.Ask.Gang, string(signal.Reason)}
		if uid, seen := first[alike]; seen && signal.Ask.Gang != "" {
			folded[uid]++
		} else {
			first[alike], kept = signal.Ask.Pod.UID, append(kept, signal)
		}
	}
	return kept, folded
}

// byAge is the order of cluster.CompareAge.
func byAge(a, b *state.Signal) int {
	if order := a.Created.Compare(b.Created); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Ask.Pod.Name, b.Ask.Pod.Name), cmp.Compare(a.Ask.Pod.UID, b.Ask.Pod.UID))
}

func (s *API) ask(request *http.Request) (any, error) {
	uid, err := checkedUID(request)
	if err != nil {
		return nil, err
	}
	var ask api.Ask
	ask.View = s.mirror.read(time.Now(), func(r *records) { ask.Signal = r.signals[uid] })
	fields, err := s.asks.Get(request.Context(), uid)
	maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool { return !json.Valid(value) })
	ask.Attempt, ask.Grant = fields[string(state.KindAttempt)], fields[string(state.KindGrant)]
	if err == nil && ask.Signal == nil {
		ask.Story, err = s.asks.Story(request.Context(), uid)
	}
	if err != nil {
		ask.Incomplete = withoutRedis
	}
	if ask.Signal == nil && ask.Attempt == nil && ask.Grant == nil && ask.Story == nil {
		if err != nil {
			return nil, storiesAway(ask.View, "UID")
		}
		return nil, notWaiting(ask.View, "UID")
	}
	return ask, nil
}

// notWaiting does not take a pod's absence from a stale view for an answer.
func notWaiting(view api.View, by string) error {
	if view.Stale {
		return refusal{http.StatusServiceUnavailable, "cannot tell whether that pod waits: " + view.Reason}
	}
	return refusal{http.StatusNotFound, "no waiting pod has that " + by + ", and no story is kept under it"}
}
