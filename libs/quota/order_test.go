package quota

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const orderedQueues = `partitions: [{name: default, queues: [{name: root, queues: [{name: org, resources: {max: {vcore: 100}}, queues: [
  {name: plain}, {name: owed, resources: {guaranteed: {vcore: 6}}}, {name: fair, properties: {application.sort.policy: fair}},
  {name: up, properties: {priority.offset: "2"}}, {name: safe, properties: {preemption.policy: disabled}},
  {name: flat, properties: {application.sort.priority: disabled, application.sort.policy: fair}},
  {name: fenced, properties: {priority.policy: fence, priority.offset: "1"}, queues: [{name: x}, {name: y, properties: {priority.offset: "5"}}]}]}]}]}]`

var leaves = []string{"plain", "owed", "fair", "up", "safe", "flat", "fenced.x", "fenced.y"}

func orderedBooks(t *testing.T) *Books {
	var policy Policy
	require.NoError(t, policy.SetConfig(&state.Config{Version: "1", Queues: []byte(orderedQueues)}))
	policy.Reopen()
	return policy.Books
}

func cores(count int64, priority int32) Load {
	return Load{Requests: resources.List{{Name: resources.CPU, Value: 1000 * count}}, Priority: priority}
}

func anyTurns(all *Books, random *rand.Rand) (turns []*Turn) {
	for i := range 24 {
		book := all.Open(cluster.Account{Queue: "root.org." + leaves[random.IntN(len(leaves))], User: fmt.Sprint("u", random.IntN(3))})
		book.Charge(cores(random.Int64N(3), 0))
		book.Promise(cores(random.Int64N(3), 0))
		pod := &cluster.Pod{UID: fmt.Sprint(i), Priority: random.Int32N(3), Created: time.Unix(random.Int64N(9), 0)}
		turns = append(turns, new(TurnOf(book, pod, time.Time{})))
	}
	return turns
}

func TestTheOrderDecidesEveryPairAndNoGrantGoesRound(t *testing.T) {
	for seed := range uint64(100) {
		turns := anyTurns(orderedBooks(t), rand.New(rand.NewPCG(seed, 1)))
		for _, a := range turns {
			for _, b := range turns {
				require.Equal(t, Compare(a, b), -Compare(b, a))
				require.Equal(t, a == b, Compare(a, b) == 0)
				require.False(t, MayTakeGrant(a, b) && Compare(a, b) > 0, "seed %d: a grant may move backward", seed)
			}
		}
		// Were there a ring, taking out those whose grant nobody may take would come to a stop.
		for len(turns) > 0 {
			safe := slices.IndexFunc(turns, func(holder *Turn) bool {
				return !slices.ContainsFunc(turns, func(taker *Turn) bool { return MayTakeGrant(taker, holder) })
			})
			require.GreaterOrEqual(t, safe, 0, "seed %d", seed)
			turns = slices.Delete(turns, safe, safe+1)
		}
	}
}

func TestNoTwoReservationsWaitForEachOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var all []*Reservation
	for _, turn := range anyTurns(orderedBooks(t), random) {
		all = append(all, &Reservation{Turn: *turn, Since: time.Unix(random.Int64N(5), 0)})
	}
	stops := func(a, b *Reservation) bool { return a.Stops(Ask{Turn: &b.Turn, Reservation: b}) }
	stopped := 0
	for _, a := range all {
		for _, b := range all {
			if stops(a, b) {
				stopped++
				require.False(t, a.Since.After(b.Since) || stops(b, a))
			}
		}
	}
	require.Positive(t, stopped)
}

func TestAGuaranteeNeverRaisesAShare(t *testing.T) {
	all := orderedBooks(t)
	with, without := all.Open(cluster.Account{Queue: "root.org.owed"}), all.Open(cluster.Account{Queue: "root.org.plain"})
	for range 50 {
		before := with.Queue.Share()
		with.Charge(cores(1, 0))
		without.Charge(cores(1, 0))
		require.Greater(t, with.Queue.Share(), before)
		require.Less(t, with.Queue.Share(), without.Queue.Share())
	}
}

func TestWhatMayBePreempted(t *testing.T) {
	all := orderedBooks(t)
	books := map[string]*Book{}
	for _, leaf := range leaves {
		books[leaf] = all.Open(cluster.Account{Queue: "root.org." + leaf})
	}
	books["plain"].Charge(cores(1, 0))
	books["up"].Charge(cores(2, 0))
	books["fenced.y"].Charge(cores(4, 2))
	books["safe"].Charge(cores(8, 0))
	books["owed"].Charge(cores(5, 0))
	preemptible := func(leaf string, priority int32, rights state.Rights, demand int64) int64 {
		return books[leaf].Queue.Preemptible(books[leaf].Meters[0], priority, rights, 1000*demand) / 1000
	}
	byPriority, byGuarantee := state.Rights{ByPriority: true}, state.Rights{ByGuarantee: true}
	assert.EqualValues(t, 0, preemptible("fair", 9, state.Rights{}, 1))
	assert.EqualValues(t, 1, preemptible("fair", 2, byPriority, 1), "an offset protects, and so does a pod's own priority")
	assert.EqualValues(t, 7, preemptible("fair", 3, byPriority, 1), "a guarantee and a policy protect")
	assert.EqualValues(t, 1, preemptible("fenced.x", 3, byPriority, 1), "a fence shows only its offset")
	assert.EqualValues(t, 12, preemptible("owed", 3, byPriority, 1), "no guarantee protects from the queue itself")
	assert.EqualValues(t, 1, preemptible("owed", 0, byGuarantee, 1))
	assert.EqualValues(t, 0, preemptible("owed", 0, byGuarantee, 2))

	books["owed"].Charge(cores(17, 0))
	leaving := cores(32, 5)
	leaving.Phase = Leaving
	books["plain"].Charge(leaving)
	assert.EqualValues(t, 1+16+32, preemptible("fair", 2, byPriority, 1))
	assert.EqualValues(t, 0, preemptible("fair", 0, byPriority, 1), "without a victim, a pod that is ending is not counted on")
}
