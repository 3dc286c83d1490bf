package server

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/console/explain"
)

// claims holds the resource claims, by namespace/name, and which of them each waiting pod names.
type claims struct {
	facts map[string]*explain.ClaimFacts
	ofPod map[string]*cluster.PodDevices
}

func newClaims() claims {
	return claims{facts: map[string]*explain.ClaimFacts{}, ofPod: map[string]*cluster.PodDevices{}}
}

func (c claims) set(key string, claim *cluster.ResourceClaim) {
	if delete(c.facts, key); claim != nil {
		c.facts[key] = explain.FactsOfClaim(claim)
	}
}

func (c claims) notePod(record state.Record) {
	delete(c.ofPod, record.Key)
	if pod := state.ValueOf[cluster.Pod](record); pod != nil && pod.Devices != nil && pod.IsAsk() {
		c.ofPod[record.Key] = pod.Devices
	}
}

func (c claims) describe(pod schemas.Pod) []api.Claim {
	return explain.Claims(c.ofPod[pod.UID], func(name string) (*explain.ClaimFacts, error) { return c.facts[pod.Namespace+"/"+name], nil })
}

// listClaims puts first those that lack their devices.
func (s *API) listClaims(request *http.Request) (any, error) {
	query, queryErr := parameters(request, "q", "limit", "offset")
	wanted, pageErr := pageOf(query, defaultLimit)
	if err := cmp.Or(queryErr, pageErr); err != nil {
		return nil, err
	}
	var facts map[string]*explain.ClaimFacts
	view := s.mirror.read(time.Now(), func(r *records) { facts = maps.Clone(r.claims.facts) })
	keys := matching(slices.Collect(maps.Keys(facts)), map[string]func(string, string) bool{
		"q": func(key, value string) bool { return mentions(value, key) },
	}, query)
	slices.SortFunc(keys, func(a, b string) int {
		return cmp.Or(order.FalseFirst(facts[a].Settled(), facts[b].Settled()), cmp.Compare(a, b))
	})
	listed := paged(view, keys, wanted)
	list := api.List[api.ListedClaim]{View: view, Items: make([]api.ListedClaim, len(listed.Items)), Total: listed.Total, Next: listed.Next}
	for i, key := range listed.Items {
		namespace, name, _ := strings.Cut(key, "/")
		list.Items[i] = api.ListedClaim{Namespace: namespace, Claim: facts[key].Describe(name)}
	}
	return list, nil
}
