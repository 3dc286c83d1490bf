package budgets

import (
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/queues"
)

// Tidemark's own placeholders spend nothing. A hub's are known only by a label that any pod can have, so they spend
// their queue's hours, and their user's if they name one. Posing as one thus gains nothing.

// Spender returns whose figure a row of the ledger adds to, which is "" under a budget of the whole queue, or false for nobody's.
func Spender(key ledger.Key, perUser bool) (user string, spends bool) {
	switch {
	case key.Kind != ledger.Pods && (key.Kind != ledger.Warm || key.User == ""):
		return "", false
	case !perUser:
		return "", true
	default:
		return key.User, key.User != ledger.Erased && key.User != ledger.Overflow && (key.Kind == ledger.Pods || key.User != queues.Nobody)
	}
}

// AccountFor is the account by which a pod's budgets are found. A placeholder that keeps a seat for any user is stopped only by what stops them all.
func AccountFor(pod *cluster.Pod, account cluster.Account) cluster.Account {
	if pod.Placeholder && (pod.Buffer != "" || account.User == queues.Nobody) {
		account.User = ""
	}
	return account
}
