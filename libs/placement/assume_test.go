package placement

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestAReservedVolumeIsKeptFromOthers(t *testing.T) {
	r := newRig(t, manualClass, waitingClaim("c"), waitingClaim("d"), spare("large", "9", "b", ""), spare("small", "2", "b", ""), waitingClaim("e"))
	assume := func(claim string) *Assumption { return r.AssumeVolumes(r.ask(uses(claim)), r.Node("b1")) }
	first, sharer := assume("c"), assume("c")
	assert.Equal(t, []VolumeWrite{{Namespace: "ns", Claim: "c", ClaimUID: "c", Volume: "small", Node: "b1"}}, first.Writes)
	assert.Equal(t, first.Writes, sharer.Writes)
	assert.Equal(t, "large", assume("d").Writes[0].Volume)

	late := r.ask(uses("e"))
	r.ForgetVolumes(first)
	require.Nil(t, r.Find(late))
	r.TakeWoken()
	r.ForgetVolumes(sharer)
	assert.Contains(t, r.TakeWoken(), late)
	assert.NotNil(t, r.Find(late))
	assert.Nil(t, r.AssumeVolumes(r.ask(""), r.Node("b1")))
}

func TestPodsThatShareAClaimFollowItsNode(t *testing.T) {
	r := newRig(t, lateClass("d", ""), waitingClaim("c"))
	shape := r.ask(uses("c"))
	assumption := r.AssumeVolumes(shape, r.Node("b1"))
	assert.Equal(t, "b1", r.Find(shape).Name)
	r.ForgetVolumes(assumption)
	assert.Equal(t, "a1", r.Find(shape).Name)
}

func TestProgress(t *testing.T) {
	selected := func(node string) string {
		return claim("c", "annotations: {volume.kubernetes.io/selected-node: "+node+"}", "storageClassName: late")
	}
	provision, existing := []string{lateClass("d", "")}, []string{manualClass, spare("c", "2", "b", "")}
	for name, c := range map[string]struct {
		given, then []string
		deleted     state.Record
		ready       bool
		failure     string
	}{
		"provisioning":             {given: provision, then: []string{selected("b1")}},
		"the write is not seen":    {given: provision, then: []string{claim("c", "", "storageClassName: late, volumeMode: Block")}},
		"the volume is not seen":   {given: provision, then: []string{boundClaim("c", "")}},
		"provisioned":              {given: provision, then: []string{boundClaim("c", ""), disk("c", "", inZone("b"))}, ready: true},
		"provisioned out of reach": {given: provision, then: []string{boundClaim("c", ""), disk("c", "", inZone("a"))}, failure: "cannot reach"},
		"the provisioner gives up": {given: provision, then: []string{selected("b1"), waitingClaim("c")}, failure: "could not be provisioned"},
		"another node is selected": {given: provision, then: []string{selected("a1")}, failure: "could not be provisioned"},
		"the claim goes":           {given: provision, deleted: state.Record{Kind: state.KindClaim, Key: "ns/c"}, failure: "was deleted"},
		"the node goes":            {given: provision, deleted: state.Record{Kind: state.KindNode, Key: "b1"}, failure: "went away"},
		"earmarked":                {given: existing, then: []string{spare("c", "2", "b", "claimRef: {namespace: ns, name: c, uid: c}")}},
		"bound":                    {given: existing, then: []string{boundClaim("c", "")}, ready: true},
		"taken":                    {given: existing, then: []string{spare("c", "2", "b", "claimRef: {namespace: ns, name: d}")}, failure: "deleted or taken"},
		"the volume goes":          {given: existing, deleted: state.Record{Kind: state.KindVolume, Key: "c"}, failure: "deleted or taken"},
	} {
		r := newRig(t, append(c.given, waitingClaim("c"))...)
		assumption := r.AssumeVolumes(r.ask(uses("c")), r.Node("b1"))
		for _, object := range c.then {
			r.TakeChangedAssumptions()
			r.apply(object)
		}
		r.Apply(c.deleted)
		assert.Equal(t, []*Assumption{assumption}, r.TakeChangedAssumptions(), name)
		ready, failure := r.Progress(assumption)
		assert.Equal(t, c.ready, ready, name)
		assert.Equal(t, c.failure == "", failure == "", name)
		assert.Contains(t, failure, c.failure, name)
	}
}
