package server

import (
	"github.com/tidemark-dev/tidemark/libs/cluster"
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
