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

const halfLife = "fairShare: {halfLife: 1h}"

func sharingPolicy(t testing.TB, settings string) *Policy {
	const tree = `partitions: [{name: default, placementrules: [{name: provided}], queues: [{name: root, submitacl: "*", queues: [
  {name: a, resources: {guaranteed: {vcore: 4}}}, {name: b, resources: {guaranteed: {vcore: 4}}}, {name: c, properties: {application.sort.policy: fair}}]}]}]`
	p := &Policy{}
	require.NoError(t, p.SetConfig(&state.Config{Version: "1", Queues: []byte(tree), Settings: []byte(settings)}))
	p.Reopen()
	p.Books.SetCapacity(wholeCores(100))
	return p
}

func wholeCores(count int64) resources.List {
	return resources.List{{Name: resources.CPU, Value: count * resources.Thousandths}}
}

func TestOnlyUseBeyondAGuaranteeIsRemembered(t *testing.T) {
	p := sharingPolicy(t, halfLife)
	a, b, c := p.Books.Open(cluster.Account{Queue: "root.a"}).Queue, p.Books.Open(cluster.Account{Queue: "root.b"}).Queue, p.Books.Open(cluster.Account{Queue: "root.c"}).Queue
	p.SetRecentUse("0", &state.RecentUse{Items: []state.UserUse{{Queue: "root.a", Mean: wholeCores(4)}}})
	assert.Equal(t, b.LastingShare(), a.LastingShare())
	p.SetRecentUse("1", &state.RecentUse{Items: []state.UserUse{{Queue: "root.A", User: "ada", Mean: wholeCores(5000)}}})
	assert.Less(t, b.LastingShare(), a.LastingShare())
	assert.Less(t, a.LastingShare(), c.LastingShare(), "it is under its guarantee, whatever its past")
}

func TestPagesCountAsTheyLastStood(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	followed, without, pages := sharingPolicy(t, halfLife), sharingPolicy(t, "{}"), map[string]*state.RecentUse{}
	account := cluster.Account{Queue: "root.c", User: "u0"}
	user, plain := followed.Books.Open(account).Leaf.Parent, without.Books.Open(account).Leaf.Parent
	for range 300 {
		key, page := fmt.Sprint(random.IntN(3)), &state.RecentUse{}
		for range random.IntN(4) {
			page.Items = append(page.Items, state.UserUse{Queue: []string{"root.a", "root.c"}[random.IntN(2)], User: fmt.Sprint("u", random.IntN(2)), Mean: wholeCores(1 + random.Int64N(9))})
		}
		pages[key] = page
		require.True(t, followed.SetRecentUse(key, page))
		require.False(t, without.SetRecentUse(key, page))
		var ofUser, ofQueue float64
		for _, page := range pages {
			for _, item := range page.Items {
				if item.Queue == account.Queue {
					ofQueue += item.Mean[0].Count()
				}
				if item.Queue == account.Queue && item.User == account.User {
					ofUser += item.Mean[0].Count()
				}
			}
		}
		require.InDelta(t, 1+ofUser/100, user.LastingShare(), 1e-9)
		require.InDelta(t, 1+ofQueue/100, user.Parent.LastingShare(), 1e-9)
		require.Equal(t, plain.Share(), plain.LastingShare())
	}
	for key := range pages {
		followed.SetRecentUse(key, nil)
	}
	assert.Empty(t, followed.recent.sums)
}

func BenchmarkPageOfRecentUse(b *testing.B) {
	p, page := sharingPolicy(b, halfLife), &state.RecentUse{}
	for i := range 10_000 {
		page.Items = append(page.Items, state.UserUse{Queue: "root.c", User: fmt.Sprint("user", i), Mean: resources.FromMap(map[string]int64{"cpu": 900, "memory": 1 << 30, "pods": 1})})
	}
	for b.Loop() {
		p.SetRecentUse("0", page)
	}
}
