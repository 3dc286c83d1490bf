package budgeting

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/schemas"
)

// noticesPerUser bounds the pods on which one user is told of one event.
const noticesPerUser = 3

// Notices yields a Kubernetes Event, with the pod's key, for some of each user's running pods that draw on what has been reached.
func Notices(reached []schemas.BudgetReached, zone *time.Location, running iter.Seq2[schemas.Pod, *ledger.Run]) iter.Seq2[state.Notice, ledger.Key] {
	byUser := multimap.Lists[string, *schemas.BudgetReached]{}
	for i := range reached {
		byUser.Add(reached[i].User, &reached[i])
	}
	type recipient struct {
		event *schemas.BudgetReached
		user  string
	}
	return func(yield func(state.Notice, ledger.Key) bool) {
		sent := map[recipient]int{}
		for pod, run := range running {
			for _, event := range slices.Concat(byUser[""], byUser[run.Key.User]) {
				to := recipient{event, run.Key.User}
				if sent[to] == noticesPerUser || run.Amounts.Get(event.Resource) == 0 || !queuepath.IsUnder(run.Key.Queue, event.Queue) {
					continue
				}
				if sent[to]++; !yield(noticeOf(event, pod, zone), run.Key) {
					return
				}
			}
		}
	}
}

func noticeOf(event *schemas.BudgetReached, pod schemas.Pod, zone *time.Location) state.Notice {
	who, reason, when := "The queue "+event.Queue, "BudgetLow", "Once they are spent, no"
	if event.User != "" {
		who = "This pod's user"
	}
	if event.Percent == wholePercent {
		reason, when = string(schemas.ReasonBudgetExhausted), "No"
	}
	return state.Notice{Pod: pod, Warning: true, Reason: reason, Message: fmt.Sprintf(
		"%s has used %d%% of the hours of %s in the budget %s. %s new pod gets any until %s (%s). Running pods go on.",
		who, event.Percent, resources.Describe(event.Resource), wording.Quote(event.Budget), when, event.PeriodEnd.In(zone).Format("2006-01-02 15:04"), zone)}
}
