package quota

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const queuesFile = `partitions: [{name: default, placementrules: [{name: tag, value: namespace, create: true}], queues: [{name: root, submitacl: "*",
  limits: [{users: ["*"], maxresources: {vcore: 8}, maxapplications: 3}],
  queues: [{name: a, resources: {max: {vcore: 20}, guaranteed: {vcore: 4, memory: 8}}, properties: {application.sort.policy: fair}}]}]}]`

func openPolicy(t *testing.T) *Policy {
	var policy Policy
	require.NoError(t, policy.SetConfig(&state.Config{Version: "1", Queues: []byte(queuesFile)}))
	require.True(t, policy.Reopen())
	return &policy
}

func TestWhatComesAndGoesLeavesNothingBehind(t *testing.T) {
	books, random := openPolicy(t).Books, rand.New(rand.NewPCG(1, 1))
	anchor := books.Open(cluster.Account{Queue: "root.a", User: "u0"})
	var undo []func()
	for range 300 {
		book := books.Open(cluster.Account{
			Queue: []string{"root.a", "root.dynamic"}[random.IntN(2)], User: fmt.Sprint("u", random.IntN(4)),
			Application: []string{"", "ns/x", "ns/y"}[random.IntN(3)],
		})
		load := Load{
			Requests: resources.List{{Name: resources.CPU, Value: 1 + random.Int64N(9)}}, Priority: random.Int32N(3),
			Phase: Phase(random.IntN(4)), Placeholder: random.IntN(4) == 0,
		}
		book.Charge(load)
		book.Hold(load)
		book.Promise(load)
		undo = append(undo, func() { book.Unpromise(load); book.Unhold(load); book.Refund(load); books.Close(book) })
	}
	for _, i := range random.Perm(len(undo)) {
		undo[i]()
	}
	for _, meter := range anchor.Meters {
		assert.Equal(t, meter.Max, meter.RoomFor(Ask{Load: Load{Placeholder: true}}), meter.Resource)
		assert.Empty(t, meter.running)
		assert.Empty(t, meter.byPriority)
		assert.Empty(t, meter.leaving)
	}
	assert.Zero(t, anchor.Queue.Share())
	assert.Empty(t, anchor.Queue.preemptible)
	assert.Len(t, anchor.Queue.Parent.children, 1)
	books.Close(anchor)
	assert.Empty(t, books.applications)
	assert.Empty(t, books.open)
	assert.Empty(t, books.scopes)
	assert.Empty(t, books.queues)
}

func TestOnlyALimitInUseCostsARecount(t *testing.T) {
	policy := openPolicy(t)
	limited := func(name, cpu string) *cluster.Namespace {
		return &cluster.Namespace{Name: name, Annotations: map[string]string{"yunikorn.apache.org/namespace.quota": `{"cpu":"` + cpu + `"}`}}
	}
	policy.SetNamespace("idle", limited("idle", "1"))
	assert.False(t, policy.Reopen())

	policy.Books.Open(cluster.Account{Queue: "root.busy"})
	policy.SetNamespace("busy", limited("busy", "1"))
	assert.True(t, policy.Reopen())

	require.Error(t, policy.SetConfig(&state.Config{Version: "2", Queues: []byte("nonsense: [")}))
	assert.False(t, policy.Reopen())
	assert.Equal(t, "1", policy.Version)
}
