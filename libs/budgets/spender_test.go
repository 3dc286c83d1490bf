package budgets

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/ledger"
)

func TestPosingAsAHubsPlaceholderSavesNoHours(t *testing.T) {
	for key, want := range map[ledger.Key][2]bool{
		{Kind: ledger.Pods, User: "nobody"}:      {true, true},
		{Kind: ledger.Pods, User: ledger.Erased}: {true, false},
		{Kind: ledger.Warm, User: "ada"}:         {true, true},
		{Kind: ledger.Warm, User: "nobody"}:      {true, false},
		{Kind: ledger.Warm}:                      {false, false},
		{Kind: ledger.Others}:                    {false, false},
	} {
		_, ofQueue := Spender(key, false)
		_, ofUser := Spender(key, true)
		assert.Equal(t, want, [2]bool{ofQueue, ofUser}, key)
	}
	assert.Equal(t, "ada", AccountFor(&cluster.Pod{Placeholder: true}, cluster.Account{User: "ada"}).User)
	assert.Empty(t, AccountFor(&cluster.Pod{Placeholder: true}, cluster.Account{User: "nobody"}).User)
}
