package placement

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

func withTerms(affinity, antiAffinity []cluster.PodTerm) *cluster.Pod {
	return &cluster.Pod{Namespace: "ns", Constraints: &cluster.Constraints{Affinity: affinity, AntiAffinity: antiAffinity}}
}

func TestRequiredAffinityCostsInProportionToItsTerms(t *testing.T) {
	cost := func(count int) float64 {
		pod := withTerms(times(count, func(i int) cluster.PodTerm {
			return cluster.PodTerm{Selector: withLabel(fmt.Sprint("k", i), "v"), TopologyKey: fmt.Sprint("t", i)}
		}), nil)
		return testing.AllocsPerRun(1, func() { New().Acquire(pod) })
	}
	assert.Less(t, cost(32), 6*cost(8))
}

func TestABlockedPodIsNotCountedFor(t *testing.T) {
	r := newRig(t)
	pod := withTerms([]cluster.PodTerm{{Selector: lacking(), TopologyKey: host}}, nil)
	pod.Constraints.Unsupported = "more than 32 terms"
	shape := r.Acquire(pod)
	assert.Contains(t, r.Obstacle(shape), "cannot check more than 32 terms")
	assert.Nil(t, r.Find(shape))
	assert.Empty(t, r.counters.filed)
}

func TestThousandsOfTermsOnANodeAreHonouredAndCountAsFew(t *testing.T) {
	terms := times(2000, func(i int) cluster.PodTerm {
		key := fmt.Sprint("k", i)
		return cluster.PodTerm{Selector: lacking(key, "exempt"), TopologyKey: []string{host, key}[i%2]}
	})
	heavy := withTerms(nil, append(terms, cluster.PodTerm{Selector: withLabel("app", "web"), TopologyKey: "rack"}))
	r := newRig(t)
	r.Add(heavy, "a1")
	shape := r.ask("")
	exempt := r.Acquire(&cluster.Pod{Namespace: "ns", Labels: "exempt=,"})
	assert.Equal(t, []string{"a2", "a1"}, []string{nameOf(r.Find(shape)), nameOf(r.Find(exempt))})
	require.Equal(t, 1, len(r.existingTermsOn(shape)))

	r.apply(node("a1", "rack: r", ""), node("a2", "rack: r", ""))
	assert.Equal(t, "b1", nameOf(r.Find(shape)), "a term counts from when its node has the topology")
	r.Remove(heavy, "a1")
	assert.Empty(t, r.existingTerms.byKey)
	assert.Empty(t, r.existingTerms.index.filed)
}

func TestATermIsFiledInProportionToItsLength(t *testing.T) {
	r := newRig(t)
	selector := lacking("app")
	selector.MatchExpressions[0].Operator, selector.MatchExpressions[0].Values = "In", numbered("app", 16)
	r.Add(withTerms(nil, []cluster.PodTerm{{Selector: selector, Namespaces: numbered("ns", 16), TopologyKey: host}}), "a1")
	assert.LessOrEqual(t, len(r.existingTerms.index.filed), 32)
	assert.Equal(t, "a2", nameOf(r.Find(r.Acquire(&cluster.Pod{Namespace: "ns3", Labels: "app=app7,"}))))
	assert.Equal(t, "a1", nameOf(r.Find(r.Acquire(&cluster.Pod{Namespace: "other", Labels: "app=app7,"}))))
}

func TestCapacityOfHugeNodesDoesNotWrap(t *testing.T) {
	c, names := New(), numbered("n", 9)
	for _, name := range names {
		c.SetNode(name, &cluster.Node{Name: name, Allocatable: resources.List{{Name: "memory", Value: resources.MaxValue - 1}}})
	}
	assert.Equal(t, resources.MaxValue, c.Capacity().Get("memory"))
	for _, name := range names[1:] {
		c.SetNode(name, nil)
	}
	assert.Equal(t, resources.MaxValue-1, c.Capacity().Get("memory"))
}
