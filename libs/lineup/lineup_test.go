package lineup

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const queuesFile = `partitions: [{name: default, queues: [{name: root, queues: [{name: a, resources: {guaranteed: {vcore: 9}}},
  {name: b, queues: [{name: x, properties: {priority.offset: "1"}}, {name: y, properties: {application.sort.policy: fair}}]}]}]}]`

type item struct {
	book    *quota.Book
	turn    quota.Turn
	size    int64
	ready   *ReadyEntry[*item]
	waiting *WaitingEntry[*item]
}

// plainFirst is the order with no regard for speed: the best of each child, and then the best of those.
func plainFirst(queue *quota.Queue, items []*item) *item {
	var best []*item
	under := map[*quota.Queue][]*item{}
	for _, it := range items {
		child := it.turn.Leaf
		for child != queue && child.Parent != queue {
			child = child.Parent
		}
		if child == queue {
			best = append(best, it)
		} else {
			under[child] = append(under[child], it)
		}
	}
	for child, theirs := range under {
		best = append(best, plainFirst(child, theirs))
	}
	if len(best) == 0 {
		return nil
	}
	return slices.MinFunc(best, func(a, b *item) int { return quota.Compare(&a.turn, &b.turn) })
}

func TestBothLineupsFollowTheOrder(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		var policy quota.Policy
		require.NoError(t, policy.SetConfig(&state.Config{Version: "1", Queues: []byte(queuesFile)}))
		policy.Reopen()
		root := policy.Books.Open(cluster.Account{Queue: "root"}).Queue
		var ready Ready[*item]
		var waiting Waiting[*item]
		var items []*item
		anyTurn := func(book *quota.Book) quota.Turn {
			pod := &cluster.Pod{UID: fmt.Sprint(random.Uint64()), Priority: random.Int32N(2), Created: time.Unix(random.Int64N(50), 0)}
			return quota.TurnOf(book, pod, time.Time{})
		}
		remove := func(at int) {
			items[at].ready.Remove()
			items[at].waiting.Remove()
			items = slices.Delete(items, at, at+1)
		}
		for range 400 {
			book := policy.Books.Open(cluster.Account{Queue: []string{"root.a", "root.b.x", "root.b.y"}[random.IntN(3)], User: fmt.Sprint(random.IntN(3))})
			switch roll := random.IntN(10); {
			case roll < 4 || len(items) == 0:
				it := &item{book: book, turn: anyTurn(book), size: random.Int64N(9)}
				it.ready, it.waiting = ready.Add(it, it.turn), waiting.Add(it, it.turn, fitindex.Scalar(it.size))
				items = append(items, it)
			case roll < 7:
				remove(random.IntN(len(items)))
			case roll < 8:
				it := items[random.IntN(len(items))]
				it.turn = anyTurn(it.book)
				it.ready.Move(it.turn)
				it.waiting.Move(it.turn)
			case roll < 9:
				book.Charge(quota.Load{Requests: resources.List{{Name: resources.CPU, Value: 1000}}})
				ready.Reweigh(book.Leaf)
			default:
				policy.Books.SetCapacity(resources.List{{Name: resources.CPU, Value: 1000 * random.Int64N(99)}})
				ready.ReweighAll()
			}
			require.Same(t, plainFirst(root, items), ready.First(), "seed %d", seed)

			room := random.Int64N(9)
			roomFor := func(it *item) int64 { return room - 3*int64(1-it.turn.Pod.Priority) }
			accept := func(it *item) bool { return it.size%4 != 0 }
			taken := slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.size > roomFor(it) || !accept(it) })
			require.Same(t, plainFirst(root, taken), waiting.First(Search[*item]{
				Room: fitindex.Scalar(room), RoomFor: func(it *item) fitindex.Size { return fitindex.Scalar(roomFor(it)) }, Accept: accept,
			}), "seed %d", seed)
		}
		for len(items) > 0 {
			remove(0)
		}
		require.Empty(t, ready.nodes)
		require.Empty(t, waiting.branches)
		require.True(t, waiting.Empty())
	}
}
